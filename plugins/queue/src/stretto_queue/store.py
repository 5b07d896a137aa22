"""A project's queue, in SQLite. Journals say how runs went; this says what to run, who has it and what it cost."""

import fcntl
import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from attrs import asdict, astuple, evolve, field, fields_dict, frozen

from stretto import FINAL, Project, StrettoError, UsageError, combine, printable, unstructure, warn
from stretto_git import resolve
from stretto_journal import Journal
from stretto_queue.owners import Owners
from stretto_queue.rules import Night, Task, mark_skipped

FORMAT = 1
COLUMNS = ", ".join(list(fields_dict(Task))[1:])


@frozen
class Order:
    """What was asked for."""

    task: str
    workflow: str | None = None
    agent: str | None = None
    options: Mapping[str, Any] = field(factory=dict)


def folder_of(project: Project) -> Path:
    return project.home / "queues" / hashlib.sha256(os.fsencode(project.root)).hexdigest()[:16]


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: unstructure(value) for key, value in options.items() if value is not None}


class Queue:
    """Safe to share between threads, and to open in many processes at once."""

    def __init__(self, project: Project) -> None:
        if not (project.root / ".git").exists():
            raise UsageError(f"The queue gives each task a branch, and {project.root} is not a git repository.")
        self.project, self.folder, self._lock = project, folder_of(project), threading.RLock()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.owners = Owners(self.folder)
        self._db = sqlite3.connect(self.folder / "queue.db", timeout=60, isolation_level=None, check_same_thread=False)
        # SQLite does not wait for another process that is changing the mode.
        with (self.folder / "opening").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self._execute("PRAGMA journal_mode = WAL")
        # The journals make up for whatever a power cut takes back.
        self._execute("PRAGMA synchronous = NORMAL")
        with self.transaction():
            if not (version := self._execute("PRAGMA user_version")[0][0]):
                self._execute(f"CREATE TABLE tasks (id INTEGER PRIMARY KEY AUTOINCREMENT, {COLUMNS}, ordered)")
                self._execute("CREATE TABLE facts (name PRIMARY KEY, value)")
                self._execute(f"PRAGMA user_version = {FORMAT}")
            elif version != FORMAT:
                raise UsageError(f"{self.folder} has format {version}, and this Stretto reads {FORMAT}. Upgrade it.")

    def _execute(self, statement: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._db.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise StrettoError(f"{self.folder / 'queue.db'}: {error}.") from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock:
            if self._db.in_transaction:
                yield
            else:
                self._execute("BEGIN IMMEDIATE")
                with self._db:
                    yield

    def fact(self, name: str) -> Any:
        return next((json.loads(row[0]) for row in self._execute("SELECT value FROM facts WHERE name = ?", name)), None)

    def note(self, name: str, value: object) -> None:
        self._execute("REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))

    # Tasks

    def insert(self, task: Task, order: Order) -> int:
        values = [*_row(task), json.dumps(asdict(order))]
        return int(self._execute(f"INSERT INTO tasks VALUES (NULL{', ?' * len(values)}) RETURNING id", *values)[0][0])

    def save(self, task: Task) -> None:
        values = _row(task)
        self._execute(f"UPDATE tasks SET ({COLUMNS}) = ({', '.join('?' * len(values))}) WHERE id = ?", *values, task.id)

    def delete(self, id: int) -> None:
        self._execute("DELETE FROM tasks WHERE id = ?", id)

    def order(self, id: int) -> Order:
        return Order(**json.loads(self._execute("SELECT ordered FROM tasks WHERE id = ?", id)[0][0]))

    def amend(self, id: int, options: Mapping[str, Any]) -> None:
        order = asdict(self.order(id))
        self._execute("UPDATE tasks SET ordered = ? WHERE id = ?", json.dumps(combine(order, {"options": options})), id)

    def _select(self, where: str = "true", *values: object) -> dict[int, Task]:
        rows = self._execute(f"SELECT id, {COLUMNS} FROM tasks WHERE {where} ORDER BY id", *values)
        return {row[0]: Task(*row[:4], tuple(map(int, row[4].split())), *row[5:]) for row in rows}  # type: ignore[call-arg]

    def get(self, id: int) -> Task:
        if not 0 < id < 2**63 or not (found := self._select("id = ?", id)):
            raise UsageError(f"There is no task {id} in this project's queue. `stretto queue list` shows them.")
        return found[id]

    @contextmanager
    def changing(self, id: int) -> Iterator[Task]:
        with self.transaction():
            yield (task := self.get(id))
            self.save(task)

    def tasks(self, only: int | None = None) -> dict[int, Task]:
        """By id, and up to date with processes that died and with runs that were resumed by hand."""
        with self.transaction():
            tasks = self._select() if only is None else {only: self.get(only)}
            living = set(filter(self.owners.lives, {task.owner for task in tasks.values() if task.owner}))
            for task in tasks.values():
                if task.owner not in living and task.night and task.state not in FINAL:
                    self.release(task)
        mark_skipped(tasks)
        return tasks

    def release(self, task: Task) -> None:
        """Takes a task from its owner, and its state from its journal."""
        journal = Journal.of(self.project, task.run)
        size = journal.path.stat().st_size if journal.path.exists() else 0
        if size == task.seen and not task.owner and task.state != "running":
            return
        task.owner, task.seen, task.state = None, size, "waiting" if task.state == "running" else task.state
        try:
            if size and journal.exists:
                self._read(task, journal)
        except UsageError as error:
            warn(str(error))
            task.state, task.reason = "failed", str(error)
        self.save(task)

    def _read(self, task: Task, journal: Journal) -> None:
        summary = journal.summary()
        task.state, task.reason = "waiting" if summary.state in ("killed", "interrupted") else summary.state, ""
        if end := summary.finished:
            task.reason, task.branch = end.reason if task.state != "waiting" else "", end.details.get("branch")
            with self.spending() as night:
                night.charge(task, end.usage.cost_usd, end.usage.tokens)
        if task.state == "completed":
            task.result = resolve(self.project.root, f"refs/heads/{task.branch}")

    def claim(self, id: int, owner: str, night: Night, state: str = "running") -> Task | None:
        free = "id = ? AND state = 'waiting' AND owner IS NULL"
        change = f"UPDATE tasks SET state = ?, owner = ?, night = ? WHERE {free} RETURNING id"
        return self.get(id) if self._execute(change, state, owner, night.number, id) else None

    # The ledger

    def night(self) -> Night:
        return Night(**self.fact("night") or {})

    @contextmanager
    def spending(self) -> Iterator[Night]:
        with self.transaction():
            yield (night := self.night())
            self.note("night", asdict(night))

    def charge(self, id: int, cost: float | None, tokens: int) -> None:
        with self.spending() as night, self.changing(id) as task:
            night.charge(task, cost, tokens)

    def hold(self, provider: str, until: float) -> None:
        with self.spending() as night:
            night.hold(provider, until)


def _row(task: Task) -> list[object]:
    # A reason may name a file that is not UTF-8.
    task = evolve(task, reason=printable(task.reason))
    return [" ".join(map(str, one)) if isinstance(one, tuple) else one for one in astuple(task, recurse=False)[1:]]
