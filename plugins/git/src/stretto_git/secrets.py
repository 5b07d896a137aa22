"""Which files must not be committed as they are."""

import os
import re
from pathlib import Path

from stretto_git.repository import Repository, fields

NAMES = re.compile(r"\.(env.*|netrc|pypirc|git-credentials)|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(env|p12|pfx|jks|ppk)")
SAMPLE = re.compile(r"(?<![a-z])(example|sample|template|dist)(\.env)?$")
KEY = rb"-----BEGIN [A-Z ]*PRIVATE KEY"
# A key counts inside the kinds of file that hold one. Source code that mentions one is somebody's work.
HOLDERS = (".pem", ".key", ".json", ".npmrc")
HELD = re.compile(KEY + rb"|:_(authToken|auth|password) *= *[^$\s]")


def looks_secret(file: Path) -> bool:
    """So does one that cannot be read."""
    name = file.name.lower()
    if NAMES.fullmatch(name) and not SAMPLE.search(name):
        return True
    try:
        if file.is_symlink() or not file.is_file():
            return False
        with file.open("rb") as stream:
            start = stream.read(16_384)
    except OSError:
        return True
    return bool(HELD.search(start) if name.endswith(HOLDERS) else re.match(KEY, start.lstrip()))


def need_filter(worktree: Repository, checkout: Path, paths: list[str]) -> set[str]:
    """Those for a filter that is switched off, or that encrypts and is not set up in this clone."""
    found = set()
    # The user's attributes count too, because an agent can rewrite the worktree's.
    for folder in (worktree.folder, checkout) if paths else ():
        said = fields(
            worktree.using(worktree.index, folder)("check-attr", "-z", "--stdin", "filter", input="\0".join(paths))
        )
        for path, name in zip(said[::3], said[2::3], strict=True):
            if "crypt" in name or f"filter.{name}.required" in worktree.config:
                found.add(path)
    return {path for path in found if os.path.isfile(worktree.folder / path)}
