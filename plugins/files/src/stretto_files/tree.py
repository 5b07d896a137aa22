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
    """One ignore file, as one expression, over the `outer` ones. A folder's path has a slash at the end."""

    def __init__(self, text: str, folder: str, outer: "Rules | None") -> None:
        self._base, self._outer = len(folder), outer
        lines = (re.sub(r"(?<![\\ ]) +$", "", line) for line in reversed(text.splitlines()) if not line.startswith("#"))
        rules = [(pattern, line) for line in lines if (pattern := line.removeprefix("!").removesuffix("/"))]
        self._ignoring = [not line.startswith("!") for _, line in rules]
        # A rule's group comes last, as entering one takes time for every group before it.
        choices = (rf"{translate(pattern)}(?<!/){'/' if line.endswith('/') else '/?'}\Z()" for pattern, line in rules)
        self._source = "|".join(choices)
        # Few names fit any rule, and one expression for names finds that out far sooner than one for paths.
        names = {pattern.rpartition("/")[2] for pattern, _ in rules}
        endings = {name for name in names if name.startswith("*") and "*" not in name[1:]}
        ending = "|".join(["(?!)", *(translate_name(name[1:]) for name in endings)])
        self._concerns = re.compile("|".join([f"[^/]*(?:{ending})", *map(translate_name, names - endings)])).fullmatch

    def ignores(self, folder: str, name: str, is_folder: bool) -> bool:
        """The last rule that matches decides."""
        match = self._concerns(name) and re.fullmatch(self._source, folder[self._base :] + name + "/" * is_folder)
        if match and match.lastindex:
            return self._ignoring[match.lastindex - 1]
        return self._outer is not None and self._outer.ignores(folder, name, is_folder)


def walk(root: Path, start: Path, skipped: Container[str] = (), links: bool = True) -> Iterator[str]:
    """The files and links below `start`, relative to `root`: a folder's own in order, then its subfolders'.

    `skipped` holds names and absolute paths. Whoever starts in an ignored folder wants to see all of it.
    """
    rules, folder, ignoring = _read(root / ".git/info/exclude", "", None), "", True
    for name in start.relative_to(root).parts:
        rules = _read(root / folder / ".gitignore", folder, rules)
        ignoring = ignoring and not (rules and rules.ignores(folder, name, True))
        folder += f"{name}/"
    pending = [(folder, rules if ignoring else None)]
    while pending:
        folder, rules = pending.pop()
        try:
            with os.scandir(os.path.join(root, folder)) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            continue
        if ignoring and ".gitignore" in entries:
            rules = _read(Path(entries[".gitignore"]), folder, rules)
        inner = []
        for name, entry in sorted(entries.items()):
            is_folder = entry.is_dir(follow_symlinks=False)
            hidden = name == ".git" or name in skipped or entry.path in skipped
            if hidden or (rules and rules.ignores(folder, name, is_folder)):
                continue
            if is_folder:
                inner.append((f"{folder}{name}/", rules))
            elif entry.is_file(follow_symlinks=False) or (links and entry.is_symlink()):
                yield folder + name
        pending += reversed(inner)


def _read(file: Path, folder: str, outer: Rules | None) -> Rules | None:
    if os.path.islink(file) or not os.path.isfile(file) or not os.access(file, os.R_OK):
        return outer
    with file.open(encoding="utf-8-sig", errors="surrogateescape") as stream:
        return Rules(stream.read(MAX_RULE_BYTES), folder, outer)
