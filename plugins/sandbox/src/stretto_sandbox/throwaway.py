"""A copy of the workspace, for commands whose changes must not last, where no overlay can be mounted."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from stretto_sandbox.credentials import DEPENDENCIES
from stretto_sandbox.policy import Access, Rules

# Git takes a link for a change, so this is above the size of nearly every file that it tracks.
LARGEST_COPIED = 20_000_000


def copy(source: Path, target: Path, rules: Rules) -> None:
    """Dependencies and large files become links to the originals, which are read-only. Secrets are left out."""
    hidden = {str(path) for path, granted in rules.items() if granted < Access.READ}
    folders = [(str(source), str(target), False)]
    while folders:
        old, new, only_links = folders.pop()
        # What Stretto cannot read, a command could not either.
        with suppress(PermissionError):
            for entry in [entry for entry in os.scandir(old) if entry.path not in hidden]:
                path = os.path.join(new, entry.name)
                if only_links or entry.name == ".git" or _is_large(entry):
                    os.symlink(entry.path, path)
                elif entry.is_dir(follow_symlinks=False):
                    os.mkdir(path)
                    if entry.name != "__pycache__":
                        folders.append((entry.path, path, entry.name in DEPENDENCIES))
                elif entry.is_symlink() or (entry.is_file() and os.access(entry, os.R_OK)):
                    shutil.copy2(entry, path, follow_symlinks=False)


def _is_large(entry: os.DirEntry[str]) -> bool:
    return entry.is_file(follow_symlinks=False) and entry.stat().st_size > LARGEST_COPIED
