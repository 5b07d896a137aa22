"""Finds lines that match a regular expression. Ripgrep only rules files out, so results are the same without it."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO

from stretto import SECRET_FILE, ToolError
from stretto_files.folder import Folder
from stretto_files.lines import blocks, decode, excerpt, open_text

WIDTH = 500
BLOCK_SECONDS, LINE_SECONDS, RIPGREP_SECONDS, SEARCH_SECONDS = 0.5, 2, 15, 60
# Starting ripgrep takes as long as reading this many files.
FEW_FILES = 200
RIPGREP = ["--no-config", "--files-with-matches", "--null", "--text", "--encoding=none", "--no-unicode"]


class Search:
    def __init__(self, folder: Folder, pattern: str, ignore_case: bool = False) -> None:
        from stretto_files.patterns import Pattern  # Its engine is slow to import.

        self._folder, self._pattern = folder, Pattern(pattern, ignore_case)
        self._deadline = time.monotonic() + SEARCH_SECONDS

    def files(self, names: Iterable[str]) -> Iterator[tuple[str, BinaryIO]]:
        """Those of the text files that may match, each open until the next is taken."""
        remaining = (name for name in names if not SECRET_FILE.fullmatch(name.rpartition("/")[2]))
        while batch := list(islice(remaining, 4000)):
            for name in self._narrow(batch):
                with suppress(OSError, ToolError), open_text(self._folder, name) as stream:
                    yield name, stream

    def hits(self, stream: BinaryIO) -> Iterator[tuple[int, str]]:
        """Each matching line with its number. Of a long line, only the part around the match."""
        last = 0
        for first, block in blocks(stream):
            self._check_time()
            if not self._may_match(text := decode(block)):
                continue
            for number, line in enumerate(text.split("\n"), first):
                self._check_time()
                try:
                    match = self._pattern.line.search(line, timeout=LINE_SECONDS)
                except (TimeoutError, MemoryError):
                    raise ToolError("The pattern takes too long. Avoid repeats inside repeats, and .* twice.") from None
                if match and number > last:
                    yield (last := number), excerpt(self._folder, line, WIDTH, match.start())

    def _may_match(self, text: str) -> bool:
        try:
            return not self._pattern.block or bool(self._pattern.block.search(text, timeout=BLOCK_SECONDS))
        except (TimeoutError, MemoryError):
            # A class such as [^x] runs on across lines, which can make a block far slower than its lines.
            self._pattern.block = None
            return True

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise ToolError(f"The search took over {SEARCH_SECONDS} seconds. Narrow it to fewer files.")

    def _narrow(self, names: list[str]) -> list[str]:
        import subprocess

        if len(names) < FEW_FILES or not self._pattern.for_ripgrep or not (program := shutil.which("rg")):
            return names
        # This runs outside the sandbox, so it cannot be a program that an agent could have written.
        if (program := os.path.realpath(program)).startswith(f"{self._folder.root}/"):
            return names
        command = [program, *RIPGREP, f"--regexp={self._pattern.for_ripgrep}", *(f"./{name}" for name in names)]
        with suppress(OSError, subprocess.TimeoutExpired):
            done = subprocess.run(command, cwd=self._folder.root, capture_output=True, timeout=RIPGREP_SECONDS)
            if done.returncode in (0, 1):
                found = set(os.fsdecode(done.stdout).split("\0"))
                return [name for name in names if f"./{name}" in found]
        return names
