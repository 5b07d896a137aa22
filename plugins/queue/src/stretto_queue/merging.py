"""Tries merging finished branches into the user's HEAD, one upon another, without changing anything."""

from collections.abc import Iterable
from functools import reduce
from pathlib import Path

from stretto import Paused
from stretto_git import Conflict, GitError, git, merger, resolve
from stretto_queue.performing import tip
from stretto_queue.rules import Task


class Trial:
    def __init__(self, root: Path) -> None:
        self.root, self._merge = root, merger(root)
        self.merged = self._head = resolve(root, "HEAD") or ""
        self.clean: dict[int, Task] = {}
        """In an order in which they merge."""
        self.conflicts: dict[int, str] = {}

    def add(self, tasks: Iterable[Task]) -> None:
        """Tries the completed ones that have not been tried."""
        for task in tasks:
            if task.state == "completed" and task.id not in self.clean and task.id not in self.conflicts:
                try:
                    self.merged = reduce(self._merge, filter(None, (self.merged, tip(self.root, task))))
                    self.clean[task.id] = task
                except Conflict as conflict:
                    self.conflicts[task.id] = f"Conflicts with {self._rivals(conflict)} in {', '.join(conflict.paths)}."
                except (GitError, Paused) as error:
                    self.conflicts[task.id] = f"Could not be tried: {error}"

    def _rivals(self, conflict: Conflict) -> str:
        paths = (f":(literal){path}" for path in conflict.paths[:100])
        since = [f"^{self._head}"] if self._head else []
        runs = git(
            self.root, "log", "--format=%(trailers:key=Stretto-Run,valueonly)", self.merged, *since, "--", *paths
        )
        return " and ".join(f"task {task.id}" for task in self.clean.values() if task.run in runs) or "your own work"
