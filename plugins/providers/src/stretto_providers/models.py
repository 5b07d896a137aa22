"""What is known about a model: the user's own settings, or else the figures in genai-prices."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

from attrs import field, frozen
from attrs.validators import ge, gt, optional

from stretto import Scope, Usage, setting

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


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


class Prices:
    """`url` finds the table of a known host. Any other may be a proxy, and gets the table of `provider`."""

    def __init__(self, own: ModelSettings, model: str, provider: str | None, url: str = "") -> None:
        self._own = own
        needed = provider and (own.input_price is None or own.context_window is None)
        self._listed = _look_up(model, provider, url) if needed else None
        self.known = own.input_price is not None or self._listed is not None
        self.context_window = own.context_window or (self._listed.model.context_window if self._listed else None)

    def usage(self, input_tokens: int, output_tokens: int, cached: int = 0, written: int = 0, long: int = 0) -> Usage:
        """Of the input, `cached` was read from a cache and `written` was put there, `long` of that for an hour."""
        cached = min(cached, input_tokens)
        own, listed, cost = self._own, self._listed, None
        if own.input_price is not None and own.output_price is not None:
            cost = (input_tokens * own.input_price + output_tokens * own.output_price) / 1e6
        elif listed:
            import genai_prices

            tokens = genai_prices.Usage(
                input_tokens=input_tokens,
                output_tokens=output_tokens,
                cache_read_tokens=cached,
                cache_write_tokens=min(written, input_tokens - cached),
                cache_write_1h_tokens=long,
            )
            cost = float(listed.model.calc_price(tokens, listed.provider).total_price)
        return Usage(1, input_tokens, cached, output_tokens, cost)


def _look_up(model: str, provider: str | None, url: str) -> "PriceCalculation | None":
    import genai_prices

    nothing = genai_prices.Usage(input_tokens=0, output_tokens=0)
    with suppress(LookupError):
        return genai_prices.calc_price(nothing, model, provider_api_url=url)
    with suppress(LookupError):
        return genai_prices.calc_price(nothing, model, provider_id=provider)
    return None
