"""`stretto check`."""

from collections.abc import Iterator

import click

from stretto import (
    ABORT,
    COMPLETE,
    Plugins,
    Project,
    Rank,
    Step,
    UsageError,
    Workflow,
    choose_model,
    completer,
    printable,
    warn,
)
from stretto_cli.amounts import count
from stretto_cli.routes import first_step, reachable, routes


@click.command()
@click.argument("workflows", nargs=-1, metavar="[WORKFLOW]...", shell_complete=completer("workflow"))
@click.pass_obj
def check(plugins: Plugins, workflows: tuple[str, ...]) -> None:
    """Find the mistakes in workflows, by name or file, without a model. With none named, check them all."""
    project = Project(plugins=plugins)
    # A mistake in the settings is reported once, not for each workflow.
    _ = project.settings
    names = dict.fromkeys(workflows, True) or known_workflows(project)
    if not names:
        raise UsageError("There is no workflow to check. `stretto new workflow NAME` writes one.")
    failed = False
    for name, must_work in names.items():
        try:
            workflow = project.catalog.workflow(name)
            for doubt in examine(project, workflow):
                warn(doubt)
        except UsageError as error:
            failed |= must_work
            click.echo(printable(f"{'error' if must_work else 'warning'}: {error}"), err=True)
        else:
            click.echo(printable(f"ok: {name} ({count(len(workflow.steps), 'step')})"))
    if failed:
        raise SystemExit(2)


def known_workflows(project: Project) -> dict[str, bool]:
    """Each name, and whether it must work: a standard one may need a plugin that the user chose to leave out."""
    winners = (winner for _, winner in project.catalog.with_winners("workflow"))
    return dict(sorted((winner.name, winner.rank != Rank.STANDARD) for winner in winners))


def examine(project: Project, workflow: Workflow) -> list[str]:
    """Gives the warnings, or raises `UsageError`."""
    project.check(workflow)
    parts = project.walk(workflow)
    found = (_routes(part) if isinstance(part, Workflow) else _model(project, part) for part in parts)
    return list(dict.fromkeys(doubt for doubts in found for doubt in doubts))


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
            choose_model(project, step.agent.model)
        except UsageError as error:
            yield f"{step.source}: step '{step.name}': {error}"
