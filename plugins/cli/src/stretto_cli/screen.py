"""Where lines for a person go: standard error, drawn on if it is a terminal."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, TextIO

import click

from stretto import Scope, printable


class Block(NamedTuple):
    """Text of any number of lines, each of which follows the `margin`. Only `style` is ever interpreted."""

    text: str = ""
    style: str = ""
    margin: str = ""
    verbatim: bool = False
    """For what a person may copy, which must not gain line breaks."""

    def lines(self) -> list[str]:
        return printable(self.text).split("\n")


class Screen:
    """Plain lines, for a log or a pipe."""

    width = 120

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._held: list[Block] | None = None

    def write(self, *blocks: Block) -> None:
        # A closed pipe or a lost terminal must not end the run.
        with self._lock, suppress(OSError):
            if self._held is not None:
                self._held += blocks
            elif blocks:
                self._draw(blocks)

    def status(self, path: str, text: str | None) -> None:
        """Says what a step is doing now, or with None that it has stopped. A log has no place for that."""

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Holds back other steps' lines while a person types."""
        with self._lock:
            self._held = []
            self.clear()
        try:
            yield
        finally:
            with self._lock:
                held, self._held = self._held, None
                self.write(*held)

    def clear(self) -> None:
        """Removes whatever is not there to stay."""

    def _draw(self, blocks: tuple[Block, ...]) -> None:
        lines = (f"{printable(block.margin)}{line}".rstrip() for block in blocks for line in block.lines())
        click.echo("\n".join(lines), err=True)


def in_foreground(stream: TextIO | None) -> bool:
    """Whether it is a terminal that this process has the use of, as a background job has not."""
    try:
        return stream is not None and stream.isatty() and os.tcgetpgrp(stream.fileno()) == os.getpgrp()
    except OSError:
        # A terminal other than the controlling one has no jobs to compete with.
        return stream is not None and stream.isatty()


def open_screen(scope: Scope) -> Screen:
    if not in_foreground(sys.stderr) or os.environ.get("TERM") == "dumb":
        return Screen()
    from stretto_cli.terminal import Terminal

    terminal = Terminal(scope.state)
    scope.exits.callback(terminal.clear)
    return terminal
