"""Finds lines that match a regular expression.

One engine decides what matches. Ripgrep only rules out files that lack a word which every match must hold,
so the results are the same without it.
"""

import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO

import regex

from stretto import ToolError
from stretto_files.folder import Folder
from stretto_files.lines import blocks, open_text, split

LINE_SECONDS = 2
SEARCH_SECONDS = 60
MAX_REPEATS = 1_000_000
# Starting ripgrep takes as long as reading this many files.
FEW_FILES = 200
SECRETS = re.compile(r"(?:^|/)\.env(?![^/]*\.(?:example|sample|template|dist)$)[^/]*$")
TOKEN = re.compile(r"(\\.|\[\^?\]?(?:\\.|[^\]])*\]|.)((?:[*+?]|\{\d*,?\d*\})*)", re.DOTALL)
# Flags, named characters, nested classes and fuzzy matching all change what the text around them means.
UNUSUAL = re.compile(r"\(\?[^:=!<]|\(\*|\\[^\WbBdDsSwWtAZ]|\[:|(?<!\\)\{(?!\d+,?\d*\})")

Hit = tuple[int, str, int]
"""A line's number, its text, and the column of the match."""


class Search:
    def __init__(self, folder: Folder, pattern: str, ignore_case: bool = False) -> None:
        self._folder, self._deadline = folder, time.monotonic() + SEARCH_SECONDS
        # The engine unrolls counted repeats when it compiles them.
        if math.prod(int(times) or 1 for times in re.findall(r"(?<!\\)\{(\d+)", pattern)) > MAX_REPEATS:
            raise ToolError("The pattern's repeat counts are too large. Use + or * instead.")
        try:
            self._pattern = regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
        except (regex.error, RecursionError) as error:
            raise ToolError(
                f"Bad regular expression: {error}. Put \\ before any of ()[]{{}}.*+?|^$ to match it."
            ) from None
        self._ignore_case = ignore_case
        self._words = required_words(pattern, ignore_case)

    def files(self, names: Iterable[str]) -> Iterator[tuple[str, BinaryIO]]:
        """Those of the text files that may match, each open until the next is taken."""
        remaining = (name for name in names if not SECRETS.search(name))
        while batch := list(islice(remaining, 4000)):
            for name in self._narrow(batch):
                with suppress(OSError, ToolError), open_text(self._folder, name) as stream:
                    yield name, stream

    def hits(self, stream: BinaryIO) -> Iterator[Hit]:
        last = 0
        for first, block in blocks(stream):
            self._check_time()
            plain = block.lower() if self._ignore_case else block
            if self._words and not any(word in plain for word in self._words):
                continue
            for number, line in enumerate(split(block), first):
                self._check_time()
                try:
                    match = self._pattern.search(line, timeout=LINE_SECONDS)
                except (TimeoutError, MemoryError):
                    raise ToolError("The pattern takes too long. Avoid repeats inside repeats, and .* twice.") from None
                if match and number > last:
                    yield (last := number), line, match.start()

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise ToolError(f"The search took over {SEARCH_SECONDS} seconds. Narrow it to fewer files.")

    def _narrow(self, names: list[str]) -> list[str]:
        if len(names) < FEW_FILES or not self._words or not (program := shutil.which("rg")):
            return names
        # This runs outside the sandbox, so it cannot be a program that an agent could have written.
        if os.path.realpath(program).startswith(f"{self._folder.root}/"):
            return names
        command = [program, "--no-config", "--files-with-matches", "--null", "--text", "--fixed-strings"]
        command += ["--encoding=none", *["--ignore-case"] * self._ignore_case]
        command += [f"--regexp={word.decode()}" for word in self._words]
        with suppress(OSError, subprocess.TimeoutExpired):
            done = subprocess.run(
                [*command, "--", *(f"./{name}" for name in names)],
                cwd=self._folder.root,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=SEARCH_SECONDS / 4,
            )
            if done.returncode in (0, 1):
                found = set(os.fsdecode(done.stdout).split("\0"))
                return [name for name in names if f"./{name}" in found]
        return names


def required_words(pattern: str, ignore_case: bool) -> list[bytes]:
    """Words of which every match holds at least one; none, where that cannot be told."""
    if UNUSUAL.search(pattern):
        return []
    # These letters have forms outside ASCII that differ only in case.
    literal = re.compile(r"(?![iks])[ -~]" if ignore_case else r"[^\0-\x1f\ud800-\udfff\ufffd]")
    branches, depth = [""], 0
    for atom, repeat in TOKEN.findall(pattern):
        depth += (atom == "(") - (atom == ")")
        letter = atom[-1].lower() if ignore_case and atom.isascii() else atom[-1]
        itself = not atom[1].isalnum() if atom[0] == "\\" else atom[-1] not in ".^$()[]|"
        if atom == "|" and not depth:
            branches.append("")
        else:
            branches[-1] += letter if itself and not depth and not repeat and literal.match(letter) else "\0"
    words = [max(branch.split("\0"), key=len).encode() for branch in branches]
    return words if all(words) else []
