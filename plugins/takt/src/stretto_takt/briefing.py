"""What a step's agent is told: its persona, facets, instruction, reports and schema."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from attrs import evolve

from stretto import Agent, Project, UsageError, fill, paragraphs, prompt, structure, unknown
from stretto_checks import Check, CheckKeys
from stretto_takt.dialect import FacetPool, Gate, Report, StepFile, WorkflowFile
from stretto_takt.extras import NOT_NEEDED, Extras
from stretto_takt.library import PATH, Library
from stretto_takt.rules import Route, appendices, tags

RENAMED = {
    "max_steps": "{max_iterations}",
    "max_movements": "{max_iterations}",
    "movement_iteration": "{step_iteration}",
    "review_scope": "{git_change}",
}
# The first of these words in a persona's name says which of Stretto's agents can stand in for it.
STAND_INS = {
    "security": "security-reviewer",
    "performance": "performance-reviewer",
    "supervisor": "supervisor",
    "reviewer": "architect",
    "planner": "planner",
    "coder": "coder",
}
BARE_NAME = re.compile(r"[\w@./-]+", re.ASCII)


class Briefing:
    """For one workflow. It sees the section maps, variables and shared rules of those that called it."""

    def __init__(self, library: Library, path: Path, file: WorkflowFile, call: StepFile, caller: Self | None) -> None:
        self.library, self.path, self.pools = library, path, file.facet_pools
        maps = {kind: getattr(file, kind) for kind in ("personas", "policies", "knowledge", "instructions", "schemas")}
        maps["output-contracts"] = file.output_contracts | file.report_formats
        self.sections: dict[tuple[str, str], tuple[str, Path]] = dict(caller.sections) if caller else {}
        self.sections |= {(kind, name): (value, path) for kind in maps for name, value in maps[kind].items()}
        self.values: dict[str, str] = (caller.values if caller else {}) | call.vars
        self.shared: dict[str, str] = dict(caller.shared) if caller else {}
        for name in (rule if isinstance(rule, str) else rule.ref for rule in file.all_steps.get("rules") or ()):
            found = library.require("shared rule", name, path.parent, "workflows/rules/{}.md")
            self.shared[name] = library.expand("rules", library.project.read(found), found)

    def facet(self, kind: str, name: str, stand_in: Agent | None = None) -> str:
        """As in TAKT, a name that is found nowhere is the text itself."""
        text, file = self.sections.get((kind, name), (name, self.path))
        # A workflow copied from TAKT's built-ins still has their relative paths.
        for reference in (text, Path(text).stem) if PATH.fullmatch(text) else (text.strip(),):
            if (found := self.library.facet(kind, reference, file.parent)) is not None:
                return found
        if stand_in:
            self.library.missing.update({name} - {stand_in.name})
            return stand_in.prompt
        if BARE_NAME.fullmatch(text):
            self.library.missing.add(text)
        return self.library.counted(self.library.expand(kind, text, file))

    def persona(self, step: StepFile) -> tuple[str, Agent | None]:
        """The system prompt, and the Stretto agent of that name or kind."""
        catalog, name = self.library.project.catalog, step.persona
        if step.agent:
            path = self.library.find(step.agent, self.path.parent, "agents/{}.md") if "/" in step.agent else None
            agent = catalog.agent(str(path or step.agent), self.path.parent)
            return self._system(step, agent.prompt), agent
        stem, installed = Path(name).stem.lower(), {entry.name for entry in catalog.entries("agent")}
        words = re.split("[-_]", stem) if BARE_NAME.fullmatch(name) else []
        candidates = [stem, *(agent for word, agent in STAND_INS.items() if word in words)]
        stand_in = next((catalog.agent(one) for one in candidates if one in installed), None)
        return self._system(step, self.facet("personas", name, stand_in)), stand_in

    def _system(self, step: StepFile, persona: str) -> str:
        # Here they are sent once and cached, and their words fire no microagent.
        knowledge = paragraphs(*(self.facet("knowledge", name) for name in dict.fromkeys(step.knowledge)))
        policy = paragraphs(*(self.facet("policies", name) for name in dict.fromkeys(step.policy)))
        return paragraphs(persona, knowledge and f"# Knowledge\n{knowledge}", policy and f"# Policy\n{policy}")

    def _guidance(self, name: str) -> tuple[dict[str, str], str]:
        """Of a facet pool: each candidate's text, and the paragraph that offers them."""
        if name not in self.pools:
            raise UsageError(unknown("facet pool", name, self.pools))
        pool, file = self.pools[name], self.path
        if pool.uses:
            table, file = self.library.table("facet pool", pool.uses, file.parent, "facet-pools")
            pool = structure(table, FacetPool, str(file))

        def facets(kind: str, names: tuple[str, ...]) -> list[str]:
            own = getattr(pool, kind)
            return [self.library.facet(kind, own.get(one, ""), file.parent) or self.facet(kind, one) for one in names]

        texts = {one.id: facets("policies", one.policy) + facets("knowledge", one.knowledge) for one in pool.candidates}
        topics = "\n".join(f"- {one.id}: {one.description}" for one in pool.candidates)
        return {topic: paragraphs(*texts[topic]) for topic in texts}, prompt(__file__, "guidance", topics=topics)

    def instruction(self, step: StepFile) -> str:
        return self.filled("\n\n---\n\n".join(self.facet("instructions", name) for name in step.instruction))

    def filled(self, text: str) -> str:
        def value(name: str) -> str | None:
            if name.startswith("var:"):
                return self.library.counted(self.values.get(name[4:], "unspecified"))
            return RENAMED.get(name)

        return fill(text, value)

    def closing(self, step: StepFile, found: list[Route], where: str) -> tuple[str, Extras]:
        """What follows the labels: the rules that the step works under, and what else it must deliver."""
        guidance, offer = self._guidance(step.dynamic_facets.pool) if step.dynamic_facets else ({}, "")
        schema = self._schema(step.structured_output.schema_ref) if step.structured_output else None
        tagged, reports = tags(step.name, found), list(_reports([step.report, step.output_contracts], where))
        attended_tags = appendices(found, tagged, attended=True)
        gates = "\n".join(f"- {gate}" for gate in step.quality_gates if isinstance(gate, str))
        text = paragraphs(
            attended_tags and "{takt:attended_tags}",
            appendices(found, tagged, attended=False),
            step.status_rules_prompt,
            prompt(__file__, "optional", description=step.description) if NOT_NEEDED in tagged else "",
            offer,
            self.library.counted(paragraphs(*self.shared.values())),
            prompt(__file__, "commit") if step.allow_git_commit else "",
            gates and prompt(__file__, "gates", gates=gates),
            prompt(__file__, "reports", reports=paragraphs(*map(self._contract, reports))) if reports else "",
            "{takt:reports}",
            "" if schema is None else prompt(__file__, "schema", schema=json.dumps(schema, ensure_ascii=False)),
        )
        return self.filled(text), Extras(tuple(one.name for one in reports), schema, guidance, attended_tags)

    def _contract(self, report: Report) -> str:
        order, layout = (name and self.facet("output-contracts", name) for name in (report.order, report.format))
        # An order says where the report goes, so there {report:NAME} is its path and not its text.
        return paragraphs(f"### {report.name}", re.sub(r"\{report:([^{}]+)\}", r"{report_dir}/\1", order), layout)

    def _schema(self, name: str) -> dict[str, Any]:
        from jsonschema import SchemaError
        from jsonschema.validators import validator_for

        reference, file = self.sections.get(("schemas", name), (name, self.path))
        path = self.library.require("schema", reference, file.parent, "schemas/{}.json")
        text = self.library.counted(self.library.project.read(path))
        try:
            schema = structure(json.loads(text), dict[str, Any], str(path))
            validator_for(schema).check_schema(schema)
        except (ValueError, TypeError, RecursionError, SchemaError) as error:
            raise UsageError(f"{path}: not a JSON Schema: {str(error).splitlines()[0]}") from None
        return schema


