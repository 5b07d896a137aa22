"""Makes and merges commits without touching a checkout, an index or a branch."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path

from stretto import Project, StrettoError, UsageError
from stretto_git.processes import Check
from stretto_git.repository import GitError, Repository, fields, git
from stretto_git.snapshots import borrow, own_folders

UNCOMMITTED = "Uncommitted work"

# The rules of `git check-ref-format --branch`.
NO_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|[./]$|^[-/]|^(@|HEAD)?$")


class Conflict(StrettoError):
    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__(f"The changes conflict in {', '.join(paths)}.")
        self.paths = tuple(paths)


def commit_files(
    checkout: Repository, excluded: Iterable[str] = (), check: Check | None = None
) -> tuple[str, str | None, list[str]]:
    """A commit of the files as they are, the checkout's HEAD, and the files left out. A clean checkout gives HEAD."""
    head, head_tree = checkout.resolve("HEAD", "HEAD^{tree}")
    with borrow(checkout, excluded) as files:
        tree = files.snapshot(check)
        if head and tree == head_tree:
            return head, head, files.left_out
        return files.git.configure().commit(tree, f"{UNCOMMITTED}\n", head), head, files.left_out


def capture(root: Path) -> str:
    """A commit of the files as they are, without new files that look like secrets. Git keeps it for two weeks."""
    return commit_files(Repository.find(root), own_folders(root, Project(root).home))[0]


def merge_trees(repository: Repository, ours: str, theirs: str) -> str:
    options = ["--write-tree", "--name-only", "--no-messages", "--allow-unrelated-histories", "-z"]
    try:
        return fields(repository("merge-tree", *options, ours, theirs))[0]
    except GitError as error:
        if error.exit_code == 1 and error.output:
            raise Conflict(fields(error.output)[1:]) from None
        raise GitError("Merging needs git 2.38 or newer.") if error.exit_code == 129 else error from None


def merger(root: Path) -> Callable[[str, str], str]:
    """A function that gives one commit that holds two others, or raises `Conflict`."""
    return partial(_join, Repository.find(root).configure())


class Pile:
    """Merges commits one upon another, starting from `base`. Each costs the same, however many came before.

    To go on with an earlier pile, give its `top` and the `commits` that went into it.
    """

    def __init__(self, root: Path, base: str | None, top: str | None = None, commits: Sequence[str] = ()) -> None:
        self._git, self._base, self.top = Repository.find(root).configure(), base, top or base
        self._held = {commit for commit, *_ in self._history(commits, "%H %P")}

    def add(self, commit: str) -> None:
        """Raises `Conflict`, and then stays as it was."""
        if not (new := [row for row in self._history([commit], "%H %P") if row[0] not in self._held]):
            return
        # Git would walk the whole pile to find what the two have in common, so it is shown only that.
        shared = self._held.intersection(parent for _, *parents in new for parent in parents)
        ours = self.top and self._git.commit(f"{self.top}^{{tree}}", "Pile\n", self._base, *shared)
        self.top = _join(self._git, ours or commit, commit)
        self._held.update(row[0] for row in new)

    def rivals(self, commit: str, paths: Sequence[str]) -> set[str]:
        """The ids of the runs that changed these files in the pile. Empty, if the commit conflicts with the base."""
        try:
            _join(self._git, self._base or commit, commit)
        except Conflict:
            return set()
        rows = self._history(self._held, "%(trailers:key=Stretto-Run,valueonly)", *paths[:100])
        return {run for row in rows for run in row}

    def _history(self, commits: Iterable[str], shown: str, *paths: str) -> list[list[str]]:
        asked = "".join(f"{one}\n" for one in (*commits, *([f"^{self._base}"] if self._base else ())))
        options = ["--stdin", "--no-commit-header", f"--format={shown}", "--", *(f":(literal){one}" for one in paths)]
        return [line.split() for line in self._git("rev-list", *options, input=asked).splitlines()]


def _join(repository: Repository, ours: str, theirs: str) -> str:
    heads = repository("merge-base", "--independent", "--end-of-options", ours, theirs).split()
    if len(heads) == 1:
        return heads[0]
    try:
        return repository.commit(merge_trees(repository, ours, theirs), "Merge earlier work\n", ours, theirs)
    except Conflict:
        # The user went on editing what was uncommitted when theirs began. Ours has the version that counts.
        found = repository("log", "--format=%H %P", f"--grep=^{UNCOMMITTED}$", theirs, f"^{ours}").splitlines()
        if not found:
            raise
        for draft, *parents in map(str.split, found):
            ours = reduce(partial(_join, repository), parents, ours)
            ours = repository.commit(f"{ours}^{{tree}}", "Supersede earlier uncommitted work\n", ours, draft)
        return _join(repository, ours, theirs)


def resolve(root: Path, name: str) -> str | None:
    """The commit that a name stands for, if there is one."""
    with suppress(GitError):
        return git(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
    return None


def check_branch(root: Path, name: str) -> None:
    """Refuses a name that a new branch cannot have."""
    if NO_BRANCH.search(name):
        raise UsageError(f"--branch: '{name}' is not a valid name for a branch.")
    if resolve(root, f"refs/heads/{name}"):
        raise UsageError(f"--branch: '{name}' exists already. To build on it, use --start-from {name}.")
