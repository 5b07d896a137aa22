"""The message that opens a step."""

from functools import cache
from typing import TYPE_CHECKING

from stretto.text import PLACEHOLDER, fill, paragraphs

if TYPE_CHECKING:
    from stretto.scope import Scope

HEADINGS = {"task": "Task", "previous_response": "Previous step's reply", "user_inputs": "Answers from the user"}


def variable(scope: "Scope", name: str) -> str | None:
    state, execution = scope.state, scope.state.executions.get(scope.path)
    own = {
        "task": state.start.task,
        "previous_response": scope.previous.text if scope.previous and scope.step.pass_previous_response else "",
        "user_inputs": paragraphs(*state.answers.values()),
        "iteration": execution.iteration if execution else 1,
        "step_iteration": execution.step_iteration if execution else 1,
        "max_iterations": scope.max_iterations,
        "report_dir": f".stretto/reports/{state.start.run}",
    }
    value = own[name] if name in own else scope.plugins.hook.stretto_variable(scope=scope, name=name)
    return None if value is None else str(value)


def render(scope: "Scope", template: str) -> str:
    return fill(template, cache(lambda name: variable(scope, name)))


def instruction(scope: "Scope") -> str:
    """What the template does not place itself comes before it, under a heading."""
    placed = set(PLACEHOLDER.findall(scope.step.instruction))
    values = {heading: variable(scope, name) for name, heading in HEADINGS.items() if name not in placed}
    unplaced = [f"## {heading}\n{value}" for heading, value in values.items() if value]
    own = render(scope, scope.step.instruction).strip()
    added = scope.plugins.hook.stretto_instructions(scope=scope)
    return paragraphs(*unplaced, f"## Instructions\n{own}" if own and unplaced else own, *added)
