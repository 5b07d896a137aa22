"""A workflow file, read into the core's types."""

from pathlib import Path
from typing import Any, TypeVar

from attrs import evolve, field, fields_dict, frozen

from stretto import (
    MAX_STEPS,
    Agent,
    Project,
    Step,
    Transition,
    UsageError,
    Workflow,
    added_keys,
    locate,
    new_converter,
    setting,
    structure,
)
from stretto_markdown import tool_names

D = TypeVar("D", Step, Workflow)


@frozen
class TransitionFile:
    condition: str = field(metadata={"help": "A status, `always`, or a plugin's condition."})
    next_step: str = field(metadata={"help": "A step's name, COMPLETE or ABORT."})


@frozen(kw_only=True)
class StepFile:
    name: str
    description: str = ""
    agent: Agent | None = setting(None, "An agent's name, or the path of its Markdown file.")
    instruction: str = setting("", "What to do, with variables such as {task}.")
    instruction_template: str = setting("", "Another name for `instruction`.")
    model: str | None = setting(None, "provider:model, or an alias.")
    allowed_tools: tuple[str, ...] | None = setting(None, "Replaces the agent's tools.")
    pass_previous_response: bool = setting(True, "Whether the agent gets the previous step's final message.")
    fresh_conversation: bool = setting(False, "Whether the step starts a new conversation each time it runs.")
    transitions: tuple[Transition, ...] = setting((), "Tried in order.")


@frozen(kw_only=True)
class WorkflowFile:
    steps: tuple[Step, ...]
    name: str = ""
    description: str = ""
    initial_step: str | None = setting(None, "The step to start with, if not the first.")
    max_iterations: int = setting(10, "Steps to run, in all.")


def _as(kind: type[D], given: object, own: type, **changes: Any) -> D:
    """The file's `own` keys fill the fields of the same names, and the plugins' go into `keys`."""
    shared = {name: getattr(given, name) for name in fields_dict(own).keys() & fields_dict(kind).keys()}
    return kind(**shared | changes, keys=added_keys(given, own))


class WorkflowReader:
    """Plugins' keys are read by their types, so one that holds a `Step`, `Agent` or `Workflow` is resolved here too."""

    def __init__(self, project: Project, path: Path) -> None:
        self.project, self.path, self.called = project, path, 0
        self.fault: UsageError | None = None
        self.converter = new_converter()
        self.converter.register_structure_hook(Step, self.step)
        self.converter.register_structure_hook(Transition, self.transition)
        self.converter.register_structure_hook(Agent, self.reference)
        self.converter.register_structure_hook(Workflow, self.reference)

    def read(self) -> Workflow:
        data, kind = self.project.catalog.document(self.path), self.project.plugins.with_keys(WorkflowFile, Workflow)
        given = structure(data, kind, str(self.path), self.converter)
        if given.max_iterations < 1:
            raise UsageError(f"{locate(data, 'max_iterations')}: max_iterations must be 1 or more.")
        return _as(Workflow, given, WorkflowFile, name=given.name or self.path.stem, source=str(self.path))

    def step(self, data: Any, _: object) -> Step:
        given = self.converter.structure(data, self.project.plugins.with_keys(StepFile, Step))
        if given.instruction and given.instruction_template:
            raise ValueError("give instruction or instruction_template, not both.")
        agent = given.agent
        if agent:
            tools = agent.tools if given.allowed_tools is None else tool_names(given.allowed_tools)
            agent = evolve(agent, tools=tools, model=given.model or agent.model)
        elif given.model or given.allowed_tools is not None:
            raise ValueError("model and allowed_tools belong on a step that has an agent.")
        instruction = given.instruction or given.instruction_template
        return _as(Step, given, StepFile, source=locate(data), agent=agent, instruction=instruction)

    def transition(self, data: Any, _: object) -> Transition:
        given = self.converter.structure(data, TransitionFile)
        return Transition(given.condition, given.next_step, locate(data, "next_step"))

    def reference(self, data: Any, kind: type) -> Agent | Workflow:
        find = self.project.catalog.agent if kind is Agent else self.project.catalog.workflow
        try:
            # Reading goes on after a fault, but only the first is shown, and each costs a search for the nearest name.
            if self.fault:
                raise self.fault
            # Each call holds a copy, so the limit cannot wait until all are made.
            if self.called > MAX_STEPS:
                raise UsageError(f"the calls before this make more than the limit of {MAX_STEPS:,} steps.")
            found = find(self.converter.structure(data, str), self.path.parent)
        except UsageError as error:
            self.fault = error
            # As a ValueError it gains this file's line.
            raise ValueError(str(error)) from None
        if isinstance(found, Workflow):
            self.called += sum(isinstance(part, Step) for part in self.project.walk(found))
        return found
