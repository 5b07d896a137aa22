"""The one object through which plugins see a run."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, cast

from attrs import evolve

from stretto import events, instruction, models
from stretto.contributions import Model
from stretto.data import unstructure
from stretto.definitions import COMPLETE, Step, StepResult, Workflow
from stretto.errors import Failed, Interrupted, Paused
from stretto.messages import Reply, Request
from stretto.runners import Command, CommandResult, Shell
from stretto.settings import CoreSettings
from stretto.state import Conversation
from stretto.text import clip, encodable
from stretto.waiting import TICK, Background

if TYPE_CHECKING:
    from stretto.runs import Run

T = TypeVar("T")


class Scope:
    """One execution of a step, or, at the root, the run itself. Leaving it releases what it holds."""

    def __init__(self, run: "Run") -> None:
        self.run, self.project, self.state, self.models = run, run.project, run.state, run.models
        self.plugins, self.settings = run.project.plugins, run.project.settings
        self.root: Scope = self
        self.parent: Scope | None = None
        self.path = self.conversation_id = ""
        self.workflow, self.step = run.state.start.workflow, Step(name="")
        self.previous: StepResult | None = None
        self.exits = ExitStack()
        self._visit: int | None = None
        self._resources: dict[object, Any] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.exits.close()

    # Where it is

    @property
    def workspace(self) -> Path:
        return self.state.workspace

    @property
    def scratch(self) -> Path:
        """A temporary folder that commands can write to. It is gone when the run stops."""
        return self.root.resource(_scratch)

    @property
    def conversation(self) -> Conversation:
        return self.state.conversations[self.conversation_id]

    @property
    def can_edit(self) -> bool:
        return self.step.agent is not None and "edit" in self.plugins.access(self.step.agent.tools)

    @property
    def max_iterations(self) -> int:
        return self.settings.read(CoreSettings).max_iterations or self.state.start.workflow.max_iterations

    # Events and memory

    def emit(self, event: events.Event) -> None:
        self.run.emit(evolve(event, path=self.path))

    def notice(self, text: str, level: Literal["info", "warning"] = "info") -> None:
        self.emit(events.Notice(text=text, level=level))

    def record(self, key: str, value: object) -> None:
        """Keeps a value for this scope across restarts. It comes back as JSON's types."""
        self.emit(events.Recorded(key=key, value=unstructure(value)))

    def recall(self, key: str, default: Any = None) -> Any:
        return self.state.values.get((self.path, key), default)

    def once(self, key: str, compute: Callable[[], object]) -> Any:
        """The recorded value, computed and recorded first if there is none."""
        if (self.path, key) not in self.state.values:
            self.record(key, compute())
        return self.recall(key)

    def resource(self, factory: "Callable[[Scope], T]") -> T:
        """This scope's one `factory(scope)`. A factory puts its clean-up on `scope.exits`."""
        if factory not in self._resources:
            with self._lock:
                if factory not in self._resources:
                    self._resources[factory] = factory(self)
        return cast("T", self._resources[factory])

    def report(self, name: str) -> Path:
        """A file in `{report_dir}`. This runs outside the sandbox, so a link that an agent made is not followed."""
        file = self.workspace.resolve() / self.render("{report_dir}") / name.lstrip("/")
        if Path(os.path.realpath(file)) != file:
            raise Failed(f"The report {file} is behind a link. Remove the link, and resume.")
        return file

    def save_report(self, name: str, text: str) -> None:
        file = self.report(name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        file.write_text(text, encoding="utf-8", errors="replace")

    # Waiting

    def check_cancelled(self) -> None:
        if self.run.cancelled:
            raise Interrupted("Interrupted.")

    def wait(self, function: Callable[[], T]) -> T:
        """Calls a function that may block, and abandons it if the run is cancelled."""
        self.check_cancelled()
        return Background(function).result(self.check_cancelled)

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.check_cancelled()
            time.sleep(min(left, TICK))

    def ask(self, question: str, key: str = "") -> str:
        """A person's answer, now or from before a pause. `key` tells questions apart where their text cannot."""
        place = self.path, key or question
        if place not in self.state.answers:
            if place not in self.state.questions:
                self.emit(events.Asked(key=place[1], question=question))
            answer = self.wait(lambda: self.plugins.hook.stretto_ask(scope=self, question=question))
            if not answer or answer.isspace():
                raise Paused(question)
            self.emit(events.Answered(key=place[1], answer=encodable(answer)))
        return self.state.answers[place]

    # Commands and models

    @property
    def shell(self) -> Shell:
        return self.resource(_shell)

    def command(self, command: Command) -> CommandResult:
        """Runs it in the workspace. The output is filtered, and cut to the size of a tool's result."""
        shell = self.shell
        result = self.wait(lambda: shell.run(command))
        return CommandResult(result.exit_code, clip(self.filter(result.output), omitted=result.omitted))

    def filter(self, text: str) -> str:
        return encodable(reduce(lambda text, apply: apply(text), self.root.resource(_filters), text))

    def render(self, template: str) -> str:
        return instruction.render(self, template)

    def model(self, name: str) -> Model:
        if name not in self.models:
            provider, _, model = name.partition(":")
            self.models[name] = self.plugins.backends[provider].connect(self.root, model)
        return self.models[name]

    @property
    def unpriced(self) -> list[str]:
        return sorted(name for name, model in self.models.items() if not model.priced)

    def complete(self, request: Request) -> Reply:
        """Calls the model under the run's budget, with retries."""
        return models.complete(self, request)

    # Steps

    def child(
        self, step: Step, previous: StepResult | None, workflow: Workflow | None = None, visit: int | None = None
    ) -> "Scope":
        """The scope of a step inside this one. A workflow's loop gives itself, and counts its visits to the step."""
        child, slash = Scope(self.run), "/" if self.path else ""
        child.root, child.parent, child.step, child.previous = self.root, self, step, previous
        child.workflow, child._visit = workflow or self.workflow, visit
        child.path = f"{self.path}{slash}{step.name}" + (f"#{visit}" if visit else "")
        child.conversation_id = f"{self.conversation_id}{slash}{step.name}"
        return child

    def execute(self) -> StepResult:
        """Runs this scope's step, or gives the result that it already has."""
        self.check_cancelled()
        if self.path not in self.state.executions:
            self._begin()
        if (result := self.state.executions[self.path].result) is None:
            result = self.plugins.hook.stretto_run_step(scope=self)
            if result is None:
                raise Failed(f"No installed plugin runs the step '{self.step.name}'.")
            self.emit(events.StepFinished(result=result))
        return result

    def _begin(self) -> None:
        parent = self.parent.path if self.parent else ""
        # A step that only holds a workflow is free: the steps inside it count.
        counted = bool(self._visit) and not any(isinstance(part, Workflow) for part in self.project.parts(self.step))
        if counted and self.state.iterations >= self.max_iterations:
            reached = f"Reached the limit of {self.max_iterations} steps, which --max-iterations raises."
            raise Paused(reached, {"max_iterations": 2 * self.state.iterations})
        visit = self._visit or (self.state.executions[parent].step_iteration if parent else 1)
        self.emit(events.StepStarted(step=self.step.name, parent=parent, step_iteration=visit, counted=counted))

    def route(self, result: StepResult) -> str | None:
        """Where this result leads, or None if no transition takes it."""
        if result.next_step:
            return result.next_step
        for transition in self.step.transitions:
            condition, match = self.plugins.condition(transition.condition)
            if condition.holds(self, match, result):
                return transition.next_step
        return None if self.step.transitions else self.following

    @property
    def following(self) -> str:
        """The next step in the file, or `COMPLETE`."""
        return self.workflow.following[self.step.name] if self._visit else COMPLETE


def _shell(scope: Scope) -> Shell:
    if (chosen := scope.project.runner) is None:
        raise Failed("No installed plugin runs commands. Install plugins/shell from Stretto's repository.")
    return scope.exits.enter_context(chosen.open(scope))


def _filters(scope: Scope) -> list[Callable[[str], str]]:
    return list(scope.plugins.hook.stretto_filter(scope=scope))


def _scratch(scope: Scope) -> Path:
    return Path(scope.exits.enter_context(TemporaryDirectory(prefix="stretto-", ignore_cleanup_errors=True))).resolve()
