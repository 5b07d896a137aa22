"""Worktrees, branches and diffs. These names are for plugins that start runs or combine their results."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stretto_git.settings import GitSettings

if TYPE_CHECKING:
    from stretto_git.commits import Conflict, capture, merge
    from stretto_git.repository import GitError, git

__all__ = ["Conflict", "GitError", "GitSettings", "capture", "git", "merge"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{'repository' if name in ('GitError', 'git') else 'commits'}"), name)
