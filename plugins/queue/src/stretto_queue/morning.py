"""The whole night on one page."""

from contextlib import suppress
from typing import Any

from stretto import Project, UsageError
from stretto_journal import Journal, journals, render
from stretto_queue.merging import Trial
from stretto_queue.rules import Task
from stretto_queue.store import Queue, folder_of


def page_if_latest(project: Project) -> str | None:
    """The page, unless the project's latest run was not the queue's."""
    if not folder_of(project).exists() or not (tasks := (queue := Queue(project)).tasks()):
        return None
    runs = {task.run for task in tasks.values()}
    return page(queue) if all(journal.id in runs for journal in journals(project)[:1]) else None


def page(queue: Queue) -> str:
    everything = queue.tasks().values()
    night, trial = queue.night(), Trial(queue)
    trial.add(tasks := night.own(everything))
    trial.keep()
    runs = {task.id: _run(queue, task) for task in tasks}
    return render(__file__, "night.html", root=queue.project.root, night=night, tasks=tasks, trial=trial, runs=runs)


def _run(queue: Queue, task: Task) -> dict[str, Any]:
    # A damaged journal has already made its task fail, with that as the reason.
    with suppress(UsageError):
        if task.seen and (journal := Journal.of(queue.project, task.run)).exists:
            state = journal.state()
            details = {**state.finished.details, "steps": state.finished.steps} if state.finished else {}
            return {**details, "diff": state.values.get(("", "diff")), "asks": bool(state.questions)}
    return {}
