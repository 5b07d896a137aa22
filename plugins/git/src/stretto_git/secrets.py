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


def lack_filter(git: Repository, folder: Path, paths: list[str]) -> set[str]:
    """Those that this folder's attributes give a filter that is switched off, or that encrypts and is not set up."""
    said = fields(git.using(git.index, folder)("check-attr", "-z", "--stdin", "filter", input="\0".join(paths)))
    filters = dict(zip(said[::3], said[2::3], strict=True))
    lacking = {
        name
        for name in set(filters.values())
        if f"filter.{name}.required" in git.config
        or ("crypt" in name and not git("config", "--default=", "--get", f"filter.{name}.clean").strip())
    }
    return {path for path, name in filters.items() if name in lacking and os.path.isfile(git.folder / path)}
