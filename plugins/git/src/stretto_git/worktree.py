"""A run's worktree: making it, committing it and removing it."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attrs import frozen

from stretto import Project
from stretto_git.commits import commit_files
from stretto_git.diffs import Change
from stretto_git.processes import Check, run
from stretto_git.repository import GitError, Repository, fields
from stretto_git.snapshots import Files, pattern
from stretto_git.work import Origin

MARK = "stretto-worktree"


@frozen
class Made:
    """A finished worktree. The run records it, and `token` is also left beside the worktree's index."""

    token: str
    submodules: dict[str, str]
    """The commit that each started from, by path."""
    brought: tuple[str, ...]
    """What was put there besides the commit's files. None of it is ever committed."""


def remove_folder(folder: Path) -> None:
    """Even where a tool has made parts of it read-only, as Go does."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        run(["chmod", "-R", "u+rwX", str(folder)], folder.parent)
        shutil.rmtree(folder)


class Worktree:
    def __init__(self, project: Project, checkout: Repository, name: str, origin: Origin) -> None:
        self.checkout, self.origin, self.ref = checkout, origin, f"refs/heads/{origin.branch}"
        self.folder = project.home / "worktrees" / name
        self.admin = checkout.common / "worktrees" / name
        """Git's own folder for the worktree, which commands cannot write to."""
        self.git = Repository(self.folder, self.admin, checkout.common)
        self.parts: dict[str, tuple[Files, str]] = {}
        """The files and first commit of the project (under "") and of each submodule (under `PATH/`)."""
        self.drafts: list[str] = []
        """The submodules that `make` took with the user's uncommitted work."""
        self.withheld: list[str] = []
        """The user's files in submodules that `make` left out."""
        self._committed: dict[str, str | None] = {}

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Git reads every other worktree while it adds one, and fails on one that is half made."""
        descriptor = os.open(self.checkout.common, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def holds(self, made: Made) -> bool:
        mark = self.admin / MARK
        return self.folder.is_dir() and mark.is_file() and mark.read_text() == made.token

    def unlock(self) -> None:
        """One process at a time owns a run, so a lock on its files was left by a process that died."""
        for lock in [*self.admin.glob("*.lock"), self.checkout.common / f"{self.ref}.lock"]:
            if os.path.lexists(lock):
                lock.unlink()

    def make(self, start: str | None, check: Check) -> dict[str, str]:
        """Checks the branch out, first making it at `start` if that is given. Gives the submodules' commits."""
        self.remove()
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        branch = str(self.origin.branch)
        target = ["--no-track", "-b", branch, str(self.folder), start] if start else [str(self.folder), branch]
        with self._alone():
            self.checkout("worktree", "add", "--quiet", "--no-checkout", *target)
        if not self.admin.is_dir():
            raise GitError(f"The run's id '{self.folder.name}' cannot name a worktree.")
        self.git.configure()("read-tree", "--reset", "-u", "HEAD", check=check)
        return dict(self._fill_submodules(self.git, "", check))

    def _fill_submodules(self, parent: Repository, prefix: str, check: Check) -> Iterator[tuple[str, str]]:
        """Takes them from the user's checkout, which needs no network and has commits that were never pushed."""
        if not (parent.folder / ".gitmodules").exists():
            return
        for entry in fields(parent("ls-files", "-z", "--stage")):
            about, _, name = entry.partition("\t")
            mode, pinned, _ = about.split()
            if mode == "160000" and (self.checkout.folder / (path := prefix + name) / ".git").exists():
                own = Repository.find(self.checkout.folder / path)
                commit, head, left_out = commit_files(own, check=check)
                known, saved = own.resolve(pinned, self.ref)
                base = commit if head == pinned or not known else pinned
                self.drafts += [path] if base == commit != head else []
                self.withheld += [f"{path}/{one}" for one in left_out]
                inner = self._submodule(path).configure()
                inner("read-tree", "--reset", "-u", saved or base, check=check)
                yield path, base
                yield from self._fill_submodules(inner, f"{path}/", check)

    def _submodule(self, path: str) -> Repository:
        index = self.admin / f"index-{os.fsencode(path).hex()[-200:]}"
        return Repository.find(self.checkout.folder / path).using(index, self.folder / path)

    def enter(self, made: Made) -> None:
        if not self.holds(made):
            (self.admin / MARK).write_text(made.token)
        for path, base in {"": self.origin.base, **made.submodules}.items():
            git, prefix = (self._submodule(path), f"{path}/") if path else (self.git, "")
            brought = {one.removeprefix(prefix) for one in made.brought if one.startswith(prefix)}
            folders = [pattern(one) for one in brought if not (git.folder / one).is_file()]
            # The user's attributes count too, because an agent can rewrite the worktree's.
            attributes = git.folder, self.checkout.folder / path
            self.parts[prefix] = Files(git, folders, attributes, nested=True, passed_over=brought), base

    def present(self) -> Iterator[tuple[str, Files, str]]:
        """A command may have removed a submodule's folder, or put a link in its place."""
        for prefix, (files, base) in self.parts.items():
            if files.folder.is_dir() and files.folder.resolve() == files.folder:
                yield prefix, files, base

    def changes(self) -> list[Change]:
        return [Change(files.git.configure(), base, files.snapshot(), prefix) for prefix, files, base in self.present()]

    def commit(self, subject: str) -> list[Change]:
        """A submodule's changes go to a branch of the same name in its own repository."""
        subject = subject if len(subject) <= 72 else f"{subject[:69]}..."
        changes, message = self.changes(), f"{subject}\n\nStretto-Run: {self.folder.name}\n"
        for change in changes:
            if self._committed.get(change.prefix) != change.new:
                tip, tree, first = change.git.resolve(self.ref, f"{self.ref}^{{tree}}", f"{change.old}^{{tree}}")
                if change.new != (tree or first):
                    commit = change.git.commit(change.new, message, tip or change.old)
                    change.git("update-ref", self.ref, commit, tip or "")
                self._committed[change.prefix] = change.new
        return changes

    def paths(self) -> list[str]:
        """Every file that is not ignored, or that the last commit held."""
        return [prefix + path for prefix, files, _ in self.present() for path in files.listing("--cached")]

    @property
    def left_out(self) -> list[str]:
        return [prefix + path for prefix, (files, _) in self.parts.items() for path in files.left_out]

    def release(self) -> None:
        """Git lets only one worktree have a branch, and now the user may want it."""
        self.git("update-ref", "--no-deref", "HEAD", self.ref)

    def remove(self) -> None:
        remove_folder(self.folder)
        if self.admin.exists():
            with self._alone():
                remove_folder(self.admin)