def _reports(data: Any, where: str) -> Iterator[Report]:
    """From a file's name, a `Label: file` pair or a full entry, alone, in a list or under `report`."""
    if isinstance(data, list | tuple):
        yield from (report for item in data for report in _reports(item, where))
    elif isinstance(data, dict) and len(data) == 1 and "name" not in data:
        yield from _reports(next(iter(data.values())) or [], where)
    else:
        report = structure(data if isinstance(data, dict) else {"name": data}, Report, where)
        if not (path := Path(report.name)).name or path.is_absolute() or ".." in path.parts:
            raise UsageError(f"the report '{report.name}' must be a file inside the report folder.")
        yield report


def checks(project: Project, step: StepFile, found: list[Route]) -> CheckKeys:
    def check(gate: Gate) -> Check:
        made = Check(gate.command if gate.cwd == "." else f"cd {shlex.quote(gate.cwd)} || exit\n{gate.command}")
        return evolve(made, timeout_seconds=gate.timeout_ms / 1000) if gate.timeout_ms else made

    commands = tuple(check(gate) for gate in step.quality_gates if isinstance(gate, Gate))
    if commands and not any(keys.fields is CheckKeys for keys in project.plugins.keys):
        raise UsageError("quality_gates has a command, which needs the plugin `checks`.")
    skipped = tuple(one.label for one in found if one.rule.command_gates == "skip" and one.label and not one.expression)
    return CheckKeys(commands, skip_checks_on=skipped if commands else ())
