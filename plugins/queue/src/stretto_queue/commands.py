"""`stretto queue`."""

import json
import sys
from pathlib import Path
from typing import Any

import click
from attrs import evolve

from stretto import (
    FINAL,
    Plugins,
    Project,
    RunCommand,
    UsageError,
    definition_option,
    events,
    on_interrupt,
    print_json,
    printable,
    read_task,
    say,
)
from stretto_queue import editing
from stretto_queue.performing import ON_BRANCH
from stretto_queue.showing import Display, line, totals
from stretto_queue.store import Queue
from stretto_queue.working import Shift

# Each task has a branch of its own, which only `add` can say anything about.
ELSEWHERE = tuple(ON_BRANCH)
SETTLED = (*ELSEWHERE, "branch", "start_from")


@click.group()
def queue() -> None:
    """Line up tasks, and work through them unattended."""


def _open() -> Queue:
    return Queue(Project(plugins=click.get_current_context().ensure_object(Plugins)))


@queue.command(cls=RunCommand, without=ELSEWHERE)
@click.argument("task", required=False)
@click.option(
    "-f", "--file", type=click.Path(path_type=Path), help="Add the items of a YAML or Markdown list, or lines."
)
@definition_option("workflow", "The workflow.")
@definition_option("agent", "One agent instead.")
@click.option("--after", multiple=True, metavar="ID", help="Wait for this task, and start from its result.")
def add(
    task: str | None, file: Path | None, workflow: str | None, agent: str | None, after: tuple[str, ...], **options: Any
) -> None:
    """Add TASK (- reads standard input), to start from your files as they are now, and print its id."""
    if (task is None) == (file is None):
        raise UsageError("Give either a task or --file.")
    if not (items := editing.read_items(file) if file else [editing.Item(read_task(task or ""))]):
        raise UsageError(f"{file} holds no task.")
    items = [one if one.workflow or one.agent else evolve(one, workflow=workflow, agent=agent) for one in items]
    ids = editing.add(_open(), *(evolve(one, after=after + one.after) for one in items), **options)
    click.echo("\n".join(map(str, ids)))


@queue.command(cls=RunCommand, without=SETTLED)
@click.option("-j", "--jobs", type=click.IntRange(1, 256), metavar="N", help="Tasks to work on at once.  [default: 1]")
@click.option("--max-cost", metavar="USD", help="Pause when all of the tasks together have cost this much.")
@click.option("--max-tokens", metavar="N", help="Pause when all of the tasks together have used this many tokens.")
@click.option("--watch", is_flag=True, help="Keep waiting for new tasks and answers.")
@click.option("--json", "as_json", is_flag=True, help="Print each event as a line of JSON, with its task's id.")
@click.option("--temporal", metavar="HOST:PORT", help="Hand the tasks to this Temporal cluster's workers.")
@click.option("--remote", metavar="NAME", default="origin", help="The git remote that they share.  [default: origin]")
def run(jobs: int | None, watch: bool, as_json: bool, temporal: str | None, remote: str, **options: Any) -> None:
    """Work through the tasks."""
    opened = _open()
    if not temporal:
        shift = Shift(opened, jobs or 1, watch, **options)
    elif hook := getattr(opened.project.plugins.hook, "stretto_cluster", None):
        shift = hook(address=temporal, remote=remote)[0](opened, jobs or 256, watch, **options)
    else:
        raise UsageError("--temporal needs Stretto's extra `temporal`. See docs/many-machines.md in its repository.")
    if as_json:
        shift.listeners.append(lambda task, event: print_json({"id": task.id, **events.dump_event(event)}, shift.stop))
    on_interrupt(shift.stop)
    sys.exit(Display(shift).run())


@queue.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print an array of objects.")
def list_tasks(as_json: bool) -> None:
    """List the tasks, with their states and costs."""
    opened = _open()
    tasks = opened.tasks().values()
    if as_json:
        rows = [
            {"id": one.id, "state": one.state, "run": one.run if one.seen or one.state == "running" else None}
            | {"branch": one.branch, "task": one.title, "after": one.after, "reason": one.reason, "cost_usd": one.cost}
            for one in tasks
        ]
        return click.echo(json.dumps(rows))
    click.echo(printable("".join(f"{line(task)}\n" for task in tasks)), nl=False)
    say(totals((night := opened.night()).own(tasks), night), err=True)


@queue.command(context_settings={"ignore_unknown_options": True})
@click.argument("id", type=int)
@click.argument("text")
def answer(id: int, text: str) -> None:
    """Answer a task's question, and put it back in the queue."""
    editing.put_back(_open(), id, text)


@queue.command(cls=RunCommand, without=SETTLED)
@click.argument("ids", metavar="[ID...]", type=int, nargs=-1)
def retry(ids: tuple[int, ...], **options: Any) -> None:
    """Put tasks back (by default, all that failed), to go on where they stopped. Options raise their limits."""
    opened = _open()
    for id in ids or [task.id for task in opened.tasks().values() if task.state == "failed"]:
        editing.put_back(opened, id, **options)


@queue.command()
@click.argument("ids", metavar="ID...", type=int, nargs=-1)
@click.option("--completed", is_flag=True, help="Remove every completed task that no other still needs.")
def remove(ids: tuple[int, ...], completed: bool) -> None:
    """Take tasks off the queue. Their runs and branches stay."""
    if not ids and not completed:
        raise UsageError("Give the ids of tasks, or --completed.")
    tasks = (opened := _open()).tasks().values()
    needed = {id for task in tasks if task.state not in FINAL for id in task.after}
    spare = [task.id for task in tasks if completed and task.state == "completed" and task.id not in needed]
    editing.remove(opened, [*ids, *spare])
