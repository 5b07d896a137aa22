"""What `when(...)` and `{structured:...}` can see. It all comes from the run's state, so it survives a restart."""

import json
import re
import sys
from collections.abc import Iterator
from functools import cache
from re import Match
from typing import Any

from stretto import Execution, Scope, StepResult
from stretto_takt.expressions import evaluate, follow
from stretto_takt.extras import extras

# Each failure to decode counts the lines before it, so braces are tried sparingly, and passed text is dropped.
OPENING = re.compile(r'\{\s*["}]')


def holds(scope: Scope, match: Match[str], result: StepResult) -> bool:
    if match["first"]:
        condition, first = scope.plugins.condition(match["first"])
        if not condition.holds(scope, first, result):
            return False
    # `exists` looks its references up again for every item.
    look = cache(lambda *reference: look_up(scope, list(reference), result))
    return evaluate(match["expression"], lambda reference: look(*reference)) is True


def look_up(scope: Scope, reference: list[str], current: StepResult | None = None) -> Any:
    match reference:
        case ["structured", step, *path]:
            results = filter(None, [current, *(one.result for one in _history(scope))])
            found = (one for result in results for one in (result, *result.children))
            return follow(next((json_in(one.text) for one in found if one.step == step), None), path)
        case ["context", step, *path]:
            inputs = next((extras(one).context for one in scope.workflow.steps if one.name == step), {})
            # A task here comes from no issue, pull request or branch.
            task, absent = {"exists": True, "body": scope.state.start.task}, {"exists": False}
            return follow({name: task if kind == "task_context" else absent for name, kind in inputs.items()}, path)
        case ["run", "attended"]:
            return attended(scope)
        case ["run", "looping", judge]:
            return _looping(scope, judge)
    return None


def attended(scope: Scope) -> bool:
    """Recorded for the step, so that the labels which it was offered stay valid after a pause."""
    return bool(scope.once("attended", lambda: scope.run.attended and sys.stdin.isatty()))


def json_in(text: str) -> dict[str, Any] | None:
    """The last JSON object in a reply, fenced or not."""
    found, end, decoder = None, 0, json.JSONDecoder()
    while opening := OPENING.search(text, end):
        try:
            found, end = decoder.raw_decode(text, start := opening.start())
        except json.JSONDecodeError as error:
            # Going on from the fault keeps a piece of a broken object from standing for the whole.
            end = max(error.pos, start + 1)
            if end > 10_000:
                text, end = text[end:], 0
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


def _looping(scope: Scope, judge: str) -> bool:
    """Whether the steps since the last judgement end in enough rounds of the cycle that this judge watches."""
    if not (monitor := next((extras(step).monitor for step in scope.workflow.steps if step.name == judge), None)):
        return False
    # A judge's name is in no cycle, so the count starts again after it.
    names = (one.step for one in _history(scope) if one.step not in monitor.ignore_steps)
    rounds = range(monitor.threshold)
    return all(next(names, None) == name for _ in rounds for name in reversed(monitor.cycle))
