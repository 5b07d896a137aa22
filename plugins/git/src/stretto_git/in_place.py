"""A run that works directly on the user's files. Snapshots go to a store of its own, never to the user's repository."""

import os
import shutil
from pathlib import Path

from stretto import FINAL, Outcome, Scope, UsageError
from stretto_git.diffs import Change, masked
from stretto_git.repository import GitError, Repository, git
from stretto_git.snapshots import BY_PRODUCTS, Files, copy_index, own_folders
from stretto_git.work import Origin, Work

# Outside git, the first snapshot copies every file, and the folder may be anything, even the user's home.
MAX_FILES, MAX_BYTES = 10_000, 100_000_000


def _small(root: Path) -> bool:
    files = size = 0
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in (*BY_PRODUCTS, ".git")]
        files += len(names) + 1
        size += sum(os.lstat(os.path.join(folder, name)).st_size for name in names[:MAX_FILES])
        if files > MAX_FILES or size > MAX_BYTES:
            return False
    return True


class InPlace(Work):
    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        if self.settings.branch or self.settings.start_from:
            raise UsageError("--branch and --start-from need a git repository, and cannot go with --in-place.")
        self.store = scope.project.home / "snapshots" / scope.run.id
        self.files: Files | None = None

    def open(self) -> Path:
        return self.scope.project.root

    def start(self) -> None:
        try:
            self._follow(self.scope.workspace)
        except (GitError, OSError) as error:
            self.scope.notice(f"This run's changes cannot be listed or shown as a diff: {error}", "warning")
        if not self.origin:
            self.scope.record("origin", Origin(None, "", None))
        self.set_up("in place")

    def _follow(self, root: Path) -> None:
        if not self.origin:
            self._make_store(root)
        elif not (self.origin.base and self.store.exists()):
            raise GitError("there is no snapshot of the files that it started from.")
        (self.store / "index.lock").unlink(missing_ok=True)
        repository = Repository.find(root) if self.in_git else Repository(root, self.store, self.store)
        repository = repository.using(self.store / "index", GIT_OBJECT_DIRECTORY=str(self.store / "objects"))
        files = Files(repository.configure(), own_folders(root, self.scope.project.home))
        if not self.origin:
            self.origin = Origin(None, files.snapshot(self.scope.check_cancelled), repository.resolve("HEAD")[0])
            self.scope.record("origin", self.origin)
        self.files = files

    def _make_store(self, root: Path) -> None:
        if not self.in_git and not _small(root):
            raise GitError(f"{root} is not a git repository, and is too large to copy.")
        shutil.rmtree(self.store, ignore_errors=True)
        self.store.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.store / "objects/info").mkdir(parents=True)
        if self.in_git:
            checkout = Repository.find(root)
            (self.store / "objects/info/alternates").write_bytes(os.fsencode(checkout.common / "objects"))
            copy_index(checkout, self.store / "index")
        else:
            git(self.store, "init", "--quiet", "--bare", "--template=")

    def changes(self) -> list[Change]:
        if not self.files or not self.origin:
            return []
        return [Change(self.files.git.configure(), self.origin.base, self.files.snapshot())]

    def close(self, outcome: Outcome) -> tuple[list[str], str] | None:
        try:
            return masked(self.scope, changes) if (changes := self.changes()) else None
        except GitError as error:
            self.scope.notice(f"This run's changes cannot be listed: {error}", "warning")
            return None
        finally:
            # Until the run's end is recorded it can be resumed, and would need the store again.
            if outcome in FINAL:
                self.scope.exits.callback(shutil.rmtree, self.store, ignore_errors=True)
