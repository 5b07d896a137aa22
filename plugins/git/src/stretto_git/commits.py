"""Makes and merges commits without touching a checkout, an index or a branch."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from stretto import Project, StrettoError
from stretto_git.processes import Check
from stretto_git.repository import GitError, Repository, fields
from stretto_git.snapshots import borrow, own_folders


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
        return files.git.configure().commit(tree, "Uncommitted work\n", head), head, files.left_out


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


def merge(root: Path, commits: Iterable[str]) -> str:
    """One commit that holds all of these. Raises `Conflict`."""
    repository = Repository.find(root).configure()
    merged, *others = repository("merge-base", "--independent", "--end-of-options", *commits).split()
    for other in others:
        merged = repository.commit(merge_trees(repository, merged, other), "Merge earlier work\n", merged, other)
    return merged
