"""Edit and Write. They work on bytes, so whatever they are not asked to change stays as it is."""

import difflib
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from functools import partial
from heapq import nlargest
from itertools import chain, islice, repeat, takewhile
from operator import add, eq

from stretto import Scope, ToolError, ToolResult
from stretto_files.folder import Folder, workspace
from stretto_files.lines import decode, excerpt, open_text

MAX_BYTES = 10_000_000
MAX_DIFF_LINES = 2000
ENDING = re.compile(rb"\r?\n")
# Never the second half of a CRLF alone.
ANY_ENDING = rb"(?:\r\n|(?<!\r)\n)"


def edit(scope: Scope, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> ToolResult:
    """Replaces exact text in a file. old_string must occur once, unless replace_all."""
    folder = workspace(scope)
    name = folder.locate_writable(file_path)
    old, new = (ENDING.sub(b"\n", _encode(text)) for text in (old_string, new_string))
    if old == new:
        raise ToolError("old_string and new_string are the same, so there is nothing to change.")
    with open_text(folder, name) as stream:
        before = stream.read(MAX_BYTES + 1)
    if len(before) > MAX_BYTES:
        raise ToolError(f"{name} is over the limit of 10 MB for Edit. Change it with a command.")
    if before and not old:
        raise ToolError("old_string is empty. Give the text to replace, or use Write for a whole file.")
    # Most files have one kind of ending, and plain text is found in linear time.
    crlf = before.count(b"\r\n")
    ending = b"\n" if not crlf else b"\r\n" if crlf == before.count(b"\n") else ANY_ENDING
    wanted = re.compile(ending.join(map(re.escape, old.split(b"\n"))))
    if not (first := wanted.search(before)):
        raise ToolError(f"old_string is not in {name}; nothing changed. {_nearest(folder, before, old)}")
    # Overlapping matches count, as they are ambiguous too.
    if before and not replace_all and wanted.search(before, first.start() + 1):
        numbers = map(_line, islice(wanted.finditer(before), 10))
        advice = f"Include more of the text around it, or set replace_all.\n{_quote(folder, before, numbers)}"
        raise ToolError(f"old_string is in {name} more than once; nothing changed. {advice}")
    if not set(new_string) <= set(old_string) | set(map(chr, range(128))) and not _is_utf8(before):
        raise ToolError(f"{name} is not UTF-8, so only ASCII can be added to it. Use escapes, or convert the file.")
    after, count = wanted.subn(partial(_replacement, new.split(b"\n"), ending), before)
    folder.replace(name, after)
    place = f"at line {_line(first)}" if count == 1 else f"in {count} places"
    return ToolResult(f"Edited {name} {place}.", paths=(name,), diff=_diff(name, before, after))


def write(scope: Scope, file_path: str, content: str) -> ToolResult:
    """Creates a file and its folders, or replaces one that you have read."""
    folder = workspace(scope)
    name, before, after = folder.locate_writable(file_path), b"", _encode(content)
    if file_path.endswith("/"):
        raise ToolError(f"{file_path} names a folder. Write a file in it, and the folder is made too.")
    if exists := os.path.lexists(folder.root / name):
        with open_text(folder, name) as stream:
            before = stream.read(MAX_BYTES)
        if name not in scope.conversation.touched:
            raise ToolError(f"{name} exists. Read it before replacing it, or use Edit.")
        if "\ufffd" in content and not _is_utf8(before):
            raise ToolError(f"{name} has bytes that are not UTF-8, shown as \ufffd, which this would lose. Use Edit.")
        # Read shows neither line endings nor a byte order mark, so the model cannot be meaning to drop them.
        if before.count(b"\r\n") * 2 > before.count(b"\n"):
            after = ENDING.sub(b"\r\n", after)
        if before.startswith(BOM_UTF8):
            after = BOM_UTF8 + after.removeprefix(BOM_UTF8)
    folder.replace(name, after)
    return ToolResult(f"{'Replaced' if exists else 'Created'} {name}.", paths=(name,), diff=_diff(name, before, after))


def _encode(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise ToolError("The text holds half of a surrogate pair, which no file can store.") from None


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def _line(match: re.Match[bytes]) -> int:
    return match.string.count(b"\n", 0, match.start()) + 1


def _replacement(lines: list[bytes], ending: bytes, match: re.Match[bytes]) -> bytes:
    """The new lines, with the endings of those that they replace."""
    if len(lines) == 1 or ending != ANY_ENDING:
        return ending.join(lines)
    data = match.string
    # Text within one line has no endings to hand on, so it takes that line's, or else the file's last.
    end = data.find(b"\n", match.end()) + 1 or data.rfind(b"\n") + 1
    endings = ENDING.findall(match[0]) or [b"\r\n" if data.endswith(b"\r\n", 0, end) else b"\n"]
    return lines[0] + b"".join(map(add, chain(endings, repeat(endings[-1])), lines[1:]))


def _nearest(folder: Folder, data: bytes, old: bytes) -> str:
    """The lines most like the text that was not found."""
    if "\ufffd".encode() in old and not _is_utf8(data):
        return "\ufffd stands for bytes that are not UTF-8. Edit the text on either side of them."
    lines, wanted = ([line.strip()[:200] for line in decode(text).split("\n")] for text in (data, old))
    probe = max(wanted, key=len)
    # Comparing is slow, so only the lines that share most pieces with it are compared.
    pieces = [probe[at : at + 3] for at in range(0, len(probe), 3)]
    likely = nlargest(300, dict.fromkeys(lines[:50_000]), key=lambda line: sum(map(line.__contains__, pieces)))
    close = [probe] if probe in lines else difflib.get_close_matches(probe, likely, n=1, cutoff=0.4)
    if not close:
        return "Nothing in it is similar: read it again."
    first = lines.index(close[0]) + 1 - wanted.index(probe)
    numbers = range(max(1, first - 1), min(len(lines), first + min(len(wanted), 40)) + 1)
    advice = "Copy it exactly, with its indentation and without line numbers"
    return f"{advice}. The nearest:\n{_quote(folder, data, numbers)}"


def _quote(folder: Folder, data: bytes, numbers: Iterable[int]) -> str:
    lines = decode(data).split("\n")
    return "\n".join(f"{number}|{excerpt(folder, lines[number - 1], 500)}" for number in dict.fromkeys(numbers))


def _diff(name: str, before: bytes, after: bytes) -> str:
    """Comparing is quadratic at worst, so the lines that both start or end with are set aside first."""
    old, new = (decode(data).split("\n") if data else [] for data in (before, after))
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    head, tail = max(0, head - 3), max(0, tail - 3)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    rows = difflib.unified_diff(old[:MAX_DIFF_LINES], new[:MAX_DIFF_LINES], f"a/{name}", f"b/{name}", lineterm="")
    text = "\n".join(
        re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + head), row) if row.startswith("@@") else row
        for row in rows
    )
    return text + "\n[The rest of the change is not shown.]" * (max(len(old), len(new)) > MAX_DIFF_LINES)


def _shared(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(eq, old, new)))
