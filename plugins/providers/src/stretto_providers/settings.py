"""What a user can say about a model."""

from typing import Any, Literal

from attrs import field, frozen
from attrs.validators import ge, gt, optional

from stretto import Scope, setting


@frozen
class ModelSettings:
    context_window: int | None = field(default=None, validator=optional(gt(0)))
    input_price: float | None = field(default=None, validator=optional(ge(0)))
    output_price: float | None = field(default=None, validator=optional(ge(0)))
    parameters: dict[str, Any] = field(factory=dict)
    calls_in_text: bool = False
    api: Literal["chat", "responses"] | None = None

    def __attrs_post_init__(self) -> None:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, or neither.")
        if taken := self.parameters.keys() & {"model", "messages", "input", "system", "tools", "stream"}:
            raise ValueError(f"parameters cannot hold '{min(taken)}', which Stretto sets itself.")

    @staticmethod
    def of(scope: Scope, model: str) -> "ModelSettings":
        return scope.settings.read(ProviderSettings).models.get(model, ModelSettings())


@frozen
class ProviderSettings:
    models: dict[str, ModelSettings] = setting({}, "Prices, context windows and parameters, by provider:model.")

    def __attrs_post_init__(self) -> None:
        if short := [name for name in self.models if ":" not in name]:
            raise ValueError(f"in models, write '{short[0]}' in full, as provider:model.")
