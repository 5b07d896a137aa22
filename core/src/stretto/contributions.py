"""The values that plugins return from hooks. Tools and command runners have modules of their own.

Those that are never compared have no `__eq__`, which would take time to make at every start.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from re import Match
from typing import TYPE_CHECKING, Literal

from attrs import field, frozen

from stretto.definitions import Definition, Microagent, StepResult
from stretto.messages import Reply, Request

if TYPE_CHECKING:
    from stretto.project import Project
    from stretto.scope import Scope

Kind = Literal["agent", "microagent", "workflow"]


class Rank(IntEnum):
    """Of two definitions with one name, the lower rank wins."""

    PROJECT = 0
    USER = 1
    PACK = 2
    STANDARD = 3


@frozen(eq=False)
class Entry:
    """A definition that a source can supply. `load` is called only when it is needed, and may raise `UsageError`."""

    kind: Kind
    name: str
    source: str
    load: Callable[[], Definition]
    rank: Rank = Rank.PACK
    shadowable: bool = True


@frozen(eq=False)
class Cue:
    """What may fire a microagent: words that a person wrote, or files that a tool touched."""

    text: str = ""
    paths: tuple[str, ...] = ()


@frozen
class Activation:
    name: str
    source: str
    reason: str
    text: str

    @classmethod
    def of(cls, microagent: Microagent, reason: str) -> "Activation":
        return cls(microagent.name, microagent.source, reason, microagent.body)


@frozen(eq=False)
class Trigger:
    """Watches the microagents that have any of its frontmatter `keys`."""

    name: str
    keys: tuple[str, ...]
    fire: "Callable[[Scope, Cue, Sequence[Microagent]], Iterable[Activation]] | None" = None
    admits: "Callable[[Project, Microagent], bool] | None" = None
    """Decides, when a run starts, whether the microagent takes part at all."""


@frozen(eq=False)
class Model:
    complete: Callable[[Request, Callable[[str], None]], Reply]
    """Makes one request, without retries. It passes on text as it streams, and "" for any other sign of progress."""
    priced: bool = False
    context_window: int | None = None


@frozen(eq=False)
class Backend:
    name: str
    connect: "Callable[[Scope, str], Model]"
    """Given the part after `name:`, once in a run. Raises `UsageError` if it is not set up."""
    default: Callable[[], str | None] = lambda: None
    """The model to use when the user names none, if this provider's key is set."""
    aliases: Mapping[str, str] = field(factory=dict)
    setup: str = ""
    """One line on how to get going, shown when there is no model."""


@frozen(eq=False)
class Condition:
    """Decides the transitions whose whole text matches `pattern`, in any letter case."""

    name: str
    pattern: str
    holds: "Callable[[Scope, Match[str], StepResult], bool]"
    statuses: Callable[[Match[str]], Iterable[str]] = lambda match: ()
    """The statuses that the text names, so that the agent can be told of them."""
    read_status: "Callable[[Scope, str], str | None] | None" = None
    """Finds the status in a final message."""


@frozen(eq=False)
class Keys:
    """Declares the fields of an attrs class as keys of `Agent`, `Step` or `Workflow` definitions."""

    owner: type[Definition]
    fields: type
    kinds: tuple[str, ...] = ()
    """The keys that make a step this plugin's to run, in place of an agent."""


@frozen
class FollowUp:
    """Sends the agent back to work. `Conversation.follow_ups` counts them by `topic`."""

    topic: str
    text: str


@frozen
class Question:
    """Asks a person, whose answer goes to the agent."""

    text: str


@frozen
class Move:
    """A transition about to be taken."""

    result: StepResult
    target: str


@frozen(eq=False)
class Workspace:
    name: str
    open: "Callable[[Scope], Path]"
    """Gives the folder to work in, when a run starts and again when it resumes."""


@frozen(eq=False)
class Subcommand:
    name: str
    help: str
    target: str
    """`module:name` of a click command, imported when it is called."""
