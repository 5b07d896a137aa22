"""A TAKT workflow, read into the core's types."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

from attrs import evolve

from stretto import (
    ABORT,
    COMPLETE,
    Agent,
    Project,
    Step,
    Transition,
    UsageError,
    Workflow,
    locate,
    paragraphs,
    prompt,
    structure,
    unknown,
    unstructure,
    warn,
)
from stretto_checks import CheckKeys
from stretto_flow import MAX_DEPTH, MAX_STEPS, FlowKeys
from stretto_markers import AgentKeys, StepKeys
from stretto_takt import briefing, dialect, fragments, permissions, placement, rules
from stretto_takt.config import Config
from stretto_takt.dialect import LoopMonitor, StepFile, WorkflowFile
from stretto_takt.extras import NOT_NEEDED, Extras, Monitor, extras
from stretto_takt.library import Library
from stretto_takt.plugin import KEY, SUFFIXES, signs

UNLIMITED = 1_000_000
NO_EXTRAS = Extras()


class Load:
    """What a workflow shares with those that it calls."""

    def __init__(self, project: Project, path: Path) -> None:
        self.project, self.config = project, Config(project)
        self.library = Library(project, path, "ja" if self.config.values.get("language") == "ja" else "en")
        self.tuning: set[str] = set()
        self.steps = 0


def translate(project: Project, path: Path) -> Workflow:
    path = Path(os.path.abspath(path))
    load = Load(project, path)
    try:
        workflow = Translator(load, path).workflow()
    except UsageError as error:
        # One stray key makes a workflow of Stretto's own look like TAKT's.
        why = f" It is read as TAKT's because it has `{min(signs(project.catalog.document(path)))}`."
        raise UsageError(f"{error}{why if 'unknown key' in str(error) else ''}") from None
    if missing := ", ".join(sorted(load.library.missing)):
        warn(f"{path}: found nowhere: {missing}. For TAKT's built-in facets, install it or set STRETTO_TAKT_BUILTINS.")
    if tuning := ", ".join(sorted(load.tuning)):
        warn(f"{path}: these tune TAKT's own providers, and have no effect here: {tuning}.")
    return workflow


@contextmanager
def _at(where: str) -> Iterator[None]:
    """Gives an error a place, unless it has one."""
    try:
        yield
    except (UsageError, ValueError) as error:
        raise UsageError(str(error) if str(error).startswith("/") else f"{where}: {str(error).lstrip(': ')}") from None


class Translator:
    def __init__(
        self, load: Load, path: Path, caller: "Translator | None" = None, call: StepFile | None = None
    ) -> None:
        self.load, self.library, self.path = load, load.library, path
        self.depth: int = caller.depth + 1 if caller else 0
        self.file = file = dialect.read(load.project.catalog.document(path), WorkflowFile, str(path), load.tuning)
        self.values = fragments.arguments(file.subworkflow.params, call.args if call else {})
        with _at(str(path)):
            if caller and not file.subworkflow.callable:
                raise UsageError("subworkflow.callable is false, so it cannot be called.")
            if isinstance(file.max_steps, int) and file.max_steps < 1:
                raise UsageError("max_steps must be 1 or more.")
            if scripts := set(file.workflow_config.runtime.prepare) - {"node", "gradle"}:
                raise UsageError(f"runtime.prepare: make {min(scripts)} the `setup` command in .stretto/config.yaml.")
            load.tuning.update(["runtime"] if file.workflow_config.runtime.prepare else [])
            self.briefing: briefing.Briefing = briefing.Briefing(
                self.library, path, file, call.vars if call else {}, caller.briefing if caller else None
            )
            self.options = permissions.options(self.library, file.workflow_config, file.capabilities, path.parent)
            self.options |= permissions.options(self.library, call.overrides, (), path.parent) if call else {}

    def workflow(self) -> Workflow:
        file = self.file
        with _at(str(self.path)):
            steps = [self.step(data) for data in fragments.bind(file.steps, self.values)]
            if not steps:
                raise UsageError("a workflow needs at least one step.")
            steps = self.with_monitors(steps, fragments.bind(file.loop_monitors, self.values))
        workflow = Workflow(
            name=file.name or self.path.stem,
            description=file.description,
            source=str(self.path),
            steps=tuple(steps),
            initial_step=file.initial_step,
            max_iterations=file.max_steps if isinstance(file.max_steps, int) else UNLIMITED,
        )
        placement.check_references(self.load.project, workflow)
        return workflow

    def with_monitors(self, steps: list[Step], tables: list[Any]) -> list[Step]:
        """Each monitor's judge becomes a step, which the cycle's last step turns to when it has gone round enough."""
        names, judges = [step.name for step in steps], []
        for number, table in enumerate(tables):
            with _at(locate(table, default=str(self.path))):
                given = structure(table, LoopMonitor)
                for name in sorted({*given.cycle, *given.ignore_steps} - {*names}):
                    raise UsageError(f"loop_monitors: {unknown('step', name, names)}")
                monitor = Monitor(given.cycle, given.threshold, given.ignore_steps)
                judge = structure(given.judge, dict[str, Any])
                if not judge.get("rules"):
                    raise UsageError("a loop monitor's judge needs rules.")
                if not judge.keys() & {"instruction", "instruction_template"}:
                    judge["instruction"] = prompt(__file__, "judge", cycle=", ".join(given.cycle))
                own = {"name": f"loop-judge-{number + 1}", "edit": False, "session": "refresh"}
                step = self.step(judge | own, Extras(monitor=monitor), locate(table))
            judges.append(evolve(step, instruction=step.instruction.replace("{cycle_count}", str(given.threshold))))
            pairs = zip(steps, [*names[1:], COMPLETE], strict=True)
            steps = [rules.watched(one, following, number, monitor, step.name) for one, following in pairs]
        if judges and not steps[-1].transitions:
            steps[-1] = evolve(steps[-1], transitions=(Transition("always", COMPLETE),))
        return [*steps, *judges]

    def step(self, data: Any, extra: Extras = NO_EXTRAS, where: str = "", group: StepFile | None = None) -> Step:
        where = locate(data, default=where or str(self.path))
        with _at(where):
            self.load.steps += 1
            if self.load.steps > MAX_STEPS:
                raise UsageError(f"more than the limit of {MAX_STEPS:,} steps.")
            data = fragments.expand(self.library, data, self.path.parent)
            given = dialect.read(data, StepFile, where, self.load.tuning)
            given, member_rules = _split_rules(placement.inheriting(given, group) if group else given)
            found = [one for one in rules.routes(given.rules, where) if not (group and one.rule.interactive_only)]
            placement.check_step(given, found, member=group is not None)
            extra = evolve(
                extra,
                delay=given.delay_before_ms / 1000,
                rules=tuple(evolve(route.rule, condition=route.condition) for route in found),
                context={str(one.get("as")): one["type"] for one in given.system_inputs},
            )
            markers = StepKeys(given.on_no_status, statuses=tuple(rules.tags(given.name, found)) if group else ())
            step = Step(
                name=given.name,
                description=given.description,
                source=where,
                keys={**unstructure(markers), KEY: unstructure(extra)},
                pass_previous_response=given.pass_previous_response,
                fresh_conversation=given.session == "refresh",
                transitions=() if group else tuple(self.transitions(given, found, where)),
            )
            if given.has_agent:
                return self.with_agent(step, given, found)
            if given.kind == "system":
                return evolve(step, keys={**step.keys, "takt_system": True})
            flow = self.group(given, found, member_rules, where) if given.parallel else self.call(given, found)
            return evolve(step, keys={**step.keys, **unstructure(flow)})

    def with_agent(self, step: Step, given: StepFile, found: list[rules.Route]) -> Step:
        named = given.provider or self.file.workflow_config.provider or self.load.config.values.get("provider")
        if not extras(step).monitor:
            given = self.load.config.applied(given, permissions.provider(named))
        guidance, offer = self.briefing.guidance(given)
        reports, schema = briefing.reports(given, step.source), self.briefing.schema(given)
        tagged, checks = rules.tags(given.name, found), briefing.checks(given, found)
        if checks.checks and not any(keys.fields is CheckKeys for keys in self.load.project.plugins.keys):
            raise UsageError("quality_gates has a command, which needs the plugin `checks`.")
        attended_tags = rules.appendices(found, tagged, attended=True)
        optional = prompt(__file__, "optional", description=given.description) if NOT_NEEDED in tagged else ""
        closing = paragraphs(
            attended_tags and "{takt:attended_tags}",
            rules.appendices(found, tagged, attended=False),
            given.status_rules_prompt,
            optional,
            offer,
            self.briefing.demands(given, reports, schema),
        )
        extra = evolve(
            extras(step),
            reports=tuple(one.name for one in reports),
            schema=schema,
            guidance=guidance,
            attended_tags=attended_tags,
        )
        keys = {**step.keys, **unstructure(checks), "status_rules_prompt": closing, KEY: unstructure(extra)}
        return evolve(step, agent=self.agent(given, tagged), instruction=self.briefing.instruction(given), keys=keys)

    def transitions(self, given: StepFile, found: list[rules.Route], where: str) -> Iterator[Transition]:
        for table in given.transitions:
            yield evolve(structure(table, Transition, where), source=locate(table, "next_step", where))
        for route in found:
            rule = route.rule
            if not (rule.next or rule.returns or rule.requires_user_input):
                raise UsageError(f"{route.source}: a rule needs next or return.")
            # With no caller to act on the label, a return is not a success.
            ending = COMPLETE if self.depth else ABORT
            target = given.name if rule.requires_user_input else ending if rule.returns else rule.next
            yield Transition(route.condition, target, route.source)

    def agent(self, given: StepFile, tagged: dict[str, str]) -> Agent:
        system, usual = self.briefing.persona(given)
        options = self.options | permissions.options(self.library, given, given.capabilities, self.path.parent)
        chooser = given if given.model or given.provider else self.file.workflow_config
        model = permissions.model(self.load.project, chooser)
        unused = [key for key in ("provider", "model") if getattr(chooser, key) and not model]
        self.load.tuning.update(unused, {key for owner, key in options if owner != "provider"} - {"allowed_tools"})
        patterns = AgentKeys({label: re.escape(tag) for label, tag in tagged.items()})
        return Agent(
            name=given.persona_name
            or (usual.name if usual and given.agent else Path(given.persona).stem[:40])
            or given.name,
            source=str(self.path),
            keys=usual.keys if usual and not tagged else unstructure(patterns),
            prompt=system,
            tools=permissions.tools(self.library, given, options, usual.tools if usual else None),
            model=model or (usual.model if usual else None),
        )

    def group(self, given: StepFile, found: list[rules.Route], member_rules: dict[str, Any], where: str) -> FlowKeys:
        split = isinstance(first := given.parallel[0], dict) and first.keys() & {"fixed", "pool"}
        listed = structure(first, dialect.Members, where) if split else dialect.Members(given.parallel)
        forgiving = any('"error"' in route.aggregate for route in found)
        members = []
        for index, table in enumerate([*listed.fixed, *listed.pool]):
            if isinstance(table := fragments.expand(self.library, table, self.path.parent), dict):
                own = structure(member_rules.get(str(table.get("name")), table.get("rules") or ()), tuple[Any, ...])
                if not own and index >= len(listed.fixed):
                    raise UsageError(f"'{table.get('name')}' is in the pool, and so needs rules.")
                table = copy(table)
                table["rules"] = [*own, {"condition": NOT_NEEDED}] if index >= len(listed.fixed) else own
            members.append(self.step(table, Extras(error_label="error" if forgiving else None), where, given))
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
        if not signs(self.load.project.catalog.document(path)) and not (given.args or given.vars):
            return FlowKeys(call=self.load.project.catalog.workflow(str(path)))
        self.load.tuning.update(["overrides"] if given.overrides.model or given.overrides.provider else [])
        called = Translator(self.load, path, self, given)
        workflow = called.workflow()
        returned = [rule.returns for step in workflow.steps for rule in extras(step).rules if rule.returns]
        endings = [COMPLETE, ABORT, *called.file.subworkflow.returns, *returned]
        for route in found:
            if route.label and route.label.casefold() not in map(str.casefold, endings):
                raise UsageError(f"{route.source}: {unknown(f'ending of {workflow.name}:', route.label, endings)}")
        return FlowKeys(call=workflow)


def _split_rules(given: StepFile) -> tuple[StepFile, dict[str, Any]]:
    """A step that uses a parallel fragment gives its own rules under `self`, and its members' under `parallel`."""
    if not (given.rules and isinstance(given.rules[0], dict) and "self" in given.rules[0]):
        return given, {}
    own = structure(given.rules[0]["self"], tuple[Any, ...], "rules")
    return evolve(given, rules=own), structure(given.rules[0].get("parallel") or {}, dict[str, Any], "rules")
