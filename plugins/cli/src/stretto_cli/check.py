"""`stretto check`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

import click

import stretto
from stretto import ABORT, COMPLETE, Plugins, Project, Rank, Step, UsageError, Workflow
from stretto_cli.amounts import count
from stretto_cli.graph import START, routes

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
        stretto.say(f"{level}: {text}", err=level != "ok")
    raise SystemExit(2 if failed else 0)


def examine(project: Project, named: Iterable[str] = ()) -> Iterator[Finding]:
    # A standard workflow may need a plugin that the user chose to leave out, so it must work only if it is named.
    winners = project.catalog.winners("workflow")
    must_work = dict.fromkeys(named, True) or {name: winners[name].rank != Rank.STANDARD for name in sorted(winners)}
    if not must_work:
        yield "error", "There is no workflow. `stretto new workflow NAME` writes one."
    for name in must_work:
        try:
            project.check(workflow := project.catalog.workflow(name))
            yield from dict.fromkeys(
                finding
                for part in project.walk(workflow)
                for finding in (_follow_routes(part) if isinstance(part, Workflow) else _find_model(project, part))
            )
            yield "ok", f"{name} ({count(len(workflow.steps), 'step')})"
        except UsageError as error:
            yield "error" if must_work[name] else "warning", str(error)


def _find_model(project: Project, step: Step) -> Iterator[Finding]:
    """Only a warning, because aliases and backends differ between machines, and `-m` overrides them."""
    if step.agent and step.agent.model:
        try:
            stretto.choose_model(project, step.agent.model)
        except UsageError as error:
            yield "warning", f"{step.source}: step '{step.name}': {error}"


def _follow_routes(workflow: Workflow) -> Iterator[Finding]:
    links = [(start, end) for start, _, end in routes(workflow)]
    reached = _reachable([START], links)
    if COMPLETE not in reached:
        raise UsageError(f"{workflow.source}: no way to finish: no route leads from the start to {COMPLETE}.")
    ending = _reachable([COMPLETE, ABORT], [(end, start) for start, end in links])
    for step in workflow.steps:
        if step.name not in reached:
            yield "warning", f"{step.source}: step '{step.name}' is unreachable: no route leads to it from the start."
        elif step.name not in ending:
            yield "warning", f"{step.source}: no route leads from step '{step.name}' to {COMPLETE} or {ABORT}."


def _reachable(waiting: list[str], links: list[tuple[str, str]]) -> set[str]:
    following = defaultdict(set)
    for start, end in links:
        following[start].add(end)
    found = set(waiting)
    while waiting:
        waiting += (new := following[waiting.pop()] - found)
        found |= new
    return found
