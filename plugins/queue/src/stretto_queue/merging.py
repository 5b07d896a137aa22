"""Tries merging finished branches into the user's HEAD, one upon another, without changing anything."""

from collections.abc import Iterable
from typing import Any

from stretto import Paused
from stretto_git import Conflict, GitError, Pile, git, merger, resolve
from stretto_queue.performing import tip
from stretto_queue.rules import Task
from stretto_queue.store import Queue


class Trial:
    """It goes on from the last one that was kept, unless HEAD or one of that one's branches has moved."""

    def __init__(self, queue: Queue) -> None:
        self._queue, self._root, self._head = queue, queue.project.root, resolve(queue.project.root, "HEAD")
        tasks = {task.id: task for task in queue.night().own(queue.tasks().values())}
        if not ((kept := queue.fact("trial")) and self._stands(kept, tasks)):
            kept = {"merged": None, "tried": [], "conflicts": {}}
        self._tried: dict[int, str] = dict(kept["tried"])
        """The commit that stood for each task."""
        self.conflicts = {id: kept["conflicts"][str(id)] for id in self._tried if str(id) in kept["conflicts"]}
        self.clean = {id: tasks[id] for id in self._tried if id not in self.conflicts}
        """In an order in which they merge."""
        self._pile = Pile(self._root, self._head, kept["merged"], [self._tried[id] for id in self.clean])

    def _stands(self, kept: dict[str, Any], tasks: dict[int, Task]) -> bool:
        heads = git(self._root, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        tips = dict(line.split(" ") for line in heads.split("\n") if line)
        unmoved = all(id in tasks and tips.get(str(tasks[id].branch)) == was for id, was in kept["tried"])
        return unmoved and kept["head"] == self._head and resolve(self._root, str(kept["merged"])) is not None

    def keep(self) -> None:
        kept = {"head": self._head, "merged": self._pile.top, "conflicts": self.conflicts}
        self._queue.note("trial", {**kept, "tried": list(self._tried.items())})

    def add(self, tasks: Iterable[Task]) -> None:
        """Tries the completed ones that have not been tried."""
        for task in tasks:
            if task.state == "completed" and task.id not in self.clean and task.id not in self.conflicts:
                try:
                    self._try(task, tip(self._root, task))
                except (GitError, Paused) as error:
                    self.conflicts[task.id] = f"Could not be tried: {error}"

    def _try(self, task: Task, commit: str) -> None:
        before = self.clean[max(earlier)] if (earlier := [id for id in self.clean if id < task.id]) else task
        try:
            # Of two versions of the user's uncommitted work, the later must win.
            self._pile.add(commit if before.base == task.base else merger(self._root)(commit, before.base))
            self.clean[task.id] = task
        except Conflict as conflict:
            runs = self._pile.rivals(commit, conflict.paths)
            rivals = " and ".join(f"task {one.id}" for one in self.clean.values() if one.run in runs) or "your own work"
            self.conflicts[task.id] = f"Conflicts with {rivals} in {', '.join(conflict.paths)}."
        self._tried[task.id] = commit
