"""Everything that happens in a run. The state, the terminal, `--json` and journals all read these."""

import re
import time
from collections.abc import Callable, Mapping
from typing import Any, Literal

from attrs import asdict, field, fields_dict, frozen

from stretto.contributions import Activation
from stretto.data import structure, unstructure
from stretto.definitions import Microagent, StepResult, Workflow
from stretto.errors import Outcome, UsageError, unknown
from stretto.messages import Reply, ToolCall, ToolResult, ToolSpec, Usage

EXIT_CODES: dict[Outcome, int] = {"completed": 0, "aborted": 1, "failed": 1, "paused": 3, "interrupted": 130}
LONG = 4000


@frozen(kw_only=True)
class Event:
    path: str = ""
    """The scope that it happened in, such as `reviews#2/speed`. Empty for the run itself."""
    time: float = field(factory=time.time)


@frozen(kw_only=True)
class RunStarted(Event):
    run: str
    task: str
    project: str
    workflow: Workflow
    microagents: tuple[Microagent, ...] = ()
    settings: Mapping[str, Any] = field(factory=dict)


@frozen(kw_only=True)
class RunResumed(Event):
    settings: Mapping[str, Any] = field(factory=dict)


@frozen(kw_only=True)
class WorkspaceOpened(Event):
    folder: str


@frozen(kw_only=True)
class StepStarted(Event):
    step: str
    parent: str = ""
    step_iteration: int = 1
    counted: bool = True
    """Whether it uses up one of the run's iterations."""


@frozen(kw_only=True)
class StepFinished(Event):
    result: StepResult


@frozen(kw_only=True)
class Routed(Event):
    target: str


@frozen(kw_only=True)
class ConversationEvent(Event):
    conversation: str
    activations: tuple[Activation, ...] = ()
    """The microagents whose text goes to the model with this."""


@frozen(kw_only=True)
class ConversationStarted(ConversationEvent):
    system: str


@frozen(kw_only=True)
class ToolsOffered(ConversationEvent):
    tools: tuple[ToolSpec, ...]


@frozen(kw_only=True)
class Prompted(ConversationEvent):
    text: str
    author: str
    """`step` for the opening instruction, `person` for an answer, else a follow-up's topic."""


@frozen(kw_only=True)
class ToolStarted(ConversationEvent):
    call: ToolCall


@frozen(kw_only=True)
class ToolFinished(ConversationEvent):
    result: ToolResult


@frozen(kw_only=True)
class Compacted(ConversationEvent):
    text: str
    """The one message that the conversation starts again from."""


@frozen(kw_only=True)
class Streamed(Event):
    """A piece of a reply as it arrives. It changes no state and need not be stored: `Replied` has the whole."""

    text: str


@frozen(kw_only=True)
class Replied(Event):
    reply: Reply
    conversation: str | None = None


@frozen(kw_only=True)
class Retrying(Event):
    model: str
    reason: str
    seconds: float
    rate_limited: bool = False


@frozen(kw_only=True)
class Asked(Event):
    key: str
    question: str


@frozen(kw_only=True)
class Answered(Event):
    key: str
    answer: str


@frozen(kw_only=True)
class Recorded(Event):
    key: str
    value: Any


@frozen(kw_only=True)
class Notice(Event):
    text: str
    level: Literal["info", "warning"] = "info"


@frozen
class StepSummary:
    step: str
    status: str | None


@frozen(kw_only=True)
class RunFinished(Event):
    run: str
    outcome: Outcome
    reason: str
    steps: tuple[StepSummary, ...]
    usage: Usage
    higher_limits: Mapping[str, int] = field(factory=dict)
    """After a pause at a limit, the settings that would let the run go on."""
    details: Mapping[str, Any] = field(factory=dict)
    """What plugins add, such as `branch`. In JSON these stand beside the other fields."""

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]


_NAMES = {
    kind: re.sub(r"\B([A-Z])", r"_\1", kind.__name__).lower()
    for kind in list(globals().values())
    if isinstance(kind, type) and issubclass(kind, Event)
}
_KINDS = {name: kind for kind, name in _NAMES.items()}


def dump_event(event: Event) -> dict[str, Any]:
    """The event as JSON's types, with its kind under `event`."""
    data = {"event": _NAMES[type(event)], **unstructure(event), "time": event.time}
    if isinstance(event, RunStarted):
        # Every step holds its agent's prompt, so long texts are written once, and referred to by a NUL and a number.
        texts: dict[str, int] = {}
        data["workflow"] = _with_texts(
            data["workflow"],
            lambda text: f"\0{texts.setdefault(text, len(texts))}" if len(text) > LONG or text[:1] == "\0" else text,
        )
        return data | ({"texts": list(texts)} if texts else {})
    if isinstance(event, RunFinished):
        details = data.pop("details", {})
        return {**data, **details, **data, "usage": asdict(event.usage)}
    return data


def load_event(data: Mapping[str, Any]) -> Event:
    fields = dict(data)
    name = str(fields.pop("event", ""))
    if name not in _KINDS:
        raise UsageError(unknown("event", name, _KINDS))
    if _KINDS[name] is RunStarted:
        texts = {f"\0{number}": text for number, text in enumerate(fields.pop("texts", ()))}
        fields["workflow"] = _with_texts(fields.get("workflow"), lambda text: texts.get(text, text))
    if _KINDS[name] is RunFinished:
        own = fields_dict(RunFinished)
        fields["details"] = {key: fields.pop(key) for key in list(fields) if key not in own}
    return structure(fields, _KINDS[name], name)


def _with_texts(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, dict):
        return {key: _with_texts(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [_with_texts(item, change) for item in data]
    return change(data) if isinstance(data, str) else data
