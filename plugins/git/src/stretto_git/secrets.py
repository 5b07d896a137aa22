"""Which files must not be committed as they are."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from stretto_git.repository import Repository, fields

NAMES = re.compile(r"\.(env.*|netrc|pypirc|git-credentials)|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(env|p12|pfx|jks|ppk)")
SAMPLE = re.compile(r"(?<![a-z])(example|sample|template|dist)(\.env)?$")
KEY = rb"-----BEGIN [A-Z ]*PRIVATE KEY"
# A key counts inside the kinds of file that hold one. Source code that mentions one is somebody's work.
HOLDERS = (".pem", ".key", ".json", ".npmrc")
HELD = re.compile(KEY + rb"|:_(authToken|auth|password) *= *[^$\s]")
# In a filter's name or command, but not in the folders on the way to its program.
CIPHERS = re.compile(r"(crypt|sops|vault|secret|gpg|openssl|strongbox|\br?age\b)(?!\S*/)", re.IGNORECASE)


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


def filters_of(git: Repository, paths: list[str]) -> dict[str, str]:
    said = fields(git("check-attr", "-z", "--stdin", "filter", input="\0".join(paths)))
    return dict(zip(said[::3], said[2::3], strict=True))


def may_encrypt(name: str, commands: Mapping[str, str]) -> bool:
    """Encryption must be undone on checkout, where a filter that only strips, like nbstripout, does nothing."""
    undoes = commands.get("process") or commands.get("smudge", "") not in ("", "cat")
    return bool(undoes or CIPHERS.search(f"{name} {commands.get('clean', '')}"))


def lack_filter(git: Repository, folder: Path, paths: list[str]) -> set[str]:
    """Those that this folder's attributes give a filter that may encrypt, and that is switched off or not set up."""
    filters = filters_of(git.using(git.index, folder), paths)
    lacking = {
        name
        for name in set(filters.values())
        if may_encrypt(name, git.filters.get(name, {}))
        and (name in git.filters or not git("config", "--default=", "--get", f"filter.{name}.clean").strip())
    }
    return {path for path, name in filters.items() if name in lacking and os.path.isfile(git.folder / path)}
