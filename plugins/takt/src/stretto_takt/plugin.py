"""Claims TAKT's files. Everything else is imported only for a workflow that is one of them."""

from collections.abc import Generator, Iterator
from functools import partial
from pathlib import Path
from re import Match
from typing import Any

from attrs import frozen

from stretto import (
    Condition,
    Entry,
    FollowUp,
    Keys,
    Kind,
    Project,
    Question,
    Scope,
    Step,
    StepResult,
    Tool,
    Toolset,
    Workflow,
    hookimpl,
    on_use,
)
from stretto_markdown import places

SUFFIXES = (".yaml", ".yml")
WORKFLOW_SIGNS = {"movements", "max_steps", "personas", "loop_monitors", "subworkflow", "workflow_config"}
STEP_SIGNS = {"rules", "persona", "edit", "uses", "permission_mode", "provider", "report", "output_contracts"}
KEY, SYSTEM = "takt", "system"
ATTENDED = "run.attended"


@frozen
class NoKeys:
    """Only a translation makes a step that just routes, so a workflow file is offered no key for that kind."""


def signs(data: Any, keys: set[str] = WORKFLOW_SIGNS, inner: str = "steps") -> set[str]:
    """A workflow's keys that only TAKT's dialects have, with those of its steps and their members."""
    if not isinstance(data, dict):
        return set()
    steps = data[inner] if isinstance(data.get(inner), list) else []
    return (keys & data.keys()).union(*(signs(step, STEP_SIGNS, "parallel") for step in steps))


# Last, so that a file in workflows/ beats its older copy in pieces/.
@hookimpl(trylast=True)
def stretto_agent_sources(project: Project, kind: Kind) -> Iterator[Entry]:
    for place in places(project) if kind == "workflow" else ():
        for suffix in SUFFIXES if place.folder.name == ".takt" else ():
            for path in sorted(place.folder.glob(f"pieces/*{suffix}")):
                yield Entry(kind, path.stem, str(path), partial(project.catalog.read, kind, path), place.rank)


@hookimpl
def stretto_read_definition(project: Project, kind: Kind, path: Path) -> Workflow | None:
    if kind != "workflow" or path.suffix.lower() not in SUFFIXES or not signs(project.catalog.document(path)):
        return None
    from stretto_takt.translation import translate

    return translate(project, path)


@hookimpl
def stretto_keys() -> list[Keys]:
    return [Keys(Step, NoKeys, (SYSTEM,))]


@hookimpl
def stretto_conditions() -> list[Condition]:
    def statuses(match: Match[str]) -> list[str]:
        # A label that needs a person is not announced with the others, as the run may have none.
        return [match["label"]] if match["label"] and ATTENDED not in match["expression"] else []

    pattern = r'(?:(?P<first>status\("(?P<label>.+?)"\)|a(?:ll|ny)\(.+?\)) && )?when\((?P<expression>.+)\)'
    return [Condition("when(EXPRESSION)", pattern, on_use("stretto_takt.facts:holds"), statuses)]


@hookimpl
def stretto_check_step(project: Project, step: Step) -> None:
    for transition in step.transitions:
        if expression := project.plugins.condition(transition.condition)[1].groupdict().get("expression"):
            from stretto_takt.expressions import evaluate

            evaluate(expression, lambda reference: None, transition.source)


@hookimpl
def stretto_tools() -> list[Toolset]:
    def open_tools(scope: Scope, _: str) -> list[Tool]:
        if KEY not in scope.step.keys:
            return []
        from stretto_takt.running import TOOLS

        return [tool for key, tool in TOOLS.items() if key in scope.step.keys[KEY]]

    return [Toolset("takt", open_tools, "read", implicit=True)]


@hookimpl
def stretto_variable(scope: Scope, name: str) -> str | None:
    if KEY not in scope.step.keys:
        return None
    from stretto_takt.running import variable

    return variable(scope, name)


@hookimpl(wrapper=True)
def stretto_run_step(scope: Scope) -> Generator[None, StepResult | None, StepResult | None]:
    if KEY not in scope.step.keys:
        return (yield)
    from stretto_takt.running import run_step

    return (yield from run_step(scope))


# Before the checks, which may read the step's reports.
@hookimpl(tryfirst=True)
def stretto_review(scope: Scope, result: StepResult) -> FollowUp | Question | None:
    if KEY not in scope.step.keys:
        return None
    from stretto_takt.running import review

    return review(scope, result)
