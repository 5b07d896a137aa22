"""The ways that a run can really take through a workflow."""

from collections.abc import Iterator

from stretto import COMPLETE, Workflow

START = ""


def routes(workflow: Workflow) -> Iterator[tuple[str, str, str]]:
    """Each as from, condition and to. `on_no_status` is a route, and nothing gets past an `always`."""
    yield START, "", workflow.initial_step or workflow.steps[0].name
    closed: set[str] = set()
    for step, transition in workflow.routes():
        if step.name not in closed:
            yield step.name, transition.condition, transition.next_step
        if transition.condition.strip().lower() == "always":
            closed.add(step.name)
    for step in workflow.steps:
        ends = {"complete": COMPLETE, "continue": workflow.following[step.name], "stay": step.name}
        needs_status = (step.transitions or step.keys.get("statuses")) and step.name not in closed
        if needs_status and (end := ends.get(step.keys.get("on_no_status", ""))):
            yield step.name, "no status", end
