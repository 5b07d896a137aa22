"""Adding tasks, putting them back, and removing them."""

import re
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from stretto import FINAL, Project, Run, UsageError, choose_model, parse_yaml, printable, read_text, structure, unknown
from stretto_git import capture, check_branch, git, resolve
from stretto_journal import Journal, resumed
from stretto_queue.rules import Task
from stretto_queue.store import Order, Queue, given

KEPT = "refs/stretto/queued"
BULLET = re.compile(r"^(?:[-*+]|\d+[.)]) +(?:\[([ xX])\] +)?(.*(?:\n+[ \t].*|\n[^\W\d].*)*)", re.MULTILINE)
ASIDE = re.compile(r"^(`{3,}+(?![^\n]*`)|~{3,}+).*?^\1|^<!--.*?-->|^(```(?![^\n]*``)|~~~|<!--).*", re.M | re.S)
COMMENTED = re.compile(r"^[ -]*+(?:task: +)?(.*?\S) ++#\S", re.MULTILINE)


@frozen
class Item:
    """A task to add. `after` holds ids, and the names of earlier items."""

    task: str
    name: str | None = None
    workflow: str | None = None
    agent: str | None = None
    after: tuple[str, ...] = ()


def read_items(path: Path) -> list[Item]:
    """From a YAML list, a Markdown list, or any other file with a task on each line."""
    text, kind = read_text(path), path.suffix.lower()
    if kind in (".md", ".markdown"):
        if unclosed := next((aside for aside in ASIDE.finditer(text) if aside[2]), None):
            line = text.count("\n", 0, unclosed.start()) + 1
            raise UsageError(f"{path}:{line}: this {unclosed[2]} is never closed, so what follows may not be tasks.")
        return [Item(task.strip()) for mark, task in BULLET.findall(ASIDE.sub("#", text)) if not mark.strip()]
    if kind not in (".yaml", ".yml"):
        return [Item(line.strip()) for line in text.splitlines() if line.strip()]
    advice = "Start each task with '- ', and quote any that holds ': ' or ' #'."
    if not isinstance(listed := parse_yaml(text, str(path)) or [], list):
        raise UsageError(f"{path}: expected a list. {advice}")
    try:
        items = [Item(one) if isinstance(one, str) else one for one in structure(listed, list[str | Item], str(path))]
    except UsageError as error:
        raise UsageError(f"{error} {advice}") from None
    for cut in {*COMMENTED.findall(text)} & {item.task for item in items}:
        raise UsageError(f"{path}: YAML takes what follows '{cut}' for a comment. {advice}")
    return items


def add(queue: Queue, *items: Item, **options: Any) -> list[int]:
    """Adds all of them or none, and gives their ids. `options` are settings for their runs."""
    project = _checked(queue, options := given(options))
    if "branch" in options:
        if len(items) > 1:
            raise UsageError("--branch names one task's branch, so it cannot go with several.")
        check_branch(project.root, options["branch"])
    # Checking costs milliseconds, and a long list has few different workflows. Each is tried with its longest task.
    by_size = sorted(items, key=lambda one: len(one.task.encode(errors="replace")))
    for item in {(one.workflow, one.agent, not one.task.strip()): one for one in by_size}.values():
        Run.new(project, item.task, item.workflow, item.agent)
    base, named, ids = _base(project.root, options.pop("start_from", None)), dict[str, int](), []
    with queue.transaction():
        for item in items:
            order = Order(item.task, _anywhere(project, item.workflow), _anywhere(project, item.agent), options)
            if item.name in named:
                raise UsageError(f"Two tasks are named '{item.name}'.")
            after = tuple(dict.fromkeys(_earlier(queue, named, one) for one in item.after))
            title = printable(item.task.strip().splitlines()[0][:200])
            ids.append(queue.insert(Task(0, Run.new_id(), title, base, after), order))
            named |= {item.name: ids[-1]} if item.name else {}
    return ids


def _checked(queue: Queue, options: Mapping[str, Any]) -> Project:
    project = Project(queue.project.folder, options, queue.project.plugins)
    if "override_model" in project.settings.values:
        choose_model(project)
    return project


def _anywhere(project: Project, reference: str | None) -> str | None:
    """The queue may be run from another folder than this one."""
    return str(path) if reference and (path := project.folder / reference).is_file() else reference


def _earlier(queue: Queue, named: Mapping[str, int], name: str) -> int:
    if name not in named and not name.isdecimal():
        raise UsageError(f"after: {unknown('task', name, named)} It must be an id, or the name of an earlier task.")
    return named.get(name) or queue.get(int(name)).id


def _base(root: Path, start: str | None) -> str:
    """A commit that git will keep. The same files give the same one, so that tasks that meet have it in common."""
    if not (commit := resolve(root, start) if start else capture(root)):
        raise UsageError(f"--start-from: '{start}' is not a commit in this repository.")
    ref = f"{KEPT}/{'-'.join(git(root, 'rev-parse', f'{commit}^{{tree}}', f'{commit}^@').split()[:2])}"
    if not (kept := resolve(root, ref)):
        git(root, "update-ref", ref, commit)
    return commit if start else kept or commit


def put_back(queue: Queue, id: int, answer: str | None = None, **options: Any) -> None:
    """Has an unfinished task go on at the queue's next turn, with the answer to its question or new settings."""
    task = queue.tasks(id)[id]
    journal = Journal.of(queue.project, task.run)
    if task.state not in ("paused", "failed", "waiting") or task.owner:
        raise UsageError(f"Task {id} is {'being worked on' if task.owner else task.state}, so it cannot be put back.")
    _checked(queue, options := given(options))
    if journal.exists:
        end = journal.summary().finished
        with resumed(journal, answer, options, queue.project.plugins) as run, run.scope:
            run.announce()
            if end:
                run.emit(evolve(end, outcome="interrupted", reason="It is waiting in the queue.", time=time.time()))
    elif answer is not None:
        raise UsageError(f"Task {id} has no question to answer. {task.reason}")
    with queue.changing(id) as task:
        task.state, task.reason = "waiting", ""
        queue.amend(id, options)


def remove(queue: Queue, ids: Iterable[int]) -> None:
    """Their runs and branches stay, and so does what they have spent."""
    with queue.transaction():
        tasks = queue.tasks()
        for task in map(queue.get, dict.fromkeys(ids)):
            if task.owner or task.state == "running":
                raise UsageError(f"Task {task.id} is being worked on. Stop `stretto queue run` first.")
            queue.delete(tasks.pop(task.id).id)
        left = (task for task in tasks.values() if task.state not in FINAL)
        if behind := ", ".join(str(task.id) for task in left if any(id not in tasks for id in task.after)):
            raise UsageError(f"Other tasks need what you are removing. Remove them too: {behind}.")
    let_go(queue)


def let_go(queue: Queue) -> None:
    """Lets git forget the files that tasks started from, once none is left to start."""
    with queue.transaction():
        if all(task.state in FINAL for task in queue.tasks().values()):
            deletions = git(queue.project.root, "for-each-ref", "--format=delete %(refname)", KEPT)
            git(queue.project.root, "update-ref", "--stdin", input=deletions)
