"""The workflow loop: step, result, the first transition whose condition holds, next step.

A resumed run goes through it from the top: finished steps and their routes come back as they were.
"""

from collections import Counter

from attrs import evolve

from stretto.contributions import Move
from stretto.definitions import ABORT, COMPLETE, StepResult, Workflow
from stretto.errors import Failed, Paused
from stretto.events import Routed
from stretto.scope import Scope


def run_workflow(scope: Scope, workflow: Workflow) -> StepResult:
    """Gives the last step's result, whose `next_step` is `COMPLETE` or `ABORT`."""
    steps = {step.name: step for step in workflow.steps}
    name, previous = workflow.initial_step or workflow.steps[0].name, scope.previous
    visits: Counter[str] = Counter()
    while True:
        visits[name] += 1
        with scope.child(steps[name], previous, workflow, visits[name]) as child:
            previous = child.execute()
            name = scope.state.executions[child.path].target or _move(child, previous)
        if name in (COMPLETE, ABORT):
            return evolve(previous, next_step=name)


def _move(scope: Scope, result: StepResult) -> str:
    try:
        target = scope.route(result)
        if target is None:
            raise Failed(f"Step '{result.step}' ended with the status '{result.status}', which no transition takes.")
        if reason := scope.plugins.hook.stretto_authorise(scope=scope, action=Move(result, target)):
            raise Paused(reason)
    except Failed:
        # The same result would only fail again, so resuming runs the step once more.
        scope.emit(Routed(target=result.step))
        raise
    scope.emit(Routed(target=target))
    return target
