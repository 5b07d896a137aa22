"""Tools that read, search and edit the workspace's files."""

from typing import TYPE_CHECKING

from stretto import lazy_names

if TYPE_CHECKING:
    from stretto_files.changes import fingerprint
    from stretto_files.operations import FileOps

__all__ = ["FileOps", "fingerprint"]
__getattr__ = lazy_names(__name__, __all__, "changes", "operations")
