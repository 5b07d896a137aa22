"""What removing a worktree would lose."""

import fnmatch
import os
import re
from collections.abc import Iterator
from pathlib import Path

from stretto_git.repository import fields
from stretto_git.snapshots import BY_PRODUCTS
from stretto_git.worktree import MARK, Made, Worktree

CACHES = (".*_cache", ".cache", ".hypothesis", ".tox", ".nox", "git_diff.diff", "git_change.diff")
REBUILT = ("_version.py", "*.so", "*.dylib")
EXPENDABLE = re.compile("|".join(map(fnmatch.translate, (*BY_PRODUCTS, *CACHES, *REBUILT))))


def unsaved(worktree: Worktree, made: Made) -> list[str]:
    """The files that no commit holds, ignored ones included, and the commits that no branch does."""
    if not worktree.parts:
        return ["the files"]
    tracked, found, git = {".git"}, [], worktree.git
    for prefix, files, _ in worktree.present():
        held, edited = (fields(files.git.configure()("ls-files", option)) for option in ("-z", "-zm"))
        tracked.update(prefix + path for path in held)
        found += [prefix + path for path in edited if os.path.lexists(files.folder / path)]
    # A tracked folder is a submodule, which the user may have removed since its files were copied.
    copied, made_at = tracked.union(made.brought), (worktree.admin / MARK).stat().st_mtime_ns
    # Git is not asked for the rest, as it lists nothing in a `.git` folder or in an empty submodule's.
    for path in sorted({*_lasting(worktree.folder)} - tracked):
        is_copy = not copied.isdisjoint(map(str, [path, *Path(path).parents]))
        if not is_copy or (worktree.folder / path).lstat().st_ctime_ns > made_at:
            found.append(path)
    found += fields(git("diff-index", "-z", "--cached", "--name-only", "HEAD"))
    tip, head = git.resolve(worktree.ref, "HEAD")
    # The search reads every branch, and each run leaves one.
    if tip not in (None, head) and git("rev-list", "-1", "HEAD", "--not", "--branches"):
        found.append("the commits at HEAD")
    return found


def _lasting(folder: Path, prefix: str = "") -> Iterator[str]:
    """The files below a folder, without caches, by-products and virtual environments."""
    for entry in list(os.scandir(folder / prefix)):
        if EXPENDABLE.match(entry.name):
            continue
        if not entry.is_dir(follow_symlinks=False) or not os.access(entry, os.R_OK | os.X_OK):
            yield prefix + entry.name
        elif not os.path.exists(f"{entry.path}/pyvenv.cfg"):
            yield from _lasting(folder, f"{prefix}{entry.name}/")
