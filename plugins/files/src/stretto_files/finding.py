"""Glob and Grep."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO

from stretto import RESULT_LIMIT, Scope, ToolError
from stretto_files.folder import Folder, workspace
from stretto_files.globs import translate
from stretto_files.lines import excerpt, fit, open_text, pick
from stretto_files.search import WIDTH, Search

NO_FILES = "No files match. Ignored folders are searched only when given as the path."
MAX_CONTEXT = 100


def glob(scope: Scope, pattern: str, path: str = ".") -> str:
    """Lists files that match a pattern such as src/**/*.{ts,js}. One without a slash matches at any depth."""
    names = list(_matching(workspace(scope), pattern, path, links=True))
    rows, more = fit(names)
    if more:
        rows.append(f"[{len(names) - len(rows):,} more files left out. Narrow the pattern or the path.]")
    return "\n".join(rows) or NO_FILES


def grep(
    scope: Scope, pattern: str, path: str = ".", glob: str = "", ignore_case: bool = False, context: int = 0
) -> str:
    """Shows lines that match a regular expression, with `context` lines around. Skips files that git ignores."""
    folder = workspace(scope)
    if not 0 <= context <= MAX_CONTEXT:
        raise ToolError(f"context must be between 0 and {MAX_CONTEXT}.")
    search, start = Search(folder, pattern, ignore_case), folder.locate(path)
    if (folder.root / start).is_dir():
        names = _matching(folder, glob or "*", path, links=False)
        if (first := next(names, None)) is None:
            return NO_FILES
        files = search.files(chain([first], names))
        rows, more = fit(row for name, stream in files for row in _rows(folder, search, name, stream, context))
    else:
        # A file that was asked for by name is never skipped in silence.
        with open_text(folder, start) as stream:
            rows, more = fit(_rows(folder, search, start, stream, context))
    if more:
        rows.append("[Later matches left out. Narrow the pattern, the path or the glob.]")
    return "\n".join(rows).removeprefix("--\n") or "No matches."


def _matching(folder: Folder, pattern: str, path: str, links: bool) -> Iterator[str]:
    """The files under a path that fit a pattern or, if it starts with `!`, that do not."""
    import bracex

    start, wanted = folder.locate(path), pattern.removeprefix("!")
    base = "" if start == "." else f"{start}/"
    if wanted.startswith(("/", "~/")) or ".." in wanted.split("/"):
        wanted, base = "/" + folder.locate(wanted if wanted[0] in "/~" else base + wanted), ""
    elif wanted.startswith(base):
        # Models also write a pattern from the root, whatever path they give.
        base = ""
    # To a shell, and to bracex, braces around one choice are text.
    wanted = re.sub(r"(?<=\*\.)\{(\w+)\}", r"\1", wanted)
    try:
        choices = bracex.expand(wanted, keep_escapes=True, limit=200)
    except bracex.ExpansionLimitException:
        raise ToolError("The pattern's braces have too many combinations. Use fewer.") from None
    # A comma may be part of a name, or make a list.
    choices += [part.strip() for choice in choices if "," in choice for part in choice.split(",")]
    choices = [re.sub(r"^\./", "/", choice) + "**" * choice.endswith("/") for choice in choices]
    # Web frameworks have folders with names such as [id].
    choices += [choice.replace("[", r"\[") for choice in choices if "[" in choice]
    fits = re.compile("|".join(map(translate, choices))).fullmatch
    return (
        name for name in folder.files(start, links) if bool(fits(name.removeprefix(base))) != pattern.startswith("!")
    )


def _rows(folder: Folder, search: Search, name: str, stream: BinaryIO, context: int) -> Iterator[str]:
    # No result has room for more hits than this.
    hits = islice(search.hits(stream), RESULT_LIMIT // 4)
    rows = {number: f"{name}:{number}:{line}" for number, line in hits}
    if not (rows and context):
        yield from rows.values()
        return
    near = {other for number in rows for other in range(max(1, number - context), number + context + 1)}
    for number, line in pick(stream, sorted(near)):
        if number - 1 not in near:
            yield "--"
        yield rows.get(number) or f"{name}-{number}-{excerpt(folder, line, WIDTH)}"
