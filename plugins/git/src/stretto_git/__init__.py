"""Worktrees, branches and diffs. These names are for plugins that start runs or combine their results."""

from typing import TYPE_CHECKING

from stretto import lazy_names

if TYPE_CHECKING:
    from stretto_git.commits import Conflict, Pile, capture, check_branch, merger, resolve
    from stretto_git.repository import GitError, git

__all__ = ["Conflict", "GitError", "Pile", "capture", "check_branch", "git", "merger", "resolve"]
__getattr__ = lazy_names(__name__, __all__, "repository", "commits")
