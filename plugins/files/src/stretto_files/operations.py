"""The seven file operations: a window on one open file, and three searches."""

import os
import re
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import ParamSpec

from stretto import RESULT_LIMIT, ToolError
from stretto_files.folder import Folder
from stretto_files.lines import count, numbered, open_text, pick
from stretto_files.search import Search

P = ParamSpec("P")
WINDOW = 100
MAX_FILES = 100
ERROR = "ERROR: "
Window = tuple[str, int, int]
"""A file's name, with the first and last lines that were shown."""


def _reporting(method: Callable[P, str]) -> Callable[P, str]:
    @wraps(method)
    def report(*arguments: P.args, **named: P.kwargs) -> str:
        try:
            return method(*arguments, **named)
        except (ToolError, OSError) as error:
            return f"{ERROR}{error}"

    return report


class FileOps:
    """Looks at the files under `root`. Each method returns the text that its tool gives a model, errors included."""

    def __init__(self, root: str | Path | Folder = ".") -> None:
        self._folder = root if isinstance(root, Folder) else Folder(root)
        self.window: Window | None = None

    @_reporting
    def open_file(self, path: str, line_number: int | None = 1, context_lines: int | None = WINDOW) -> str:
        """Opens a file and shows up to 100 lines around a line."""
        line, size = 1 if line_number is None else line_number, WINDOW if context_lines is None else context_lines
        if size < 1:
            raise ToolError("context_lines must be at least 1.")
        name, size = self._folder.locate(os.fspath(path)), min(size, WINDOW)
        total = self._length(name)
        if not 1 <= line <= max(total, 1):
            raise ToolError(f"Line number must be between 1 and {max(total, 1)}.")
        first = max(1, min(line - size // 2, total - size + 1))
        return self._show(name, first, first + size - 1, total, line)

    @_reporting
    def goto_line(self, line_number: int | None) -> str:
        """Shows the lines around a line of the open file."""
        return self.open_file(f"./{self._open()[0]}", line_number)

    @_reporting
    def scroll_down(self) -> str:
        """Shows the next 100 lines of the open file."""
        name, first, last = self._open()
        total = self._length(name)
        first = last + 1 if last < total else first if first <= total else max(1, total - WINDOW + 1)
        return self._show(name, first, first + WINDOW - 1, total, first)

    @_reporting
    def scroll_up(self) -> str:
        """Shows the previous 100 lines of the open file."""
        name, first, last = self._open()
        total = self._length(name)
        last = min(first - 1 or last or WINDOW, total)
        return self._show(name, max(1, last - WINDOW + 1), last, total, last)

    @_reporting
    def search_dir(self, search_term: str, dir_path: str | None = "./") -> str:
        """Finds literal text in the files under a folder."""
        search, place = self._search(search_term), os.fspath(dir_path or "./")
        start = self._start(place)
        found = (
            (name, f"{_shown(name, start, place)} (Line {number}): {line.strip()}")
            for name, stream in search.files(self._folder.files(start, links=False))
            for number, line in search.hits(stream)
        )
        return _report(found, search_term, place)

    @_reporting
    def search_file(self, search_term: str, file_path: str | None = None) -> str:
        """Finds literal text in a file, by default the open one."""
        place = os.fspath(file_path or self._folder.root / self._open()[0])
        with open_text(self._folder, self._folder.locate(place)) as stream:
            hits = self._search(search_term).hits(stream)
            return _report(((place, f"Line {number}: {line.strip()}") for number, line in hits), search_term, place)

    @_reporting
    def find_file(self, file_name: str, dir_path: str | None = "./") -> str:
        """Finds the files under a folder whose names contain some text."""
        place = os.fspath(dir_path or "./")
        start = self._start(place)
        paths = (_shown(name, start, place) for name in self._folder.files(start))
        found = (path for path in paths if file_name in (path if "/" in file_name else path.rpartition("/")[2]))
        return _report(((path, path) for path in found), file_name, place)

    def _open(self) -> Window:
        if self.window is None:
            raise ToolError("No file is open. Use open_file first.")
        return self.window

    def _length(self, name: str) -> int:
        with open_text(self._folder, name) as stream:
            return count(stream)

    def _show(self, name: str, first: int, last: int, total: int, focus: int) -> str:
        """Long lines make the window smaller, around the line in focus."""
        with open_text(self._folder, name) as stream:
            rows = list(numbered(self._folder, pick(stream, range(first, last + 1))))
        while sum(map(len, rows)) + len(rows) > RESULT_LIMIT:
            if focus - first > first + len(rows) - 1 - focus:
                rows, first = rows[1:], first + 1
            else:
                rows.pop()
        self.window = (name, first, last := first + len(rows) - 1)
        above = f"({first - 1} more lines above)" if first > 1 else "(this is the beginning of the file)"
        below = f"({total - last} more lines below)" if last < total else "(this is the end of the file)"
        return "\n".join([f"[File: {self._folder.root / name} ({total} lines total)]", above, *rows, below])

    def _start(self, place: str) -> str:
        if not (self._folder.root / (start := self._folder.locate(place))).is_dir():
            raise ToolError(f"{place} is not a folder.")
        return start

    def _search(self, term: str) -> Search:
        if not term:
            raise ToolError("search_term is empty.")
        return Search(self._folder, re.escape(term))


def _shown(name: str, start: str, place: str) -> str:
    """A file's path as the caller would write it."""
    return f"{place.removesuffix('/')}/{name.removeprefix(f'{start}/')}"


def _report(found: Iterable[tuple[str, str]], term: str, place: str) -> str:
    """Takes each match's file and row. Those that do not fit are only counted."""
    subject, files, rows, total, room = f'for "{term}" in {place}', set(), [], 0, RESULT_LIMIT
    for file, row in found:
        files.add(file)
        if len(files) > MAX_FILES:
            return f"[More than {MAX_FILES} files matched {subject}. Please narrow your search.]"
        total, room = total + 1, room - len(row) - 1
        if room >= 0:
            rows.append(row)
    if not total:
        return f"[No matches found {subject}]"
    note = [f"({total - len(rows)} more matches left out; narrow your search)"] if total > len(rows) else []
    return "\n".join([f"[Found {total} matches {subject}]", *rows, *note, f"[End of matches {subject}]"])
