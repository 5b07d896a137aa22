"""A project's root, with the plugins, settings and definitions that apply there."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import attrs

from stretto.catalog import Catalog
from stretto.contributions import Workspace
from stretto.definitions import ABORT, COMPLETE, Step, Workflow
from stretto.documents import read_text
from stretto.errors import UsageError, unknown
from stretto.plugins import Plugins
from stretto.runners import Runner
from stretto.secrets import holds_secret
from stretto.settings import Settings

MAX_STEPS = 1000
T = TypeVar("T")


class Project:
    """`options` are settings by name, over those in files. `stored` is for resuming: see `Settings`."""

    def __init__(
        self,
        folder: str | Path = ".",
        options: Mapping[str, Any] | None = None,
        plugins: Plugins | None = None,
        stored: Mapping[str, Any] | None = None,
    ) -> None:
        self.folder = Path(folder).resolve()
        if not self.folder.is_dir():
            raise UsageError(f"{self.folder}: no such folder.")
        self.root = next((one for one in (self.folder, *self.folder.parents) if (one / ".git").exists()), self.folder)
        self.home = Path(os.environ.get("STRETTO_HOME") or "~/.stretto").expanduser().resolve()
        self.plugins = plugins or Plugins()
        self.catalog = Catalog(self)
        self._options, self._stored = options or {}, stored

    @cached_property
    def settings(self) -> Settings:
        return Settings(self.plugins, self.home, self.root, self._options, self._stored)

    @cached_property
    def runner(self) -> Runner | None:
        return self._choose("runner", self.plugins.by_name("stretto_runners"), ("sandbox", "local"))

    @cached_property
    def workspace(self) -> Workspace | None:
        return self._choose("workspace", self.plugins.by_name("stretto_workspaces"), ("git",))

    def _choose(self, kind: str, installed: Mapping[str, T], usual: tuple[str, ...]) -> T | None:
        """Only a setting can put another in the place of the usual ones: installing a plugin cannot."""
        if (chosen := self.settings.values.get(kind, "")) and chosen not in installed:
            raise UsageError(unknown(kind, chosen, installed))
        return next((installed[name] for name in (chosen, *usual) if name in installed), None)

    def read(self, path: Path) -> str:
        """A definition file's text. A cloned repository cannot use a link to have the user's files sent to a model."""
        root, given = os.path.join(self.root, ""), os.path.normpath(path)
        if given.startswith(root) and (real := os.path.realpath(path)) != given and self.root != Path.home():
            if not real.startswith(root):
                raise UsageError(f"{path}: a link to somewhere outside the project is not read.")
            if "/.git/" in real[len(root) - 1 :].lower() or holds_secret(real):
                raise UsageError(f"{path}: a link to a file that may hold credentials is not read.")
        return read_text(path)

    def parts(self, step: Step) -> Iterator[Step | Workflow]:
        """The steps and workflows that a composite step holds in its plugins' keys."""
        for keys in self.plugins.keys:
            if keys.owner is Step and step.keys.keys() & attrs.fields_dict(keys.fields).keys():
                for value in attrs.astuple(step.read(keys.fields), recurse=False):
                    items = value if isinstance(value, tuple) else (value,)
                    yield from (item for item in items if isinstance(item, Step | Workflow))

    def kinds(self, step: Step) -> list[str]:
        """The keys that make it a plugin's to run. A sound step has one, or else an agent."""
        return [kind for keys in self.plugins.keys for kind in keys.kinds if kind in step.keys]

    def walk(self, part: Step | Workflow) -> Iterator[Step | Workflow]:
        """This, and everything inside it."""
        yield part
        for inner in part.steps if isinstance(part, Workflow) else self.parts(part):
            yield from self.walk(inner)

    def check(self, workflow: Workflow) -> None:
        """Raises `UsageError` for the first thing that would keep the workflow from running."""
        steps = 0
        for part in self.walk(workflow):
            if isinstance(part, Workflow):
                _check_routes(part)
            elif (steps := steps + 1) > MAX_STEPS:
                raise UsageError(f"{workflow.source}: more than the limit of {MAX_STEPS:,} steps.")
            else:
                self._check_step(part)

    def _check_step(self, step: Step) -> None:
        if (step.agent is not None) + len(self.kinds(step)) != 1:
            kinds = (kind for keys in self.plugins.keys for kind in keys.kinds if hasattr(keys.fields, kind))
            offered = ", ".join(["agent", *kinds])
            raise UsageError(f"{step.source}: step '{step.name}' needs exactly one of: {offered}.")
        if not step.name or "/" in step.name or "#" in step.name or step.name in (COMPLETE, ABORT):
            raise UsageError(
                f"{step.source}: a step cannot be named '{step.name}'. Avoid /, #, {COMPLETE} and {ABORT}."
            )
        if step.agent and (missing := [name for name in step.agent.tools if not self.plugins.tool(name)]):
            problem = unknown("tool", missing[0], self.plugins.tools)
            raise UsageError(f"{step.source or step.agent.source}: agent '{step.agent.name}': {problem}")
        for transition in step.transitions:
            try:
                self.plugins.condition(transition.condition)
            except UsageError as error:
                raise UsageError(f"{transition.source or step.source}: {error}") from None
        self.plugins.hook.stretto_check_step(project=self, step=step)


def _check_routes(workflow: Workflow) -> None:
    names: set[str] = set()
    for step in workflow.steps:
        if step.name in names:
            raise UsageError(f"{step.source}: there is already a step named '{step.name}'.")
        names.add(step.name)
    if not names:
        raise UsageError(f"{workflow.source}: a workflow needs at least one step.")
    if workflow.initial_step and workflow.initial_step not in names:
        raise UsageError(f"{workflow.source}: initial_step: {unknown('step', workflow.initial_step, names)}")
    targets = names | {COMPLETE, ABORT}
    for step in workflow.steps:
        for transition in step.transitions:
            if transition.next_step not in targets:
                raise UsageError(
                    f"{transition.source or step.source}: {unknown('step', transition.next_step, targets)}"
                )
