"""Reads a person's text. The terminal's own editing would cut a long line short, and split a paste into answers."""

import asyncio
import sys
import termios
from collections.abc import Callable, Sequence
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.output import create_output


def edit(history: Sequence[str] = (), abandoned: Callable[[], bool] = lambda: False) -> str | None:
    """Some text, or None at the end of input or once `abandoned`. Ctrl+C raises `KeyboardInterrupt`."""
    session = PromptSession[str](
        [("bold ansicyan", "> ")], history=InMemoryHistory(history), output=create_output(sys.stderr)
    )

    async def watch() -> None:
        while not abandoned():
            await asyncio.sleep(0.05)
        if not session.app.is_done:
            session.app.exit(exception=EOFError)

    def start() -> None:
        session.app.create_background_task(watch())

    with suppress(EOFError, OSError, termios.error):
        while not (text := session.prompt(pre_run=start, handle_sigint=False)).strip():
            pass
        return text
    return None
