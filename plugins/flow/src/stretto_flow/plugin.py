"""Hands each kind of step to the module that runs it."""

from collections.abc import Generator

from stretto import COMPLETE, Condition, Keys, Project, Scope, Step, StepResult, hookimpl, run_workflow
from stretto_flow.group import AGGREGATES, run_group
from stretto_flow.keys import KINDS, FlowKeys


@hookimpl
def stretto_keys() -> list[Keys]:
    return [Keys(Step, FlowKeys, KINDS)]


@hookimpl
def stretto_conditions() -> list[Condition]:
    return AGGREGATES


@hookimpl
def stretto_check_step(project: Project, step: Step) -> None:
    from stretto_flow.validation import check_step

    check_step(project, step)


@hookimpl
def stretto_run_step(scope: Scope) -> StepResult | None:
    if scope.step.agent:
        return None
    from stretto_flow.single import ask_person, run_command

    keys = scope.step.read(FlowKeys)
    if keys.parallel:
        return run_group(scope, keys)
    if keys.run:
        return run_command(scope, keys.run, keys.timeout_seconds)
    if keys.ask:
        return ask_person(scope, keys.ask)
    if keys.call:
        last = run_workflow(scope, keys.call)
        return StepResult(scope.step.name, "done" if last.next_step == COMPLETE else "aborted", last.text)
    return None


@hookimpl(wrapper=True, specname="stretto_run_step")
def stretto_keep_shown(scope: Scope) -> Generator[None, StepResult | None, StepResult | None]:
    result = yield
    if result and scope.step.keys.get("show"):
        scope.root.record("shown", result.text)
    return result


@hookimpl
def stretto_finish(scope: Scope) -> dict[str, str] | None:
    return {"shown": text} if (text := scope.recall("shown")) else None
