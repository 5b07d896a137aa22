"""A run as a person reads it back: its steps as a tree, each with what happened in it."""

from collections.abc import Mapping
from typing import Any

from stretto import Execution, State, ToolResult, Usage, events
from stretto_journal.store import Journal


class Visit:
    """One execution of a step. The run itself is the root, and has no `execution`."""

    def __init__(self, path: str, number: int, began: float, execution: Execution | None = None) -> None:
        self.path, self.anchor, self.execution = path, f"step-{number}", execution
        self.began = self.ended = began
        self.children: list[Visit] = []
        self.events: list[events.Event] = []
        self.results: dict[int, ToolResult] = {}
        """By the position of their `ToolStarted` in `events`, as call ids may be used again in a later reply."""
        self._calls: dict[str, int] = {}

    @property
    def seconds(self) -> float:
        return self.ended - self.began

    @property
    def usage(self) -> Usage:
        return sum((child.usage for child in self.children), self.execution.usage if self.execution else Usage())

    @property
    def status(self) -> str:
        result = self.execution and self.execution.result
        return (result.status or "finished") if result else "unfinished"

    def add(self, event: events.Event, clock: float) -> None:
        self.ended = clock
        if isinstance(event, events.ToolStarted):
            self._calls[event.call.id] = len(self.events)
        elif isinstance(event, events.ToolFinished) and event.result.call_id in self._calls:
            self.results[self._calls.pop(event.result.call_id)] = event.result
        self.events.append(event)


class Story:
    def __init__(self, journal: Journal) -> None:
        self.summary = journal.summary()
        history = list(journal.events())
        self.root = Visit("", 0, 0.0)
        self.visits = {"": self.root}
        with journal.replaying():
            self.state = State.replay(history)
            self._follow(history)
        self.finished = self.summary.finished
        self.details: Mapping[str, Any] = self.finished.details if self.finished else {}
        self.diff: str | None = self.state.values.get(("", "diff")) if self.finished else None
        notices = (event for event in history if isinstance(event, events.Notice))
        self.warnings = list(dict.fromkeys(notice.text for notice in notices if notice.level == "warning"))

    def _follow(self, history: list[events.Event]) -> None:
        # The clock stands still while the run does.
        clock, last = 0.0, history[0].time
        for event in history:
            clock += 0 if isinstance(event, events.RunResumed) else max(event.time - last, 0)
            last = max(last, event.time)
            if isinstance(event, events.StepStarted):
                visit = Visit(event.path, len(self.visits), clock, self.state.executions[event.path])
                self.visits[event.path] = visit
                self.visits[event.parent].children.append(visit)
            self.visits.get(event.path, self.root).add(event, clock)
        self.root.ended = clock

    @property
    def last_words(self) -> dict[str, str]:
        """What each top-level step said the last time that it ran."""
        done = (one for one in self.state.executions.values() if not one.parent)
        return {one.step: one.result.text for one in done if one.result and one.result.text}
