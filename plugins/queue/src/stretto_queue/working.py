"""Works through a queue, several tasks at a time."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from attrs import asdict, evolve

from stretto import Background, Paused, Plugins, Project, Run, StrettoError, UsageError, combine, events
from stretto_journal import Journal
from stretto_queue.editing import let_go, put_back
from stretto_queue.owners import CLUSTER
from stretto_queue.performing import ON_BRANCH, Performer, start_of, tip
from stretto_queue.rules import ENDED, SPENT, Night, Task, exit_code, ready
from stretto_queue.store import Queue, given

POLL = 0.5


class Shift:
    """One `queue run`. `max_cost` and `max_tokens` are for the whole night, and other `options` are for each run."""

    local = True

    def __init__(self, queue: Queue, jobs: int = 1, watch: bool = False, **options: Any) -> None:
        self.queue, self.jobs, self.watch, self.performer = queue, jobs, watch, Performer()
        self.options = given(options)
        self.project = Project(queue.project.root, self.options, Plugins(*queue.project.plugins.extra, self.performer))
        self.listeners: list[Callable[[Task, events.Event], None]] = []
        self.refused: dict[int, str] = {}
        """Tasks that could not start, as for want of a model. They stay waiting for the next shift."""
        self._next: deque[Task] = deque()
        self._choosing, self._changed = threading.Lock(), threading.Event()

    def stop(self) -> None:
        self.performer.stop()

    def run(self, tick: Callable[[], None] = lambda: None) -> int:
        """Gives the exit code. `tick` is called many times a second, on this thread."""
        self.project.plugins.require_whole()
        with self.queue.owners.shift(alone=not self.local):
            self._begin()
            working = Background(self.work)
            try:
                working.result(tick)
            except BaseException:
                self.stop()
                working.result(lambda: None)
                raise
            tasks = self._end()
        return 130 if self.performer.stopping else exit_code(tasks, bool(self.refused))

    def _begin(self) -> None:
        if self.local and (handed := self.queue.fact(CLUSTER)):
            raise UsageError(f"A cluster has tasks of this queue. To follow it: stretto queue run {handed['options']}")
        values = self.project.settings.values
        limits = {key: values[key] for key in ("max_cost", "max_tokens") if self.options.pop(key, None) is not None}
        with self.queue.transaction():
            tasks, night = self.queue.tasks().values(), self.queue.night()
            if night.over and (self.watch or any(task.night is None for task in tasks)):
                night = Night(night.number + 1)
            # Until something is spent, new limits replace the old: those may have shut out a model with no price.
            if limits and not night.tokens:
                night.max_cost = night.max_tokens = None
            # Whoever starts the queue afresh may have a new key, and one request finds out.
            night = evolve(night, **limits, over=False, holds=night.holds if self.queue.owners.present else {})
            self.queue.note("night", asdict(night))
        for task in (task for task in tasks if task.state == "paused" and not task.owner):
            journal = Journal.of(self.project, task.run)
            end = journal.summary().finished if self.options and journal.exists else None
            raised = {key: value for key, value in self.options.items() if end and key in end.higher_limits}
            if raised or not task.seen or (task.reason.startswith(SPENT) and not night.refusal):
                put_back(self.queue, task.id, **raised)

    def _end(self) -> list[Task]:
        with self.queue.transaction():
            tasks = self.queue.tasks().values()
            with self.queue.spending() as night:
                goes_on = self.watch or self.queue.owners.present
                night.over = all(task.state in ENDED for task in tasks) and not goes_on
            for skipped in (task for task in tasks if night.over and task.night is None):
                with self.queue.changing(skipped.id) as task:
                    task.night = night.number
        let_go(self.queue)
        return night.own(tasks)

    def work(self) -> None:
        with self.queue.owners.join() as owner:
            hands = [Background(lambda: self._hand(owner)) for _ in range(self.jobs)]
            for hand in hands:
                hand.result(lambda: None)

    def _hand(self, owner: str) -> None:
        try:
            while task := self._take(owner):
                self._do(task)
        except BaseException:
            self.stop()
            raise

    def _take(self, owner: str) -> Task | None:
        with self._choosing:
            while not self.performer.stopping:
                night = self.queue.night()
                if not self._next or night.refusal:
                    self._changed.clear()
                    tasks = self.queue.tasks()
                    self._next = deque(one for one in ready(tasks) if one.id not in self.refused and not night.refusal)
                    busy = any(task.state == "running" or task.owner not in (None, CLUSTER) for task in tasks.values())
                    if not (self._next or busy or (self.watch and not night.refusal)):
                        break
                if not self._next:
                    self._changed.wait(POLL)
                elif task := self.queue.claim(self._next.popleft().id, owner, night):
                    return task
        return None

    def _do(self, task: Task) -> None:
        project, pause = self.project, ""
        try:
            start: Run | dict[str, Any] = self.changes(task)
            if not Journal.of(project, task.run).exists:
                results = {str(one.branch): tip(project.root, one) for one in map(self.queue.get, task.after)}
                start = self.new_run(task, start_from=start_of(project.root, task, results))
            ending = self.performer.perform(task, self.queue, project, start, partial(self._tell, task)).reason
        except Paused as error:
            ending = pause = str(error)
        except (StrettoError, OSError) as error:
            ending = str(error)
        self.settle(task.id, pause, ending)
        self._changed.set()

    def new_run(self, task: Task, **more: str) -> Run:
        order = self.queue.order(task.id)
        options = {**self.changes(task), **more}
        project = Project(self.project.root, options, self.project.plugins)
        return Run.new(project, order.task, order.workflow, order.agent, task.run)

    def changes(self, task: Task) -> dict[str, Any]:
        """This shift's options for a task. The task's own win, but lists such as checks add up."""
        return {**combine(self.options, self.queue.order(task.id).options), **ON_BRANCH}

    def settle(self, id: int, pause: str, trouble: str) -> None:
        """Lets go of a task. `pause` says why it could not be started, and `trouble` why it may have to wait again."""
        with self.queue.changing(id) as task:
            task.state, task.reason = "paused" if pause else "waiting", pause
            self.queue.release(task)
            if task.state == "waiting" and trouble and not self.performer.stopping:
                self.refused[id] = trouble

    def _tell(self, task: Task, _: Run, event: events.Event) -> None:
        for listener in self.listeners:
            listener(task, event)
