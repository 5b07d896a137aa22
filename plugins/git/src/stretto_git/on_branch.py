"""A run that works in a worktree and on a branch of its own."""

import os
import re
from contextlib import suppress
from pathlib import Path

from stretto import FINAL, Failed, Outcome, Scope, ToolResult, UsageError, some, structure
from stretto_git import dependencies
from stretto_git.commits import check_branch, commit_files
from stretto_git.diffs import Change, masked
from stretto_git.extensions import Extensions
from stretto_git.repository import GitError, Repository
from stretto_git.snapshots import REPORTS, own_folders
from stretto_git.unsaved import unsaved
from stretto_git.work import Origin, Work
from stretto_git.worktree import Made, Worktree, remove_folder

LEFT_OUT = "Left off the branch, as they look like secrets, cannot be read or need a git filter such as git-crypt"


class OnBranch(Work):
    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        self.worktree: Worktree | None = None
        try:
            self.checkout = Repository.find(scope.project.root)
        except GitError as error:
            raise UsageError(f"{error}\nTo work without a branch, use --in-place.") from None
        self._task = scope.filter(scope.state.start.task.strip().splitlines()[0])[:100]
        if not self.origin:
            self._branch, self._start = self._choose()
        elif self._would_move(self.origin):
            advice = "Leave out --in-place, --branch and --start-from"
            raise UsageError(f"This run goes on in its branch, {self.origin.branch}. {advice}.")

    def _would_move(self, origin: Origin) -> bool:
        settings, began = self.settings, self.scope.recall("start from")
        return settings.in_place or settings.branch not in (None, origin.branch) or settings.start_from != began

    def _choose(self) -> tuple[str, str | None]:
        """The branch's name, and the commit that `start_from` names."""
        name, start = self.settings.branch, self.settings.start_from
        if name is not None:
            check_branch(self.scope.project.root, name)
        taken, commit, *_ = self.checkout.resolve("refs/heads/stretto", f"{start or ''}^{{commit}}")
        if start is not None and not commit:
            raise UsageError(f"--start-from: '{start}' is not a commit in this repository.")
        words = [*re.findall(r"[^\W_]{1,20}", self._task.lower())[:5], re.findall(r"\w+", self.scope.run.id)[-1]]
        # Git cannot have both a branch `stretto` and branches under `stretto/`.
        return name or ("stretto-" if taken else "stretto/") + "-".join(words), commit

    def _begin(self) -> Origin:
        scope, project = self.scope, self.scope.project
        if self._start:
            scope.record("start from", self.settings.start_from)
            return Origin(self._branch, self._start, self._start)
        excluded = [*own_folders(project.root, project.home), *self.settings.copy_files]
        base, head, left_out = commit_files(self.checkout, excluded, scope.check_cancelled)
        if base != head:
            scope.notice("The branch starts with a commit that holds your uncommitted work.")
        if left_out:
            scope.notice(f"{LEFT_OUT}: {some(left_out)}.", "warning")
        return Origin(self._branch, base, head)

    def open(self) -> Path:
        scope, resumed = self.scope, self.origin is not None
        self.origin = structure(scope.once("origin", self._begin), Origin)
        worktree = Worktree(scope.project, self.checkout, scope.run.id, self.origin)
        worktree.unlock()
        earlier = structure(scope.recall("worktree"), Made) if scope.recall("worktree") else None
        self.made = earlier if earlier and worktree.holds(earlier) else self._make(worktree, earlier, resumed)
        worktree.enter(self.made)
        if self.made is not earlier:
            scope.record("worktree", self.made)
        self.worktree, self._extensions = worktree, Extensions(worktree, self.made.brought)
        return worktree.folder

    def _make(self, worktree: Worktree, earlier: Made | None, resumed: bool) -> Made:
        """`earlier` is a worktree that the run had once: on another machine, or until someone removed it."""
        token, origin = os.urandom(6).hex(), worktree.origin
        start = None if resumed and self.checkout.resolve(worktree.ref)[0] else origin.base
        if earlier and start:
            pushed = self.checkout("for-each-ref", "--format=%(objectname)", f"refs/remotes/*/{origin.branch}").split()
            if not pushed:
                raise Failed(f"This run's worktree and its branch {origin.branch} are both gone. Fetch the branch.")
            start = pushed[0]
        if earlier and worktree.folder.exists():
            aside = worktree.folder.rename(f"{worktree.folder}-{token}")
            self.scope.notice(f"Going on from the branch. An earlier worktree has been moved to {aside}.", "warning")
        submodules = worktree.make(start, self.scope.check_cancelled)
        if worktree.drafts:
            self.scope.notice(f"The run starts from your uncommitted work in {some(worktree.drafts)}.")
        if worktree.withheld:
            self.scope.notice(f"{LEFT_OUT}: {some(worktree.withheld)}.", "warning")
        brought = dependencies.bring(self.scope, self.checkout, worktree.folder, list(submodules))
        return Made(token, submodules | (earlier.submodules if earlier else {}), tuple(brought))

    def start(self) -> None:
        dependencies.activate(self.scope)
        if self.settings.setup:
            self.set_up(self.made.token)
            # It may have made a virtual environment.
            dependencies.activate(self.scope)

    def changes(self) -> list[Change]:
        return self.worktree.changes() if self.worktree else []

    def remove_outdated(self) -> None:
        with self.lock:
            if self.worktree and (removed := self._extensions.remove_outdated()):
                self.scope.notice(f"Removed {some(removed)}: built before the sources changed.")
                self.removed.update(removed)

    def save(self, label: str) -> None:
        self.remove_outdated()
        with self.lock:
            if self.worktree:
                self.worktree.commit(f"{label}: {self._task}")

    def close(self, outcome: Outcome) -> tuple[list[str], str] | None:
        if not (worktree := self.worktree):
            return None
        # A parallel step that was abandoned must not commit after this.
        self.worktree = None
        label = "finish" if outcome in FINAL else f"{outcome}, unfinished"
        if not (changes := worktree.commit(f"{label}: {self._task}")):
            raise Failed(f"The worktree {worktree.folder} is gone. Resume the run to go on from its branch.")
        paths, diff = masked(self.scope, changes)
        if worktree.left_out:
            self.scope.notice(f"{LEFT_OUT}: {some(worktree.left_out)}. They are in {worktree.folder}.", "warning")
        if ignored := self._ignored(worktree, paths):
            said = f"Left off the branch, as git ignores them: {some(ignored)}. They are in {worktree.folder}."
            self.scope.notice(self.scope.filter(said), "warning")
        if edited := [name for name in self.made.submodules if any(path.startswith(f"{name}/") for path in paths)]:
            where = f"the branch {worktree.origin.branch} of the submodule's own repository"
            self.scope.notice(
                f"Changes inside {some(edited)} are on {where}. `stretto apply` takes them too.", "warning"
            )
        if paths and any(map(Path.exists, (self.checkout.common / "hooks/pre-commit", worktree.folder / ".husky"))):
            self.scope.notice("The run's commits skipped your pre-commit hook. To have it run, make it a check.")
        if outcome in FINAL:
            # Whatever the person has been told to look for stays.
            self.scope.exits.callback(self._retire, worktree, keep=bool(worktree.left_out or ignored))
        return paths, diff

    def _ignored(self, worktree: Worktree, changed: list[str]) -> list[str]:
        """What agents wrote with their file tools, and git does not follow. Checks may have passed because of it."""
        messages = (message for one in self.scope.state.conversations.values() for message in one.messages)
        written = {path for one in messages if isinstance(one, ToolResult) and one.diff for path in one.paths}
        missing = {path for path in written.difference(changed) if not f"/{path}".startswith(f"{REPORTS}/")}
        followed = worktree.paths() if missing else ()
        return sorted(path for path in missing.difference(followed) if os.path.exists(worktree.folder / path))

    def _retire(self, worktree: Worktree, keep: bool) -> None:
        """Once the run's end is recorded. A night of runs would otherwise fill the disk with copies."""
        finished = self.scope.state.finished
        with suppress(GitError, OSError):
            if finished and finished.outcome in FINAL:
                worktree.release()
                if keep:
                    return
                if self.settings.remove_worktree and not unsaved(worktree, self.made):
                    worktree.remove()
                for copy in (worktree.folder / path for path in self.made.brought):
                    if copy.name == "node_modules" and copy.resolve() == copy:
                        remove_folder(copy)
