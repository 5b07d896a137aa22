"""Puts questions to the person at the terminal, one at a time."""

import asyncio
import sys
import termios
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from stretto import Scope
from stretto_cli.screen import Block, in_foreground, open_screen

if TYPE_CHECKING:
    from prompt_toolkit import PromptSession


def at_terminal() -> bool:
    return in_foreground(sys.stdin) and in_foreground(sys.stderr)


class LineEditor:
    """The terminal's own editing would cut a long line short, and take each line of a paste for an answer."""

    @cached_property
    def _session(self) -> "PromptSession[str]":
        from prompt_toolkit import PromptSession
        from prompt_toolkit.output import create_output

        return PromptSession([("bold ansicyan", "> ")], output=create_output(sys.stderr))

    def read(self, abandoned: Callable[[], bool] = lambda: False) -> str | None:
        """Some text, or None at the end of input or once `abandoned`. Ctrl+C raises `KeyboardInterrupt`."""
        app = self._session.app

        async def watch() -> None:
            while not abandoned():
                await asyncio.sleep(0.05)
            app.exit(exception=EOFError)

        def start() -> None:
            app.create_background_task(watch())

        with suppress(EOFError, OSError, termios.error):
            while not (text := self._session.prompt(pre_run=start, handle_sigint=False)).strip():
                pass
            return text
        return None


class Keyboard:
    def __init__(self, scope: Scope) -> None:
        self._run, self._screen, self._editor = scope.run, scope.resource(open_screen), LineEditor()
        self._turn, self._closed = threading.RLock(), False
        self.typed: list[str] = []
        """Answers that were read ahead of their questions."""
        scope.exits.callback(self.close)

    def ask(self, scope: Scope, question: str) -> str | None:
        if self.typed:
            return self.typed.pop()
        if not at_terminal():
            return None
        with self._turn:
            if self._closed:
                return None
            title = f"? {scope.step.name or 'Stretto'} asks"
            hint = Block(f"Type an answer. Ctrl+D {'pauses the run' if scope.path else 'gives up'}.", "dim")
            self._screen.write(Block(), Block(title, "bold yellow"), Block(question, margin="  "), hint)
            # What was typed before the question appeared is no answer to it.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
            return self.read()

    def read(self) -> str | None:
        with self._turn, self._screen.lent():
            try:
                answer = self._editor.read(lambda: self._closed or self._run.cancelled)
            except KeyboardInterrupt:
                answer = None
                self._run.cancel()
            # One Ctrl+D is meant for all of the questions that are waiting.
            self._closed |= answer is None
        self._run.scope.check_cancelled()
        return answer

    def close(self) -> None:
        """Waits until a prompt on an abandoned thread has put the terminal back as it was."""
        self._closed = True
        with self._turn:
            pass
