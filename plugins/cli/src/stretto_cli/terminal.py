"""Colour and wrapping, above a footer that shows what is happening now."""

import sys
import time
from contextlib import suppress

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from stretto import State, duration, printable
from stretto_cli.amounts import spent
from stretto_cli.screen import Block, Screen, in_foreground


class Terminal(Screen):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state, self._began = state, time.monotonic()
        self._console, self._spinner = Console(stderr=True, soft_wrap=True), Spinner("dots", style="cyan")
        self._doing: dict[str, tuple[str, float]] = {}
        self._live: Live | None = None
        self.width = self._console.width

    def status(self, path: str, text: str | None) -> None:
        if text is None:
            self._doing.pop(path, None)
            return
        self._doing[path] = text, time.monotonic()
        with self._lock, suppress(OSError):
            if not self._live and self._held is None and in_foreground(sys.stderr):
                # Events from --json pass above the footer only if they are on their way to the terminal anyway.
                self._live = Live(
                    console=self._console,
                    get_renderable=self._footer,
                    refresh_per_second=10,
                    transient=True,
                    redirect_stdout=sys.stdout.isatty(),
                )
                self._live.start()

    def clear(self) -> None:
        with self._lock, suppress(OSError):
            live, self._live = self._live, None
            if live:
                live.stop()

    def _draw(self, blocks: tuple[Block, ...]) -> None:
        self.width = self._console.width
        rows: list[Text] = []
        for block in blocks:
            margin = Text(printable(block.margin), "dim")
            for line in block.lines():
                text = Text(line.expandtabs(4), block.style)
                fits = block.verbatim or margin.cell_len + text.cell_len <= self.width
                pieces = [text] if fits else text.wrap(self._console, max(self.width - margin.cell_len, 10))
                rows += (Text.assemble(margin, piece) for piece in pieces)
        self._console.print(Text("\n").join(rows))

    def _footer(self) -> Text:
        now, room = time.monotonic(), max(self.width - 12, 10)
        rows = []
        # A copy, because this is drawn on another thread.
        for text, since in list(self._doing.values())[:10]:
            line = " ".join(printable(text).split())
            # The start names the step, and the end is the newest of a reply.
            line = line if len(line) <= room else f"{line[: room // 3]}…{line[-(room * 2 // 3) :]}"
            wait = f"  {duration(now - since)}" if now - since >= 3 else ""
            rows.append(Text.assemble(self._spinner.render(now), " ", line, (wait, "dim")))  # type: ignore[arg-type]
        rows.append(Text(f"  {spent(self._state.usage)} · {duration(now - self._began)} · Ctrl+C stops", "dim"))
        return Text("\n", no_wrap=True, overflow="ellipsis").join(rows)
