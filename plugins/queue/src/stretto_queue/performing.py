"""Runs tasks in this process, under the queue's budget and its holds."""

import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import reduce
from pathlib import Path
from typing import Any, Protocol

from stretto import AccountError, Paused, Project, Request, Run, Scope, UsageError, events, hookimpl
from stretto_git import Conflict, merger, resolve
from stretto_journal import Journal, resumed
from stretto_queue.rules import Night, Task

# A night's worktrees would fill the disk, and git reads all the others whenever it adds one.
ON_BRANCH = {"in_place": False, "workspace": "git", "remove_worktree": True}


class Ledger(Protocol):
    """Where the night's budget is kept: in the queue's file, or on a cluster."""

    def night(self) -> Night: ...
    def charge(self, id: int, cost: float | None, tokens: int) -> None: ...
    def hold(self, provider: str, until: float) -> None: ...


def tip(root: Path, task: Task) -> str:
    """A completed task's branch as it is now, since a person may have added to it, or else deleted it."""
    if not (commit := resolve(root, f"refs/heads/{task.branch}") or resolve(root, str(task.result))):
        raise Paused(f"The branch {task.branch} of task {task.id} is gone.")
    return commit


def start_of(root: Path, task: Task, results: Mapping[str, str]) -> str:
    """The task's files merged with the commits, by branch, that it comes after. Raises `Paused` if they conflict."""
    try:
        return reduce(merger(root), results.values(), task.base) if results else task.base
    except Conflict as conflict:
        first, *others = [*results, task.base[:12]]
        cure = f"Merge {' and '.join(others)} into {first}, and run the queue again."
        raise Paused(f"It cannot start. {conflict} {cure}") from None


class Performer:
    """A plugin of the runs that it performs."""

    def __init__(self) -> None:
        self.stopping = False
        self.closed: dict[str, str] = {}
        """Providers that no more tasks are to be started on, with the reason."""
        self._runs: dict[Run, tuple[Task, Ledger]] = {}

    def stop(self) -> None:
        """Safe from a signal handler."""
        self.stopping = True
        for run in list(self._runs):
            run.cancel()

    def perform(
        self,
        task: Task,
        ledger: Ledger,
        project: Project,
        start: Run | Mapping[str, Any],
        listen: Callable[[Run, events.Event], None],
    ) -> events.RunFinished:
        """`start` is a new run, or the options to go on with from the journal."""
        journal = Journal.of(project, task.run)
        with nullcontext(start) if isinstance(start, Run) else resumed(journal, None, start, project.plugins) as run:
            self._runs[run], run.cancelled = (task, ledger), self.stopping
            run.listeners.append(lambda event: listen(run, event))
            try:
                return run.execute()
            finally:
                del self._runs[run]
                if isinstance(run.error, AccountError):
                    self.closed[_provider(run.error.model)] = f"They would fail as task {task.id} did: {run.error}"

    @hookimpl
    def stretto_prepare(self, scope: Scope) -> None:
        for provider in self.closed.keys() & map(_provider, scope.models):
            raise UsageError(self.closed[provider])
        if scope.unpriced and self._runs[scope.run][1].night().max_cost is not None:
            raise UsageError(
                f"The price of {', '.join(scope.unpriced)} is unknown, so the queue's --max-cost cannot be kept to. "
                "Give the model's price in your settings, or use --max-tokens."
            )

    @hookimpl
    def stretto_authorise(self, scope: Scope, action: object) -> str | None:
        while isinstance(action, Request):
            night = self._runs[scope.run][1].night()
            held = night.holds.get(_provider(action.model), 0) - time.time()
            if night.refusal or held <= 0:
                return night.refusal
            scope.emit(events.Retrying(model=action.model, reason="another task met a rate limit", seconds=held))
            scope.sleep(held)
        return None

    @hookimpl(trylast=True)
    def stretto_event(self, scope: Scope, event: events.Event) -> None:
        if scope.run not in self._runs:
            return
        task, ledger = self._runs[scope.run]
        if isinstance(event, events.Replied | events.RunResumed):
            ledger.charge(task.id, scope.state.usage.cost_usd, scope.state.usage.tokens)
        elif isinstance(event, events.Retrying) and event.rate_limited:
            ledger.hold(_provider(event.model), event.time + event.seconds)


def _provider(model: str) -> str:
    return model.partition(":")[0]
