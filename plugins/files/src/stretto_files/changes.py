"""Tells whether a folder's files have changed."""

import hashlib
import os
import stat
from contextlib import suppress
from pathlib import Path

from stretto_files.tree import walk

CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".coverage"}
# A file system's clock is coarser than the one that gave `since`.
CLOCK_SLACK = 2


def fingerprint(root: Path, since: float) -> str:
    """A digest of the names, modes and contents of the files that are not ignored.

    Only those touched after the timestamp `since` are read, so writing the same bytes again changes nothing.
    """
    digest = hashlib.sha256()
    for name in walk(root, root, CACHES):
        with suppress(OSError):
            digest.update(os.fsencode(f"{name}\0{_state(f'{root}/{name}', since)}\0"))
    return digest.hexdigest()


def _state(path: str, since: float) -> str:
    status = os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(path)
    # A program can put back a file's modification time, but not its change time.
    if status.st_ctime < since - CLOCK_SLACK or not os.access(path, os.R_OK):
        return f"{status.st_mode} {status.st_size} {status.st_mtime_ns}"
    with open(path, "rb", buffering=0) as stream:
        return f"{status.st_mode} {hashlib.file_digest(stream, 'sha256').hexdigest()}"
