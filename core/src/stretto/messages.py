"""What passes between a conversation and a model."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from attrs import field, frozen


@frozen
class Usage:
    requests: int = 0
    input_tokens: int = 0
    """All of the input, whether or not the provider had it cached."""
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    """None when a price is unknown."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd,
        )


@frozen
class ToolSpec:
    name: str
    description: str
    schema: Mapping[str, Any]


@frozen
class ToolCall:
    id: str
    """Unique within its reply."""
    name: str
    arguments: Any = field(factory=dict)
    """A mapping, or the raw text where the model wrote something else."""

    @property
    def subject(self) -> str:
        """What it works on, for people: a file, or else its first argument."""
        if not isinstance(self.arguments, Mapping):
            return str(self.arguments)
        return str(self.arguments.get("file_path") or next(iter(self.arguments.values()), ""))


@frozen
class Image:
    media_type: str
    base64: str


@frozen
class Prompt:
    text: str


@frozen
class Reply:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    stop: Literal["end", "cut", "refused"] = "end"
    """`cut` is a reply that reached the output limit: it holds no partial call, and the model is asked to go on."""
    usage: Usage = Usage(requests=1, cost_usd=None)
    provider_data: Any = None
    """JSON that the backend needs to send this reply back unchanged, such as signed reasoning."""
    model: str = ""
    """`provider:model`, filled in by the core."""


@frozen
class ToolResult:
    text: str
    is_error: bool = False
    paths: tuple[str, ...] = ()
    """The files read or changed, relative to the workspace."""
    images: tuple[Image, ...] = ()
    diff: str = ""
    """The change, for people; the model is not sent it."""
    call_id: str = ""


Message = Prompt | Reply | ToolResult


@frozen
class Request:
    model: str
    """`provider:model`."""
    system: str
    messages: Sequence[Message]
    tools: tuple[ToolSpec, ...] = ()
    conversation: str | None = None
    """The conversation that the reply joins. None for a request that a plugin makes on the side."""
