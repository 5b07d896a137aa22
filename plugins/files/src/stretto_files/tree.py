"""Lists the files that `.gitignore` leaves in.

Git is not asked: it would obey configuration that an agent can write, and a folder need not be a repository.
"""

import os
import re
from collections.abc import Container, Iterator
from functools import lru_cache
from pathlib import Path

from stretto_files.globs import translate, translate_name

MAX_RULE_BYTES = 1 << 20


class Rules:
    """One ignore file."""

    def __init__(self, text: str) -> None:
        self._rules: list[tuple[str, bool, bool]] = []
        names = set()
        for written in text.splitlines():
            line = re.sub(r"(?<![\\ ]) +$", "", written)
            if (pattern := line.removeprefix("!").removesuffix("/")) and not line.startswith("#"):
                self._rules.append((translate(pattern), line.endswith("/"), not line.startswith("!")))
                names.add(pattern.rpartition("/")[2])
        # Few names fit any rule, and one expression finds that out far sooner than trying each rule.
        endings = {name for name in names if name.startswith("*") and "*" not in name[1:]}
        ending = "|".join(["(?!)", *(translate_name(name[1:]) for name in endings)])
        self.concerns = re.compile("|".join([f"[^/]*(?:{ending})", *map(translate_name, names - endings)])).fullmatch
        self._deciders: dict[bool, re.Pattern[str]] = {}

    def ignores(self, path: str, is_folder: bool) -> bool | None:
        """The verdict of the last rule that matches, if any does."""
        if is_folder not in self._deciders:
            rules = (f"({rule})" if is_folder or not only else "((?!))" for rule, only, _ in reversed(self._rules))
            self._deciders[is_folder] = re.compile("|".join(rules))
        match = self._deciders[is_folder].fullmatch(path)
        return self._rules[-match.lastindex][2] if match and match.lastindex else None


Layers = tuple[tuple[str, Rules], ...]
"""Each ignore file with its folder, the nearest first."""
_parse = lru_cache(maxsize=512)(Rules)


def walk(root: Path, start: Path, skipped: Container[str] = (), links: bool = True) -> Iterator[str]:
    """The files and links below `start`, relative to `root`: a folder's own in order, then its subfolders'.

    `skipped` holds names and absolute paths. Whoever starts in an ignored folder wants to see all of it.
    """
    layers, folder, ignoring = _layer(root / ".git/info/exclude", ""), "", True
    for name in start.relative_to(root).parts:
        layers = _layer(root / folder / ".gitignore", folder) + layers
        ignoring = ignoring and not _ignored(layers, folder, name, True)
        folder += f"{name}/"
    pending = [(folder, layers if ignoring else ())]
    while pending:
        folder, layers = pending.pop()
        try:
            with os.scandir(os.path.join(root, folder)) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            continue
        if ignoring and ".gitignore" in entries:
            layers = _layer(Path(entries[".gitignore"]), folder) + layers
        inner = []
        for name in sorted(entries):
            entry = entries[name]
            is_folder = entry.is_dir(follow_symlinks=False)
            if name == ".git" or name in skipped or entry.path in skipped or _ignored(layers, folder, name, is_folder):
                continue
            if is_folder:
                inner.append((f"{folder}{name}/", layers))
            elif entry.is_file(follow_symlinks=False) or (links and entry.is_symlink()):
                yield folder + name
        pending += reversed(inner)


def _layer(file: Path, folder: str) -> Layers:
    if os.path.islink(file) or not os.path.isfile(file) or not os.access(file, os.R_OK):
        return ()
    with file.open(encoding="utf-8-sig", errors="surrogateescape") as stream:
        return ((folder, _parse(stream.read(MAX_RULE_BYTES))),)


def _ignored(layers: Layers, folder: str, name: str, is_folder: bool) -> bool:
    for base, rules in layers:
        if rules.concerns(name) and (verdict := rules.ignores(folder[len(base) :] + name, is_folder)) is not None:
            return verdict
    return False
