"""Reads a person's text. The terminal's own editing would cut a long line short, and split a paste into answers."""

import asyncio
import sys
import termios
from collections.abc import Callable
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.output import create_output


class Editor:
    def __init__(self) -> None:
        self._session = PromptSession[str]([("bold ansicyan", "> ")], output=create_output(sys.stderr))

    def read(self, abandoned: Callable[[], bool] = lambda: False) -> str | None:
        """Some text, or None at the end of input or once `abandoned`. Ctrl+C raises `KeyboardInterrupt`."""
        app = self._session.app

        async def watch() -> None:
            while not abandoned():
                await asyncio.sleep(0.05)
            if not app.is_done:
                app.exit(exception=EOFError)

        def start() -> None:
            app.create_background_task(watch())

        with suppress(EOFError, OSError, termios.error):
            while not (text := self._session.prompt(pre_run=start, handle_sigint=False)).strip():
                pass
            return text
        return None
