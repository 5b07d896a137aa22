"""Every hook. A plugin implements any of them under `@hookimpl`, and names only the arguments that it uses."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from stretto import contributions as given
    from stretto.definitions import Definition, Step, StepResult
    from stretto.errors import Outcome
    from stretto.events import Event
    from stretto.messages import Request, ToolCall
    from stretto.project import Project
    from stretto.runners import Runner
    from stretto.scope import Scope
    from stretto.tools import Tool, Toolset

hookimpl = pluggy.HookimplMarker("stretto")
hookspec = pluggy.HookspecMarker("stretto")

# The five at the heart


@hookspec
def stretto_agent_sources(project: "Project", kind: "given.Kind") -> "Iterable[given.Entry]":
    """Agents, microagents and workflows. `kind` is the one wanted; entries of other kinds are passed over."""


@hookspec
def stretto_triggers() -> "Iterable[given.Trigger]":
    """Ways for a microagent to become active."""


@hookspec
def stretto_tools() -> "Iterable[Tool | Toolset]":
    """Tools that agents can list."""


@hookspec
def stretto_backends() -> "Iterable[given.Backend]":
    """Model providers, by the prefix of `provider:model`."""


@hookspec
def stretto_conditions() -> "Iterable[given.Condition]":
    """Transition conditions, and how a reply yields a status. The first whose pattern matches decides."""


# Declarations


@hookspec
def stretto_settings() -> Iterable[type]:
    """Attrs classes whose fields, made with `setting`, are settings and options."""


@hookspec
def stretto_keys() -> "Iterable[given.Keys]":
    """The keys that this plugin owns in definitions."""


@hookspec
def stretto_commands() -> "Iterable[given.Subcommand]":
    """Subcommands of `stretto`."""


@hookspec
def stretto_runners() -> "Iterable[Runner]":
    """Ways to run commands. The setting `runner` chooses one."""


@hookspec
def stretto_workspaces() -> "Iterable[given.Workspace]":
    """Places for a run to work in. The setting `workspace` chooses one."""


@hookspec(firstresult=True)
def stretto_read_definition(project: "Project", kind: "given.Kind", path: Path) -> "Definition | None":
    """The definition in a file, if its format is this plugin's."""


@hookspec
def stretto_check_step(project: "Project", step: "Step") -> None:
    """Raises `UsageError` for a step that could not run."""


# The life of a run


@hookspec
def stretto_prepare(scope: "Scope") -> None:
    """Before a run starts or resumes, and before anything is stored. `UsageError` refuses it."""


@hookspec
def stretto_start(scope: "Scope") -> None:
    """Once the workspace is open, before any step; on resuming too."""


@hookspec(firstresult=True)
def stretto_run_step(scope: "Scope") -> "StepResult | None":
    """Runs `scope.step`, if it is this plugin's kind. A wrapper sees every step."""


@hookspec(firstresult=True)
def stretto_variable(scope: "Scope", name: str) -> str | None:
    """The value of `{name}` in an instruction."""


@hookspec
def stretto_instructions(scope: "Scope") -> str | None:
    """A paragraph to add to the step's instruction."""


@hookspec(firstresult=True)
def stretto_authorise(scope: "Scope", action: "ToolCall | Request | given.Move") -> str | None:
    """A reason to refuse. A refused call is an error result; a refused request or move pauses the run."""


@hookspec
def stretto_filter(scope: "Scope") -> Callable[[str], str] | None:
    """A function that each tool's and command's output passes through before it is sent or recorded."""


@hookspec(firstresult=True)
def stretto_review(scope: "Scope", result: "StepResult") -> "given.FollowUp | given.Question | None":
    """Called when the model stops calling tools. The first objection wins; raise `Failed` to fail the run."""


@hookspec(firstresult=True)
def stretto_compact(scope: "Scope", request: "Request", overflow: bool) -> str | None:
    """A summary to start the conversation again from. Called before each request, and after one overflows."""


@hookspec(firstresult=True)
def stretto_ask(scope: "Scope", question: str) -> str | None:
    """A person's answer. With none, the run pauses."""


@hookspec
def stretto_event(scope: "Scope", event: "Event") -> None:
    """Receives each event, one at a time, with the run's own scope. An error here stops the run."""


@hookspec(firstresult=True)
def stretto_display(scope: "Scope") -> "Callable[[Event], None] | None":
    """A listener that shows a run to the person who started it from the command line."""


@hookspec
def stretto_finish(scope: "Scope", outcome: "Outcome") -> Mapping[str, Any] | None:
    """Called on every outcome. What it returns joins the `details` of `RunFinished`."""
