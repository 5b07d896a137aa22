"""Tools that read, search and edit the workspace's files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stretto_files.changes import fingerprint
    from stretto_files.operations import FileOps

__all__ = ["FileOps", "fingerprint"]


def __getattr__(name: str) -> Any:
    # This module is imported at every start, and these are needed only in a run.
    if module := {"FileOps": "operations", "fingerprint": "changes"}.get(name):
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(name)
