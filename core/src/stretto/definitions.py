"""What every file format becomes: agents, microagents and workflows."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

from attrs import field, frozen

from stretto.data import pick

T = TypeVar("T")
COMPLETE = "COMPLETE"
ABORT = "ABORT"


@frozen(kw_only=True)
class Definition:
    name: str
    description: str = ""
    source: str = ""
    """Where it was written: a file, with a line where that helps."""
    keys: Mapping[str, Any] = field(factory=dict)
    """The keys that plugins own, as JSON's types."""

    def read(self, kind: type[T]) -> T:
        """A plugin's keys, as the attrs class that declares them."""
        return pick(self.keys, kind, self.source)


@frozen(kw_only=True)
class Agent(Definition):
    prompt: str = ""
    tools: tuple[str, ...] = ()
    model: str | None = None


@frozen(kw_only=True)
class Microagent(Definition):
    body: str = ""
    always: bool = True
    """Active from the start, unless it has a key that an installed trigger watches."""


@frozen
class Transition:
    condition: str
    next_step: str
    source: str = ""


@frozen(kw_only=True)
class Step(Definition):
    agent: Agent | None = None
    """Its tools and model are this step's: a loader applies the step's own choices to it."""
    instruction: str = ""
    pass_previous_response: bool = True
    fresh_conversation: bool = False
    transitions: tuple[Transition, ...] = ()


@frozen(kw_only=True)
class Workflow(Definition):
    steps: tuple[Step, ...]
    initial_step: str | None = None
    max_iterations: int = 10

    @cached_property
    def following(self) -> dict[str, str]:
        """By a step's name, the next in the file, or `COMPLETE`."""
        return dict(pairwise([*(step.name for step in self.steps), COMPLETE]))

    def routes(self) -> Iterator[tuple[Step, Transition]]:
        """Every transition. A step that has none gets one, with no condition, to whatever follows it."""
        for step in self.steps:
            yield from ((step, one) for one in step.transitions or [Transition("", self.following[step.name])])


@frozen
class StepResult:
    step: str
    status: str | None = None
    text: str = ""
    children: "tuple[StepResult, ...]" = ()
    next_step: str | None = None
    """Set to go there whatever the transitions say."""
