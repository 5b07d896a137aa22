"""Lists the files that `.gitignore` leaves in.

Git is not asked: it would obey configuration that an agent can write, and a folder need not be a repository.
"""

import os
import re
from collections.abc import Container, Iterator
from pathlib import Path

from stretto_files.globs import translate, translate_name

MAX_RULE_BYTES = 1 << 20


class Rules:
    """One ignore file, as one expression. It takes a folder's path with a slash at the end."""

    def __init__(self, text: str) -> None:
        lines = (re.sub(r"(?<![\\ ]) +$", "", line) for line in reversed(text.splitlines()) if not line.startswith("#"))
        rules = [(pattern, line) for line in lines if (pattern := line.removeprefix("!").removesuffix("/"))]
        self._ignoring = [not line.startswith("!") for _, line in rules]
        choices = (f"({translate(pattern)}(?<!/){'/' if line.endswith('/') else '/?'})" for pattern, line in rules)
        self._source = "|".join(choices)
        # Few names fit any rule, and one expression for names finds that out far sooner than one for paths.
        names = {pattern.rpartition("/")[2] for pattern, _ in rules}
        endings = {name for name in names if name.startswith("*") and "*" not in name[1:]}
        ending = "|".join(["(?!)", *(translate_name(name[1:]) for name in endings)])
        self._concerns = re.compile("|".join([f"[^/]*(?:{ending})", *map(translate_name, names - endings)])).fullmatch

    def ignores(self, folder: str, name: str, is_folder: bool) -> bool | None:
        """The verdict of the last rule that matches, if any does."""
        match = self._concerns(name) and re.fullmatch(self._source, folder + name + "/" * is_folder)
        return self._ignoring[match.lastindex - 1] if match and match.lastindex else None


Layers = tuple[tuple[str, Rules], ...]
"""Each ignore file with its folder, the nearest first."""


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
        return ((folder, Rules(stream.read(MAX_RULE_BYTES))),)


def _ignored(layers: Layers, folder: str, name: str, is_folder: bool) -> bool:
    for base, rules in layers:
        if (verdict := rules.ignores(folder[len(base) :], name, is_folder)) is not None:
            return verdict
    return False
