"""The ways that a run can really take through a workflow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stretto import COMPLETE, Workflow


class Route(NamedTuple):
    start: str
    condition: str
    end: str


def first_step(workflow: Workflow) -> str:
    return workflow.initial_step or workflow.steps[0].name


def routes(workflow: Workflow) -> Iterator[Route]:
    """The transitions that can be taken, and the routes of `on_no_status`. Nothing gets past an `always`."""
    closed: set[str] = set()
    for step, transition in workflow.routes():
        if step.name not in closed:
            yield Route(step.name, transition.condition, transition.next_step)
        if transition.condition.strip().lower() == "always":
            closed.add(step.name)
    for step, following in zip(workflow.steps, [*(step.name for step in workflow.steps[1:]), COMPLETE], strict=True):
        ends = {"complete": COMPLETE, "continue": following, "stay": step.name}
        if (end := ends.get(step.keys.get("on_no_status", ""))) and step.name not in closed:
            yield Route(step.name, "no status", end)


def reachable(starts: Iterable[str], links: Iterable[tuple[str, str]]) -> set[str]:
    following = defaultdict(set)
    for start, end in links:
        following[start].add(end)
    found = set(waiting := list(starts))
    while waiting:
        waiting += (new := following[waiting.pop()] - found)
        found |= new
    return found
