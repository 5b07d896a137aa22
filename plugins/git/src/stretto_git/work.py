"""What a run on a branch and a run in place have in common."""

import threading
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from stretto import Command, Failed, Outcome, Scope, Step, clip, paragraphs, prompt, structure
from stretto_git.diffs import Change, for_model, fork_point
from stretto_git.plugin import GitSettings

SETUP_TIMEOUT = 30 * 60
RECORDED_DIFF = 500_000


@frozen
class Origin:
    """Where a run began. It is recorded before anything is made, so that a restart makes the same."""

    branch: str | None
    base: str
    """The files at the start: a commit, or, in place, a tree."""
    head: str | None
    """The user's HEAD at the start."""


class Work(ABC):
    def __init__(self, scope: Scope) -> None:
        self.scope, self.settings = scope, scope.settings.read(GitSettings)
        self.origin = structure(scope.recall("origin"), Origin) if scope.recall("origin") else None
        self.in_git = (scope.project.root / ".git").exists()
        self.lock = threading.RLock()
        """Parallel steps share one index."""
        self.removed: set[str] = set()
        """Outdated files that no agent has been told of."""

    @abstractmethod
    def open(self) -> Path: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def changes(self) -> list[Change]:
        """From the start until now: the project, then its submodules. Empty where that cannot be known."""

    @abstractmethod
    def close(self, outcome: Outcome) -> tuple[list[str], str] | None:
        """Saves the work, and gives its paths and patch."""

    def save(self, label: str) -> None:  # noqa: B027
        """Keeps a step's work, where it is not in the user's files already."""

    def remove_outdated(self) -> None:  # noqa: B027
        """Of what was built from the user's code and copied for the run."""

    def set_up(self, workspace: str) -> None:
        """Runs each command once in each workspace that the run has."""
        for line in self.settings.setup:
            if self.scope.recall(f"setup {line}") != workspace:
                self.scope.notice(self.scope.filter(f"Setting up: {line}"))
                with self.scope.child(Step(name="setup"), None) as own:
                    result = own.command(Command(line, SETUP_TIMEOUT))
                if result.exit_code != 0:
                    ending = "timed out" if result.exit_code is None else f"exited with {result.exit_code}"
                    said = self.scope.filter(f"The setup command `{line}` {ending}.")
                    raise Failed(paragraphs(said, clip(result.output, 4000), "A change to `setup` needs a new run."))
                self.scope.record(f"setup {line}", workspace)

    def show(self, variable: str) -> str:
        with self.lock:
            changes = self.changes()
            if variable == "git_change" and not self.in_git:
                return prompt(__file__, "no_history")
            if not changes or not self.origin:
                return prompt(__file__, "untracked")
            if variable == "git_change":
                changes = [evolve(changes[0], old=fork_point(changes[0].git, self.origin.head))]
            return for_model(self.scope, changes, variable)

    def finish(self, outcome: Outcome) -> dict[str, Any]:
        with self.lock:
            summary = self.close(outcome)
        details: dict[str, Any] = {"branch": self.origin and self.origin.branch}
        if summary is None:
            return details | {"changed_files": None}
        paths, diff = summary
        if len(diff) > RECORDED_DIFF:
            diff = f"{diff[:RECORDED_DIFF]}\n[{len(diff) - RECORDED_DIFF:,} more characters are left out.]\n"
        self.scope.record("diff", diff)
        self.scope.record("changed files", paths)
        if not paths and outcome == "completed":
            self.scope.notice("Nothing changed: the run's diff is empty.")
        return details | {"changed_files": paths}
