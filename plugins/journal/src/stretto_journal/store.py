"""Journals: one file a run, holding a header and then the run's events."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from io import FileIO
from itertools import islice
from pathlib import Path

from attrs import frozen

from stretto import Failed, Project, Scope, State, UsageError, events, structure, unstructure, warn
from stretto.events import Answered, Event, RunFinished, RunResumed, RunStarted, StepFinished, dump_event, load_event
from stretto_journal import lines

FORMAT = 1
# A write survives the process at once. Surviving a power cut costs milliseconds, so it is done once a step.
DURABLE = (StepFinished, Answered, RunFinished)
MISSHAPEN = (ValueError, TypeError, KeyError)


@frozen
class Header:
    """The first line: what a list of runs needs, without the definitions that make the first event large."""

    journal: int
    run: str
    project: str
    workflow: str
    title: str
    started: float


@frozen
class Summary(Header):
    state: str
    """`running`, `killed` or an outcome."""
    finished: RunFinished | None


class Journal:
    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.stem

    @classmethod
    def of(cls, project: Project, run: str) -> "Journal":
        """The journal of the run with exactly this id, whether or not it `exists`."""
        if not re.fullmatch(r"\w[\w.-]{0,199}", run):
            raise UsageError(f"'{run}' cannot be a run's id. `stretto runs` lists them.")
        return cls(project.home / "journals" / f"{run}.jsonl")

    @property
    def exists(self) -> bool:
        """A run that was killed before its first event was whole never began."""
        try:
            with self.path.open("rb") as file:
                return len(file.readline()) < lines.last_line(file)[1]
        except FileNotFoundError:
            return False

    @property
    def running(self) -> bool:
        return lines.is_owned(self.path)

    @cached_property
    def header(self) -> Header:
        with self.path.open("rb") as file, self._reading("line 1"):
            data = json.loads(file.readline())
            if (version := data["journal"]) == FORMAT:
                return structure(data, Header)
        raise UsageError(f"{self.path} has format {version}, and this Stretto reads format {FORMAT}. Upgrade it.")

    def summary(self) -> Summary:
        """From the first and last lines alone."""
        # Asked first: a run that ends in between would otherwise seem killed.
        header, running = unstructure(self.header), self.running
        with self.path.open("rb") as file, self._reading("the last line"):
            last, _ = lines.last_line(file)
            event = load_event(last) if last["event"] == "run_finished" and not running else None
        if isinstance(event, RunFinished):
            return Summary(**header, state=event.outcome, finished=event)
        return Summary(**header, state="running" if running else "killed", finished=None)

    def events(self) -> Iterator[Event]:
        """Those stored so far. A torn last line is left out."""
        _ = self.header
        with self.path.open("rb") as file:
            for number, line in islice(enumerate(lines.whole(file), 1), 1, None):
                with self._reading(f"line {number}"):
                    event = load_event(json.loads(line))
                yield event

    def state(self) -> State:
        with self.replaying():
            return State.replay(self.events())

    def replaying(self) -> AbstractContextManager[None]:
        """Turns what a missing or misplaced event does to a state into a message."""
        return self._reading("the order of its events", MISSHAPEN)

    def own(self) -> FileIO:
        """Takes the lock, which lasts until the file is closed."""
        if (file := lines.own(self.path)) is None:
            raise UsageError(f"Run {self.id} is running in another process. Wait for it, or stop that process.")
        return file

    @contextmanager
    def _reading(self, place: str, errors: tuple[type[Exception], ...] = (*MISSHAPEN, UsageError)) -> Iterator[None]:
        try:
            yield
        except errors as error:
            raise UsageError(f"{self.path}: the journal is damaged, in {place} ({error}).") from None


class Recorder:
    """Writes one run's journal. `file` is set beforehand by whoever owns the journal to resume it."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.journal = scope, Journal.of(scope.project, scope.run.id)
        self.file: FileIO | None = None
        self._failure = ""

    def record(self, event: Event) -> None:
        # Anything written after a failure would follow a gap, or half a line.
        if not self._failure:
            try:
                return self._append(event)
            except OSError as error:
                self._failure = f"The journal {self.journal.path} could not be written: {error.strerror}."
            except (UsageError, TypeError, ValueError) as error:
                self._failure = f"The journal could not be written: {error}"
        raise Failed(self._failure)

    def _append(self, event: Event) -> None:
        data = lines.encode(dump_event(event))
        if self.file is None:
            self.file = self.scope.exits.enter_context(self.journal.own())
        if isinstance(event, RunStarted):
            if self.journal.exists:
                raise UsageError(f"{self.journal.id} is the id of an earlier run.")
            self.file.truncate(0)
            data = _header(self.scope.project, event) + data
        elif isinstance(event, RunResumed):
            if not self.journal.exists:
                raise UsageError(f"{self.journal.id} has no journal here to go on with.")
            self.file.truncate(lines.last_line(self.file)[1])
        lines.append(self.file, data)
        if isinstance(event, DURABLE):
            os.fsync(self.file)


def _header(project: Project, start: RunStarted) -> bytes:
    title = start.task.strip().partition("\n")[0].strip()[:200]
    header = Header(FORMAT, start.run, str(project.root), start.workflow.name, title, start.time)
    return lines.encode(unstructure(header))


def restore(project: Project, history: Iterable[Event]) -> Journal:
    """Makes these events the journal of their run in this project, in place of any that it has on this machine."""
    stored = [event for event in history if not isinstance(event, events.Streamed)]
    start = State.replay(stored).start
    journal = Journal.of(project, start.run)
    data = b"".join([_header(project, start), *(lines.encode(dump_event(event)) for event in stored)])
    with journal.own() as file:
        file.truncate(0)
        lines.append(file, data)
    return journal


def _stored(project: Project) -> Iterator[Journal]:
    return map(Journal, (project.home / "journals").glob("*.jsonl"))


def journals(project: Project) -> list[Journal]:
    """This project's, newest first. One that cannot be read is a warning."""
    found = []
    for journal in _stored(project):
        try:
            if journal.exists and journal.header.project == str(project.root):
                found.append(journal)
        except (UsageError, OSError) as error:
            warn(str(error))
    return sorted(found, key=lambda journal: journal.header.started, reverse=True)


def find(project: Project, run: str | None = None) -> Journal:
    """The run, of any project, whose id this is or begins. By default, this project's latest."""
    if run is None:
        if not (found := journals(project)):
            raise UsageError(f"There are no runs in {project.root} yet. Start one with `stretto run TASK`.")
        return found[0]
    if (exact := Journal.of(project, run)).exists:
        return exact
    found = [journal for journal in _stored(project) if journal.id.startswith(run) and journal.exists]
    if len(found) > 1:
        found = [journal for journal in found if journal.header.project == str(project.root)] or found
    if len(found) == 1:
        return found[0]
    ids = sorted((journal.id for journal in found), reverse=True)
    problem = f"{len(ids)} runs begin with '{run}', such as {', '.join(ids[:3])}" if ids else f"There is no run '{run}'"
    raise UsageError(f"{problem}. `stretto runs` lists this project's.")
