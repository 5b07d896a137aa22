"""What `when(...)` and `{structured:...}` can see. It all comes from the run's state, so it survives a restart."""

import json
import sys
from collections.abc import Iterator
from re import Match
from typing import Any

from stretto import Execution, Scope, StepResult
from stretto_takt.expressions import follow, parse, parts
from stretto_takt.extras import extras


def holds(scope: Scope, match: Match[str], result: StepResult) -> bool:
    if match["first"]:
        condition, first = scope.plugins.condition(match["first"])
        if not condition.holds(scope, first, result):
            return False
    return parse(match["expression"])(lambda reference: look_up(scope, reference, result)) is True


def look_up(scope: Scope, reference: str, current: StepResult | None = None) -> Any:
    match parts(reference):
        case ["structured", step, *path]:
            found = (one for result in _results(scope, current) for one in (result, *result.children))
            return follow(next((json_in(one.text) for one in found if one.step == step), None), path)
        case ["context", step, *path]:
            inputs = next((extras(one).context for one in scope.workflow.steps if one.name == step), {})
            # A task here comes from no issue, pull request or branch.
            task, absent = {"exists": True, "body": scope.state.start.task}, {"exists": False}
            return follow({name: task if kind == "task_context" else absent for name, kind in inputs.items()}, path)
        case ["run", "attended"]:
            return attended(scope)
        case ["run", "looping", number]:
            return _looping(scope, number)
    return None


def attended(scope: Scope) -> bool:
    """Recorded for the step, so that the labels which it was offered stay valid after a pause."""
    return bool(scope.once("attended", lambda: scope.run.attended and sys.stdin.isatty()))


def json_in(text: str) -> dict[str, Any] | None:
    """The last JSON object in a reply, fenced or not."""
    found, end, decoder = None, 0, json.JSONDecoder()
    while (start := text.find("{", end)) >= 0:
        try:
            found, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # Going on from the fault keeps a piece of a broken object from standing for the whole.
            end = max(error.pos, start + 1)
        except (RecursionError, ValueError):
            return None
    return found


def _history(scope: Scope) -> Iterator[Execution]:
    """This call of the workflow's own steps, the latest first."""
    owner = scope
    while owner.parent and owner.parent.parent and "parallel" in owner.parent.step.keys:
        owner = owner.parent
    parent = owner.parent.path if owner.parent else ""
    return (one for one in reversed(list(scope.state.executions.values())) if one.parent == parent)


def _results(scope: Scope, current: StepResult | None) -> Iterator[StepResult]:
    yield from filter(None, [current])
    yield from (one.result for one in _history(scope) if one.result)


def _looping(scope: Scope, number: str) -> bool:
    """Whether the steps since the last judgement end in enough rounds of that monitor's cycle."""
    monitors = [monitor for step in scope.workflow.steps if (monitor := extras(step).monitor)]
    if not (monitor := follow(monitors, [number])):
        return False
    # A judge's name is in no cycle, so the count starts again after it.
    names = (one.step for one in _history(scope) if one.step not in monitor.ignored)
    rounds = range(monitor.threshold)
    return all(next(names, None) == name for _ in rounds for name in reversed(monitor.cycle))
