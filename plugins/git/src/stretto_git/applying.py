"""Merges a run's own change into the user's files."""

import os
from contextlib import ExitStack
from pathlib import Path

from stretto import StrettoError, some
from stretto_git.commits import Conflict, merge_trees
from stretto_git.diffs import Change
from stretto_git.repository import GitError, Repository, fields
from stretto_git.secrets import filters_of, may_encrypt
from stretto_git.snapshots import borrow


def apply_changes(changes: list[Change], excluded: list[str]) -> list[str]:
    """Gives the paths that it changed. Nothing is written until every repository's merge is known to work."""
    with ExitStack() as exits:
        merges = []
        for change in changes:
            files = exits.enter_context(borrow(change.git, excluded))
            files.snapshot()
            # Git will not replace a file that was saved again since it last looked, even with the same text.
            files.git("update-index", "-q", "--ignore-submodules", "--refresh")
            # From here on the run's own files are in play, and one of them may be a filter's script.
            files.git.configure()
            now = _unstripped(files.git, [path.removeprefix(change.prefix) for path in change.paths()])
            # Git would leave out, without a word, what the run changed outside a sparse checkout's folders.
            files.git.config["core.sparseCheckout"] = "false"
            # The run's change includes nothing from before its start, so that is where both sides must branch from.
            ours = files.git.commit(now, "The user's files\n", change.old)
            try:
                merged = Change(files.git, now, merge_trees(files.git, ours, change.new), change.prefix)
            except Conflict as conflict:
                paths = some([change.prefix + path for path in conflict.paths])
                raise StrettoError(f"Nothing was changed: your files and the run conflict in {paths}.") from None
            _check_room(merged)
            try:
                files.git("read-tree", "-m", "-u", "--dry-run", now, merged.new)
            except GitError as error:
                raise StrettoError(f"Nothing was changed: a file has edits that git does not follow. {error}") from None
            merges.append(merged)
        for merged in merges:
            merged.git("read-tree", "-m", "-u", merged.old, merged.new)
        return [path for merged in merges for path in merged.paths()]


def _unstripped(git: Repository, paths: list[str]) -> str:
    """The index's tree, keeping what a filter strips from these files, such as a notebook's outputs."""
    stripping = {name for name, commands in git.filters.items() if not may_encrypt(name, commands)}
    stripped = [path for path, name in filters_of(git, paths).items() if name in stripping]
    if held := set(stripped).intersection(fields(git("ls-files", "-z")) if stripped else ()):
        # Git reads a file again only if it has no entry for it.
        for options in (["--force-remove"], ["--add", "--remove"]):
            git("update-index", *options, "-z", "--stdin", input="\0".join([*held, ""]))
    return git("write-tree").strip()


def _check_room(merged: Change) -> None:
    """Git would overwrite an ignored file without a word, and would stop half-way at a folder it cannot write to."""

    def named(kinds: str) -> set[Path]:
        return {merged.git.folder / path.removeprefix(merged.prefix) for path in merged.paths(f"--diff-filter={kinds}")}

    def holds_other_files(path: Path) -> bool:
        if path.is_dir() and not path.is_symlink():
            return any(map(holds_other_files, path.iterdir()))
        return os.path.lexists(path) and path not in removed

    removed, added = named("D"), named("A")
    for path in sorted(added | removed | named("MT")):
        parent = next(parent for parent in path.parents if os.path.lexists(parent))
        if parent in removed:
            continue
        linked = parent.resolve() != parent or not parent.is_dir()
        if path in added and (linked or holds_other_files(path)):
            raise StrettoError(f"Nothing was changed: {parent if linked else path} is in the way, and is not in git.")
        if not os.access(parent, os.W_OK):
            raise StrettoError(f"Nothing was changed: you cannot write to {parent}.")
