"""A file of JSON lines that has one owner at a time, and survives being cut off anywhere."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import IO, Any


def encode(value: object) -> bytes:
    # A lone surrogate comes out as \udXXX, which is how JSON spells it.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace") + b"\n"


def last_line(file: IO[bytes]) -> tuple[Any, int]:
    """The last whole line's value (None if there is no such line), and where that line ends."""
    size = file.seek(0, os.SEEK_END)
    end = _line_start(file, size)
    # Only the last line can be torn, so a second look is the final one.
    for _ in range(2 if end == size else 1):
        start = _line_start(file, end - 1)
        file.seek(start)
        with suppress(ValueError):
            return json.loads(file.read(end - start)), end
        kept, end = end, start
    return None, kept


def whole(file: IO[bytes]) -> Iterator[bytes]:
    """The lines that are whole now, however the file grows meanwhile."""
    _, left = last_line(file)
    file.seek(0)
    while line := file.readline(left):
        left -= len(line)
        yield line


def _line_start(file: IO[bytes], position: int) -> int:
    while position > 0:
        start = file.seek(max(0, position - 8192))
        if (found := file.read(position - start).rfind(b"\n")) >= 0:
            return start + found + 1
        position = start
    return 0


def is_owned(path: Path) -> bool:
    with path.open("rb") as file, suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return False
    return True


def own(path: Path) -> FileIO | None:
    """The file, ready to append to, or None if another process or thread has it. Closing it, or dying, lets go."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = FileIO(path, "a+", opener=lambda name, flags: os.open(name, flags, 0o600))
    # Whoever asks whether a file is owned holds its lock for a moment, and an owner that has just finished does too.
    for _ in range(50):
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return file
        time.sleep(0.01)
    file.close()
    return None


def append(file: FileIO, data: bytes) -> None:
    """A nearly full disk takes part of a write without an error; writing the rest brings the error out."""
    while data:
        data = data[file.write(data) :]
