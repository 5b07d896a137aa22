"""`stretto check`."""

from collections.abc import Iterable, Iterator
from typing import Literal

import click

import stretto
from stretto import ABORT, COMPLETE, Plugins, Project, Rank, Step, UsageError, Workflow
from stretto_cli.amounts import count
from stretto_cli.routes import first_step, reachable, routes

Finding = tuple[Literal["ok", "warning", "error"], str]


@click.command()
@click.argument("workflows", nargs=-1, metavar="[WORKFLOW]...", shell_complete=stretto.completer("workflow"))
@click.pass_obj
def check(plugins: Plugins, workflows: tuple[str, ...]) -> None:
    """Find the mistakes in workflows, by name or file, without a model. With none named, check them all."""
    project = Project(plugins=plugins)
    # A mistake in the settings is reported once, not for each workflow.
    _ = project.settings
    failed = False
    for level, text in examine(project, workflows):
        failed |= level == "error"
        click.echo(stretto.printable(f"{level}: {text}"), err=level != "ok")
    raise SystemExit(2 if failed else 0)


def examine(project: Project, named: Iterable[str] = ()) -> Iterator[Finding]:
    # A standard workflow may need a plugin that the user chose to leave out, so it must work only if it is named.
    must_work = dict.fromkeys(named, True) or {
        winner.name: winner.rank != Rank.STANDARD for _, winner in project.catalog.with_winners("workflow")
    }
    if not must_work:
        yield "error", "There is no workflow. `stretto new workflow NAME` writes one."
    for name in must_work:
        try:
            project.check(workflow := project.catalog.workflow(name))
            parts = project.walk(workflow)
            found = (_routes(part) if isinstance(part, Workflow) else _model(project, part) for part in parts)
            yield from (("warning", doubt) for doubt in dict.fromkeys(one for doubts in found for one in doubts))
            yield "ok", f"{name} ({count(len(workflow.steps), 'step')})"
        except UsageError as error:
            yield "error" if must_work[name] else "warning", str(error)


def _routes(workflow: Workflow) -> Iterator[str]:
    links, first = [(route.start, route.end) for route in routes(workflow)], first_step(workflow)
    reached = reachable([first], links)
    if COMPLETE not in reached:
        raise UsageError(f"{workflow.source}: no way to finish: no route leads from '{first}' to {COMPLETE}.")
    ending = reachable([COMPLETE, ABORT], ((end, start) for start, end in links))
    for step in workflow.steps:
        if step.name not in reached:
            yield f"{step.source}: step '{step.name}' is unreachable: no route leads to it from '{first}'."
        elif step.name not in ending:
            yield f"{step.source}: no route leads from step '{step.name}' to {COMPLETE} or {ABORT}."


def _model(project: Project, step: Step) -> Iterator[str]:
    """Only a warning, because aliases and backends differ between machines, and `-m` overrides it."""
    if step.agent and step.agent.model:
        try:
            stretto.choose_model(project, step.agent.model)
        except UsageError as error:
            yield f"{step.source}: step '{step.name}': {error}"
