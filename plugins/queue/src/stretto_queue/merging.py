"""Tries merging finished branches into the user's HEAD, one upon another, without changing anything."""

from collections.abc import Iterable
from typing import Any

from stretto import Paused
from stretto_git import Conflict, GitError, git, merger, resolve
from stretto_queue.performing import tip
from stretto_queue.rules import Task
from stretto_queue.store import Queue


class Trial:
    """It goes on from the last one that was kept, unless HEAD or one of that one's branches has moved."""

    def __init__(self, queue: Queue) -> None:
        self._queue, self.root, self._merge = queue, queue.project.root, merger(queue.project.root)
        self.merged = self._head = resolve(self.root, "HEAD") or ""
        self.clean: dict[int, Task] = {}
        """In an order in which they merge."""
        self.conflicts: dict[int, str] = {}
        self._tried: list[tuple[int, str]] = []
        """Each task, with the commit that stood for it."""
        if (kept := queue.fact("trial")) and kept["head"] == self._head and resolve(self.root, kept["merged"]):
            self._restore(kept)

    def _restore(self, kept: dict[str, Any]) -> None:
        heads = git(self.root, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        tips = dict(line.split(" ") for line in heads.split("\n") if line)
        tasks = {task.id: task for task in self._queue.night().own(self._queue.tasks().values())}
        if all(id in tasks and tips.get(str(tasks[id].branch), tasks[id].result) == was for id, was in kept["tried"]):
            self.merged, self._tried = kept["merged"], kept["tried"]
            self.conflicts = {id: kept["conflicts"][str(id)] for id, _ in self._tried if str(id) in kept["conflicts"]}
            self.clean = {id: tasks[id] for id, _ in self._tried if id not in self.conflicts}

    def keep(self) -> None:
        kept = {"head": self._head, "merged": self.merged, "tried": self._tried, "conflicts": self.conflicts}
        self._queue.note("trial", kept)

    def add(self, tasks: Iterable[Task]) -> None:
        """Tries the completed ones that have not been tried."""
        for task in tasks:
            if task.state == "completed" and task.id not in self.clean and task.id not in self.conflicts:
                try:
                    self._try(task, tip(self.root, task))
                except (GitError, Paused) as error:
                    self.conflicts[task.id] = f"Could not be tried: {error}"

    def _try(self, task: Task, commit: str) -> None:
        try:
            self.merged, self.clean[task.id] = self._merge(self.merged, commit) if self.merged else commit, task
        except Conflict as conflict:
            self.conflicts[task.id] = f"Conflicts with {self._rivals(conflict)} in {', '.join(conflict.paths)}."
        self._tried.append((task.id, commit))

    def _rivals(self, conflict: Conflict) -> str:
        paths = (f":(literal){path}" for path in conflict.paths[:100])
        since = [f"^{self._head}"] if self._head else []
        runs = git(
            self.root, "log", "--format=%(trailers:key=Stretto-Run,valueonly)", self.merged, *since, "--", *paths
        )
        return " and ".join(f"task {task.id}" for task in self.clean.values() if task.run in runs) or "your own work"
