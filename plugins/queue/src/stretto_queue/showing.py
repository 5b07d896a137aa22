"""The queue at the terminal: a live table, or a line for each change."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from stretto import duration, events, money, printable, say
from stretto_queue.merging import Trial
from stretto_queue.rules import Night, Task
from stretto_queue.working import Shift

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

COLOURS = {"running": "cyan", "paused": "yellow", "failed": "red", "aborted": "red", "completed": "green"}


def _remark(task: Task) -> str:
    waits = f"after {', '.join(map(str, task.after))}" if task.after and task.state == "waiting" else ""
    return " ".join(task.reason.split())[:300] or waits or task.branch or ""


def line(task: Task) -> str:
    return f"{task.id:>4}  {task.state:9} {money(task.cost):>8}  {task.title[:50]:50}  {_remark(task)}".rstrip()


def totals(tasks: Sequence[Task], night: Night) -> str:
    counts = ", ".join(f"{count:,} {state}" for state, count in Counter(task.state for task in tasks).items())
    cost = money(None if any(task.cost is None for task in tasks) else night.cost)
    cost += "" if night.max_cost is None else f" of ${night.max_cost:g}"
    tokens = f"{night.tokens:,}" + ("" if night.max_tokens is None else f" of {night.max_tokens:,}")
    return f"{counts or 'Nothing to do'}. Spent: {tokens} tokens, cost {cost}."


class Display:
    """It also tries merging each branch as it is finished, while the other tasks wait for their models."""

    def __init__(self, shift: Shift) -> None:
        self.shift = shift
        self.live: Live | None = None
        self._states = {task.id: task.state for task in shift.queue.tasks().values()}
        self._doing: dict[int, str] = {}
        self._said: set[str] = set()
        self._due = 0.0
        shift.listeners.append(self._hear)
        if sys.stderr.isatty():
            from rich import console, live

            self.live = live.Live(
                console=console.Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
            )

    @cached_property
    def trial(self) -> Trial:
        """Not made until the shift has settled which night this is."""
        return Trial(self.shift.queue)

    def run(self) -> int:
        try:
            code = self.shift.run(self._tick)
        finally:
            if self.live:
                self.live.stop()
        say("\n".join(self._summary(*self._look())), err=True)
        self.trial.keep()
        return code

    def _hear(self, task: Task, event: events.Event) -> None:
        if isinstance(event, events.StepStarted):
            self._doing[task.id] = event.path
        elif isinstance(event, events.Retrying):
            self._say(f"Task {task.id} waits {duration(event.seconds)} for {event.model}: {event.reason}")
        elif isinstance(event, events.Notice) and event.level == "warning":
            self._say_once(f"warning: {event.text}")

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._say(text)

    def _say(self, text: str) -> None:
        if self.live:
            self.live.console.print(printable(text), markup=False, highlight=False, emoji=False, soft_wrap=True)
        else:
            say(text, err=True)

    def _look(self) -> tuple[list[Task], Night]:
        everything, night = self.shift.queue.tasks().values(), self.shift.queue.night()
        tasks = night.own(everything)
        if not self._due:
            self._say(totals(tasks, night))
        for reason in list(self.shift.refused.values()):
            self._say_once(f"error: some tasks cannot start, and will wait for the next run. {reason}")
        for task in tasks:
            if task.state != self._states.get(task.id) and not (self.live and task.state == "running"):
                self._say(line(task)[: self.live.console.width if self.live else None])
            self._states[task.id] = task.state
        self.trial.add(task for task in tasks if not self.shift.performer.stopping)
        return tasks, night

    def _tick(self) -> None:
        if (began := time.monotonic()) > self._due:
            tasks, night = self._look()
            if self.live:
                self.live.start()
                self.live.update(self._table(tasks, night, self.live.console.height - 4), refresh=True)
            # A long queue is slower to read, so it is read less often.
            self._due = began + 0.5 + len(tasks) / 2000

    def _table(self, tasks: Sequence[Task], night: Night, height: int) -> "Table":
        from rich.table import Column, Table
        from rich.text import Text

        wide = [Column(name, no_wrap=True, ratio=1) for name in ("task", "")]
        table = Table("id", "state", "cost", *wide, box=None, expand=True, caption_justify="left")
        table.caption = totals(tasks, night)
        unfinished = [task for state in ("running", "paused", "waiting") for task in tasks if task.state == state]
        for task in unfinished[:height]:
            remark = self._doing.get(task.id, "") if task.state == "running" else _remark(task)
            state = Text(task.state, COLOURS.get(task.state, "dim"))
            table.add_row(str(task.id), state, money(task.cost), Text(task.title), Text(printable(remark), "dim"))
        return table

    def _summary(self, tasks: Sequence[Task], night: Night) -> Iterator[str]:
        yield f"\n{totals(tasks, night)}"
        stuck = [task for task in tasks if task.state in ("paused", "failed")]
        for task in (task for task in stuck if task.reason != night.refusal):
            yield f"Task {task.id} {'is paused' if task.state == 'paused' else 'failed'}: {task.reason[:2000]}"
        yield from (f"Task {id}: {conflict}" for id, conflict in self.trial.conflicts.items())
        if night.refusal and not night.over:
            yield night.refusal
        if stuck:
            yield "To put a task back: stretto queue answer ID TEXT, or stretto queue retry ID, with any higher limit"
        yield "To see the whole night: stretto report" if tasks else "To add one: stretto queue add TASK"
