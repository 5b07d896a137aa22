"""A text file's lines, read a block at a time so that its size does not matter."""

import os
from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

from stretto import RESULT_LIMIT, ToolError
from stretto_files.folder import Folder

BLOCK = 1 << 18
LONGEST_LINE = 1 << 22


def open_text(folder: Folder, name: str) -> BinaryIO:
    stream = folder.open(name)
    if b"\0" not in os.pread(stream.fileno(), 8000, 0):
        return stream
    with stream:
        size = os.fstat(stream.fileno()).st_size
    raise ToolError(f"{name} is a binary (or UTF-16) file of {size:,} bytes, not text that these tools can handle.")


def blocks(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines, each with the number of its first. Only a line over `LONGEST_LINE` is split."""
    stream.seek(0)
    number, block = 1, stream.read(BLOCK).removeprefix(BOM_UTF8)
    while block:
        block += b"" if block.endswith(b"\n") else stream.readline(LONGEST_LINE)
        yield number, block
        following = stream.read(BLOCK)
        number, block = number + (block.count(b"\n") if following else 0), following


def decode(block: bytes) -> str:
    """With LF between the lines, and nothing after the last."""
    text = block.decode(errors="replace")
    return (text.replace("\r\n", "\n") if "\r" in text else text).removesuffix("\n")


def count(stream: BinaryIO) -> int:
    number, block = 0, b""
    for last in blocks(stream):
        number, block = last
    return number + block.count(b"\n", 0, -1)


def pick(stream: BinaryIO, numbers: Sequence[int]) -> Iterator[tuple[int, str]]:
    """The lines with these numbers, which are in order."""
    done = 0
    for first, block in blocks(stream):
        # A block has no more lines than bytes, so most need no counting.
        if numbers and numbers[done] >= first + len(block):
            continue
        if wanted := numbers[done : bisect_left(numbers, first + block.count(b"\n", 0, -1) + 1)]:
            lines, done = decode(block).split("\n"), done + len(wanted)
            yield from ((number, lines[number - first]) for number in wanted)
        if done == len(numbers):
            return


def excerpt(folder: Folder, line: str, width: int, column: int = 0) -> str:
    """A line, or as much as fits of the part around a column."""
    if len(line) <= width:
        return line
    line, column = folder.mask(line), len(folder.mask(line[:column]))
    start = max(0, min(column - width // 4, len(line) - width))
    return f"{line[start : start + width]} [part of a long line, from column {start + 1}; search it to see others]"


def numbered(folder: Folder, lines: Iterable[tuple[int, str]]) -> Iterator[str]:
    return (f"{number}|{excerpt(folder, line, RESULT_LIMIT - 200)}" for number, line in lines)


def fit(rows: Iterable[str]) -> tuple[list[str], bool]:
    """As many rows as one result holds, and whether there were more."""
    kept: list[str] = []
    room = RESULT_LIMIT
    for row in rows:
        if (room := room - len(row) - 1) < 0:
            return kept, True
        kept.append(row)
    return kept, False
