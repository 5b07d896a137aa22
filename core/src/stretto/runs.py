"""A run from its first event to its last."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from stretto import events
from stretto.contributions import Model
from stretto.definitions import COMPLETE, Step, Workflow
from stretto.documents import MAX_BYTES
from stretto.errors import FINAL, Failed, Interrupted, Outcome, Paused, Stop, UsageError, describe
from stretto.models import choose_model
from stretto.plugins import Plugins
from stretto.project import Project
from stretto.scope import Scope
from stretto.state import State
from stretto.text import encodable, paragraphs
from stretto.workflow import run_workflow

Listener = Callable[[events.Event], None]


class Run:
    """Make one with `new` or `resume`, then `execute` it once."""

    def __init__(self, project: Project, state: State, first: events.Event) -> None:
        self.project, self.state, self.id = project, state, state.start.run
        self.attended = False
        """Whether a person started it from the command line, and so may be shown things and asked."""
        self.budgeted = False
        """Set, in `stretto_prepare`, by a plugin that limits what the run spends."""
        self.cancelled = False
        self.error: Exception | None = None
        """What stopped it, if anything did."""
        self.listeners: list[Listener] = []
        self.models: dict[str, Model] = {}
        """The connections, by `provider:model`. All that its agents name are there before it starts."""
        self.scope = Scope(self)
        # Until the run is known to be sound, nothing hears of it and nothing is stored.
        self._held: list[events.Event] | None = [first]
        self._lock = threading.RLock()
        self._over = False

    @staticmethod
    def new_id() -> str:
        return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}"

    @classmethod
    def new(
        cls, project: Project, task: str, workflow: str | Workflow | None = None, agent: str | None = None, id: str = ""
    ) -> "Run":
        """Freezes the definitions. `workflow` and `agent` are names or files."""
        project.plugins.require_whole()
        settings = project.settings.carried
        if not task.strip():
            raise UsageError("The task is empty.")
        if len(task.encode(errors="replace")) > MAX_BYTES:
            raise UsageError("The task is larger than the limit of 1 MB. Put it in a file, and name that in the task.")
        if workflow and agent:
            raise UsageError("Give a workflow or an agent, not both.")
        if agent:
            found = project.catalog.agent(agent)
            name = found.name.replace("/", "-").replace("#", "-")
            workflow = Workflow(name=name, source=found.source, steps=(Step(name=name, agent=found),))
        elif not isinstance(workflow, Workflow):
            workflow = project.catalog.workflow(workflow or "default")
        project.check(workflow)
        project.catalog.warn_of_slips()
        start = events.RunStarted(
            run=id or cls.new_id(),
            task=encodable(task),
            project=str(project.root),
            workflow=workflow,
            microagents=project.catalog.microagents(),
            settings=settings,
        )
        return cls(project, State(start), start)

    @classmethod
    def resume(
        cls,
        history: Iterable[events.Event],
        answer: str | None = None,
        options: Mapping[str, Any] | None = None,
        plugins: Plugins | None = None,
        folder: Path | None = None,
    ) -> "Run":
        """Goes on from stored events. `answer` is for the oldest open question; `folder`, if the project has moved."""
        state = State.replay(history)
        if state.finished and state.finished.outcome in FINAL:
            raise UsageError(f"Run {state.start.run} has {state.finished.outcome}; there is nothing to resume.")
        if answer is not None and not (state.questions and answer.strip()):
            raise UsageError("The answer is empty." if state.questions else "This run has no open question to answer.")
        project = Project(folder or state.start.project, options, plugins, stored=state.settings)
        project.plugins.require_whole()
        project.check(state.start.workflow)
        state.apply(resumed := events.RunResumed(settings=project.settings.carried))
        run = cls(project, state, resumed)
        if answer is not None:
            path, key = next(iter(state.questions))
            run.emit(events.Answered(path=path, key=key, answer=encodable(answer)))
        return run

    def cancel(self) -> None:
        """Ends the run as interrupted. Safe from any thread or signal handler."""
        self.cancelled = True

    def emit(self, event: events.Event) -> None:
        with self._lock:
            if self._over:
                raise Interrupted("The run is over.")
            self.state.apply(event)
            if self._held is None:
                self._deliver(event)
            else:
                self._held.append(event)

    def _deliver(self, event: events.Event) -> None:
        try:
            self.project.plugins.hook.stretto_event(scope=self.scope, event=event)
            for listener in self.listeners:
                listener(event)
        except Stop:
            raise
        except Exception as error:
            raise Failed(f"An event could not be recorded: {describe(error)}") from error

    def execute(self) -> events.RunFinished:
        """Raises `UsageError` if the run cannot start. From then on, every ending is an outcome."""
        with self.scope:
            self._prepare()
            try:
                outcome, reason = self._work()
            except Exception as error:
                self.error, reason = error, describe(error)
                outcome = error.outcome if isinstance(error, Stop) else "failed"
            except BaseException:
                self.cancel()
                self._finish("interrupted", "Interrupted.")
                raise
            return self._finish(outcome, reason)

    def _prepare(self) -> None:
        project, scope = self.project, self.scope
        for part in project.walk(self.state.start.workflow):
            if isinstance(part, Step) and part.agent:
                scope.model(choose_model(project, part.agent.model))
        # A mistake in choosing either is found before anything is stored.
        _ = project.runner, project.workspace
        project.plugins.hook.stretto_prepare(scope=scope)
        project.plugins.require_whole()
        if not self.budgeted:
            scope.notice("No plugin limits what this run may spend. Stretto's own is `limits`.", "warning")

    def announce(self) -> None:
        """Lets plugins hear of the run, and so store it. `execute` does this once the run is known to be sound."""
        held, self._held = self._held or [], None
        for event in held:
            self._deliver(event)

    def _work(self) -> tuple[Outcome, str]:
        self.announce()
        folder = chosen.open(self.scope) if (chosen := self.project.workspace) else self.project.root
        self.emit(events.WorkspaceOpened(folder=str(folder)))
        self.project.plugins.hook.stretto_start(scope=self.scope)
        last = run_workflow(self.scope, self.state.start.workflow)
        if last.next_step == COMPLETE:
            return "completed", ""
        return "aborted", paragraphs(f"Step '{last.step}' led to ABORT.", last.text)

    def _finish(self, outcome: Outcome, reason: str) -> events.RunFinished:
        details: dict[str, Any] = {}
        # One plugin's failure must not keep another from saving the work.
        for _, finish in self.project.plugins.each("stretto_finish", scope=self.scope, outcome=outcome):
            try:
                details |= finish() or {}
            except Exception as error:
                outcome, reason = "failed", _besides(reason, error)
        top = [one for one in self.state.executions.values() if not one.parent]
        steps = tuple(events.StepSummary(one.step, one.result.status if one.result else None) for one in top)
        limits, usage = self.error.higher_limits if isinstance(self.error, Paused) else {}, self.state.usage
        finished = events.RunFinished(
            run=self.id, outcome=outcome, reason=reason, steps=steps, usage=usage, higher_limits=limits, details=details
        )
        with self._lock:
            self._over = True
            try:
                self.state.apply(finished)
                self.project.plugins.hook.stretto_event(scope=self.scope, event=finished)
            except Exception as error:
                finished = evolve(finished, outcome="failed", reason=_besides(reason, error))
            for listener in self.listeners:
                listener(finished)
        return finished


def _besides(reason: str, error: Exception) -> str:
    return reason if describe(error) in reason else paragraphs(reason, describe(error))


def run(
    task: str,
    *,
    workflow: str | Workflow | None = None,
    agent: str | None = None,
    model: str | None = None,
    folder: str | Path = ".",
    on_event: Listener | None = None,
    plugins: Iterable[object] = (),
    **options: Any,
) -> events.RunFinished:
    """Runs a workflow or one agent, as `stretto run` does. `options` are settings, by name."""
    project = Project(folder, {"override_model": model, **options}, Plugins(*plugins))
    started = Run.new(project, task, workflow, agent)
    started.listeners += [on_event] if on_event else []
    return started.execute()
