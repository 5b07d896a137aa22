"""A TAKT workflow, read into the core's types."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from attrs import evolve

from stretto import (
    ABORT,
    COMPLETE,
    MAX_STEPS,
    Agent,
    Project,
    Step,
    UsageError,
    Workflow,
    locate,
    prompt,
    structure,
    unknown,
    unstructure,
    warn,
)
from stretto_flow import MAX_DEPTH, FlowKeys
from stretto_markers import AgentKeys, StepKeys
from stretto_takt import dialect, fragments, permissions, placement, rules
from stretto_takt.briefing import Briefing, checks
from stretto_takt.dialect import Monitor, StepFile, WorkflowFile
from stretto_takt.extras import Extras, extras
from stretto_takt.library import Library
from stretto_takt.plugin import KEY, SUFFIXES, SYSTEM, signs

UNLIMITED = 1_000_000


def translate(project: Project, path: Path) -> Workflow:
    path = Path(os.path.abspath(path))
    library = Library(project, path)
    try:
        workflow = Translator(library, path, StepFile(name="")).workflow()
    except UsageError as error:
        # One stray key makes a workflow of Stretto's own look like TAKT's.
        why = f" It is read as TAKT's because it has `{min(signs(project.catalog.document(path)))}`."
        raise UsageError(f"{error}{why if 'unknown key' in str(error) else ''}") from None
    if missing := ", ".join(sorted(library.missing)):
        warn(f"{path}: found nowhere: {missing}. For TAKT's built-in facets, install it or set STRETTO_TAKT_BUILTINS.")
    if tuning := ", ".join(sorted(library.tuning)):
        warn(f"{path}: these tune TAKT's own providers, and have no effect here: {tuning}.")
    return workflow


@contextmanager
def _at(where: str) -> Iterator[str]:
    """Gives an error a place, unless it has one."""
    try:
        yield where
    except (UsageError, ValueError) as error:
        raise UsageError(str(error) if str(error).startswith("/") else f"{where}: {str(error).lstrip(': ')}") from None


class Translator:
    """For one file. `call` is the step that called it, which is blank for the outermost."""

    def __init__(self, library: Library, path: Path, call: StepFile, caller: "Translator | None" = None) -> None:
        self.library, self.project, self.path = library, library.project, path
        self.depth: int = caller.depth + 1 if caller else 0
        self.file = file = dialect.read(self.project.catalog.document(path), WorkflowFile, str(path), library.tuning)
        self.values = fragments.arguments(file.subworkflow.params, call.args)
        library.tuning.update(["runtime"] if file.workflow_config.runtime else [])
        with _at(str(path)):
            placement.check_workflow(file, called=caller is not None)
            self.briefing: Briefing = Briefing(library, path, file, call, caller.briefing if caller else None)
            self.options = permissions.options(library, file.workflow_config, path.parent, file.capabilities)
            self.options |= permissions.options(library, call.overrides, path.parent)

    def workflow(self) -> Workflow:
        file = self.file
        with _at(str(self.path)) as source:
            steps = [self.step(table, source) for table in fragments.bind(file.steps, self.values)]
            names, tables = [step.name for step in steps], fragments.bind(file.loop_monitors, self.values)
        judges = [self.judge(table, number, names) for number, table in enumerate(tables, 1)]
        placement.check_references(self.project, [*steps, *judges])
        return Workflow(
            name=file.name or self.path.stem,
            description=file.description,
            source=source,
            steps=(*rules.watched(steps, judges), *judges),
            initial_step=file.initial_step,
            max_iterations=file.max_steps if isinstance(file.max_steps, int) else UNLIMITED,
        )

    def judge(self, table: Any, number: int, names: list[str]) -> Step:
        with _at(locate(table, default=str(self.path))) as where:
            monitor = structure(table, Monitor)
            for name in sorted({*monitor.cycle, *monitor.ignore_steps} - {*names}):
                raise UsageError(f"loop_monitors: {unknown('step', name, names)}")
            if not monitor.judge.get("rules"):
                raise UsageError("a loop monitor needs a judge that has rules.")
        own = {"name": f"loop-judge-{number}", "edit": False, "session": "refresh"}
        if not monitor.judge.keys() & {"instruction", "instruction_template"}:
            own["instruction"] = prompt(__file__, "judge", cycle=", ".join(monitor.cycle))
        step = self.step(monitor.judge | own, where, monitor=evolve(monitor, judge={}))
        return evolve(step, instruction=step.instruction.replace("{cycle_count}", str(monitor.threshold)))

    def step(
        self, table: Any, near: str, group: StepFile | None = None, pooled: bool = False, monitor: Monitor | None = None
    ) -> Step:
        with _at(locate(table, default=near)) as where:
            if next(self.library.steps) >= MAX_STEPS:
                raise UsageError(f"more than the limit of {MAX_STEPS:,} steps.")
            table = fragments.expand(self.library, table, self.path.parent)
            given = dialect.read(table, StepFile, where, self.library.tuning)
            given = placement.as_member(given, group, pooled) if group else given
            found = [one for one in rules.routes(given, where) if not (group and one.rule.interactive_only)]
            placement.check_step(given, found, member=group is not None)
            if given.has_agent and not monitor:
                given = self.library.config.applied(given, self.file.workflow_config)
            tagged = rules.tags(given.name, found)
            closing, own = self.briefing.closing(given, found, where) if given.has_agent else ("", Extras())
            context = {str(one.get("as")): one["type"] for one in given.system_inputs}
            kept = tuple(route.rule for route in found)
            own = evolve(own, delay=given.delay_before_ms / 1000, rules=kept, context=context, monitor=monitor)
            markers = StepKeys(given.on_no_status, closing, statuses=tuple(tagged) if group else ())
            return Step(
                name=given.name,
                description=given.description,
                source=where,
                agent=self.agent(given, tagged) if given.has_agent else None,
                instruction=self.briefing.instruction(given) if given.has_agent else "",
                keys={**unstructure(markers), **unstructure(self.kind(given, found, where)), KEY: unstructure(own)},
                pass_previous_response=given.pass_previous_response,
                fresh_conversation=given.session == "refresh",
                transitions=() if group else tuple(rules.transitions(given, found, where, called=self.depth > 0)),
            )

    def kind(self, given: StepFile, found: list[rules.Route], where: str) -> object:
        """The keys that only this kind of step has."""
        if given.has_agent:
            return checks(self.project, given, found)
        if given.kind == "system":
            return {SYSTEM: True}
        return self.group(given, found, where) if given.parallel else self.call(given, found)

    def agent(self, given: StepFile, tagged: dict[str, str]) -> Agent:
        system, usual = self.briefing.persona(given)
        options = self.options | permissions.options(self.library, given, self.path.parent, given.capabilities)
        model = permissions.model(self.library, given if given.model or given.provider else self.file.workflow_config)
        name = usual.name if usual and given.agent else Path(given.persona).stem[:40]
        patterns = AgentKeys({label: re.escape(tag) for label, tag in tagged.items()})
        return Agent(
            name=given.persona_name or name or given.name,
            source=str(self.path),
            keys=usual.keys if usual and not tagged else unstructure(patterns),
            prompt=system,
            tools=permissions.tools(self.library, given, options, usual.tools if usual else None),
            model=model or (usual.model if usual else None),
        )

    def group(self, given: StepFile, found: list[rules.Route], where: str) -> FlowKeys:
        split = isinstance(first := given.parallel[0], dict) and first.keys() & {"fixed", "pool"}
        listed = structure(first, dialect.Members, where) if split else dialect.Members(given.parallel)
        members = [self.step(table, where, given) for table in listed.fixed]
        members += [self.step(table, where, given, pooled=True) for table in listed.pool]
        offered = {label.casefold() for member in members for label in member.read(StepKeys).statuses}
        for route in found:
            if route.label and offered and route.label.casefold() not in offered:
                raise UsageError(f"{route.source}: no judge is called to decide '{route.label}'. Use all() or any().")
        return FlowKeys(parallel=tuple(members), concurrency=given.concurrency, edit_in_turn=True)

    def call(self, given: StepFile, found: list[rules.Route]) -> FlowKeys:
        if self.depth >= MAX_DEPTH:
            raise UsageError(f"calling '{given.call}' nests workflows deeper than the limit of {MAX_DEPTH}.")
        patterns = [f"{folder}/{{}}{suffix}" for folder in ("workflows", "pieces") for suffix in SUFFIXES]
        path = self.library.require("workflow", given.call, self.path.parent, *patterns)
        if not signs(self.project.catalog.document(path)) and not (given.args or given.vars):
            return FlowKeys(call=self.project.catalog.workflow(str(path)))
        self.library.tuning.update(["overrides"] if given.overrides.model or given.overrides.provider else [])
        called = Translator(self.library, path, given, self)
        workflow = called.workflow()
        returned = [rule.returns for step in workflow.steps for rule in extras(step).rules if rule.returns]
        endings = [COMPLETE, ABORT, *called.file.subworkflow.returns, *returned]
        for route in found:
            if route.label and route.label.casefold() not in map(str.casefold, endings):
                raise UsageError(f"{route.source}: {unknown(f'ending of {workflow.name}:', route.label, endings)}")
        return FlowKeys(call=workflow)
