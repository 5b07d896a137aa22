"""Which files must not be committed as they are."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from stretto import holds_secret
from stretto_git.repository import Repository, fields

KEY = re.compile(rb"\s*-----BEGIN [A-Z ]*PRIVATE KEY")
# In a filter's name or command, but not in the folders on the way to its program.
CIPHERS = re.compile(r"(crypt|sops|vault|secret|gpg|openssl|strongbox|\br?age\b)(?!\S*/)", re.IGNORECASE)


def looks_secret(file: Path) -> bool:
    """So does one that cannot be read, and a bare key under any name."""
    if holds_secret(file):
        return True
    try:
        if file.is_symlink() or not file.is_file():
            return False
        with file.open("rb") as stream:
            return KEY.match(stream.read(16_384)) is not None
    except OSError:
        return True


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
