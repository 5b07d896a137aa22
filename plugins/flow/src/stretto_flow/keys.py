"""The keys that flow adds to steps."""

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import frozen
from attrs.validators import gt, optional

from stretto import MAX_STEPS, Step, Workflow, setting

KINDS = ("parallel", "run", "ask", "call")
MAX_DEPTH = 5


def _extent(steps: Iterable[Mapping[str, Any]]) -> tuple[int, int]:
    """Of steps' keys: how many steps they make in all, and how deep their calls go."""
    count = depth = 0
    for keys in steps:
        inner = [*keys.get("parallel", ()), *keys.get("call", {}).get("steps", ())]
        inside, below = _extent(step.get("keys", {}) for step in inner)
        count, depth = count + 1 + inside, max(depth, below + ("call" in keys))
    return count, depth


def _within_limits(_: object, __: object, called: Workflow) -> None:
    # Each call holds a copy of its workflow, so a few small files could fill the memory before any later check.
    count, depth = _extent(step.keys for step in called.steps)
    if depth >= MAX_DEPTH:
        raise ValueError(f"calling '{called.name}' nests workflows deeper than the limit of {MAX_DEPTH}.")
    if count > MAX_STEPS:
        raise ValueError(f"'{called.name}' has more than the limit of {MAX_STEPS:,} steps, with those that it calls.")


@frozen
class FlowKeys:
    parallel: tuple[Step, ...] = setting((), "Steps to run at the same time.")
    concurrency: int | None = setting(None, "The most members of `parallel` to run at once.", validator=optional(gt(0)))
    edit_in_turn: bool = setting(False, "Lets several members edit, one after another.")
    run: str | None = setting(None, "A command. Variables arrive as $STRETTO_TASK and so on.")
    timeout_seconds: float = setting(1800, "How long `run` may take.", validator=gt(0))
    ask: str | None = setting(None, "A question for a person.")
    call: Workflow | None = setting(None, "A workflow's name, or its file.", validator=optional(_within_limits))
    show: bool = setting(False, "Whether the step's last reply is shown when the run ends.")
