"""What a step's agent is told: its persona, facets, instruction, reports and schema."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from stretto import Agent, UsageError, fill, paragraphs, prompt, structure, unknown
from stretto_checks import Check, CheckKeys
from stretto_takt.dialect import FacetPool, Gate, Report, StepFile, WorkflowFile
from stretto_takt.library import PATH, Library
from stretto_takt.rules import Route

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

    def __init__(
        self, library: Library, path: Path, file: WorkflowFile, values: dict[str, str], caller: "Briefing | None"
    ) -> None:
        self.library, self.path, self.pools = library, path, file.facet_pools
        maps = {
            "personas": file.personas,
            "policies": file.policies,
            "knowledge": file.knowledge,
            "instructions": file.instructions,
            "output-contracts": {**file.output_contracts, **file.report_formats},
            "schemas": file.schemas,
        }
        self.sections: dict[tuple[str, str], tuple[str, Path]] = dict(caller.sections) if caller else {}
        self.sections |= {(kind, name): (value, path) for kind in maps for name, value in maps[kind].items()}
        self.values: dict[str, str] = (caller.values if caller else {}) | values
        self.shared: dict[str, str] = dict(caller.shared) if caller else {}
        for name in (rule if isinstance(rule, str) else rule.ref for rule in file.all_steps.rules):
            found = library.require("shared rule", name, path.parent, "workflows/rules/{}.md")
            self.shared[name] = library.expand("rules", library.project.read(found), found)

    def facet(self, kind: str, name: str) -> str:
        """As in TAKT, a name that is found nowhere is the text itself."""
        text, file = self.sections.get((kind, name), (name, self.path))
        if (found := self._find(kind, name)) is not None:
            return found
        if BARE_NAME.fullmatch(text):
            self.library.missing.add(text)
        return self.library.counted(self.library.expand(kind, text, file))

    def _find(self, kind: str, name: str) -> str | None:
        reference, file = self.sections.get((kind, name), (name, self.path))
        found = self.library.facet(kind, reference.strip(), file.parent)
        if found is None and PATH.fullmatch(reference):
            # A workflow copied from TAKT's built-ins still has their relative paths.
            return self.library.facet(kind, Path(reference).stem, file.parent)
        return found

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
        text = self._find("personas", name) if name else ""
        if text is None and stand_in:
            text = stand_in.prompt
            self.library.missing.update({name} - {stand_in.name})
        return self._system(step, self.facet("personas", name) if text is None else text), stand_in

    def _system(self, step: StepFile, persona: str) -> str:
        # Here they are sent once and cached, and their words fire no microagent.
        knowledge = paragraphs(*(self.facet("knowledge", name) for name in dict.fromkeys(step.knowledge)))
        policy = paragraphs(*(self.facet("policies", name) for name in dict.fromkeys(step.policy)))
        return paragraphs(persona, knowledge and f"# Knowledge\n{knowledge}", policy and f"# Policy\n{policy}")

    def guidance(self, step: StepFile) -> tuple[dict[str, str], str]:
        """Of `dynamic_facets`: each candidate's text, and the paragraph that offers them."""
        if not step.dynamic_facets:
            return {}, ""
        if (name := step.dynamic_facets.pool) not in self.pools:
            raise UsageError(unknown("facet pool", name, self.pools))
        pool, file = self.pools[name], self.path
        if pool.uses:
            file = self.library.require("facet pool", pool.uses, file.parent, "facet-pools/{}.yaml")
            pool = structure(self.library.project.catalog.document(file), FacetPool, str(file))

        def facets(kind: str, names: tuple[str, ...], own: Mapping[str, str]) -> Iterator[str]:
            for one in names:
                yield (one in own and self.library.facet(kind, own[one], file.parent)) or self.facet(kind, one)

        texts = {
            one.id: paragraphs(
                *facets("policies", one.policy, pool.policies), *facets("knowledge", one.knowledge, pool.knowledge)
            )
            for one in pool.candidates
        }
        topics = "\n".join(f"- {one.id}: {one.description}" for one in pool.candidates)
        return texts, prompt(__file__, "guidance", topics=topics)

    def instruction(self, step: StepFile) -> str:
        return self.filled("\n\n---\n\n".join(self.facet("instructions", name) for name in step.instruction))

    def filled(self, text: str) -> str:
        def value(name: str) -> str | None:
            if name.startswith("var:"):
                return self.library.counted(self.values.get(name[4:], "unspecified"))
            return RENAMED.get(name)

        return fill(text, value)

    def demands(self, step: StepFile, reports: list[Report], schema: dict[str, Any] | None) -> str:
        """The rules that the step works under, and what it must deliver besides its label."""
        gates = "\n".join(f"- {gate}" for gate in step.quality_gates if isinstance(gate, str))
        listed = [self._contract(report) for report in reports]
        return self.filled(
            paragraphs(
                self.library.counted(paragraphs(*self.shared.values())),
                prompt(__file__, "commit") if step.allow_git_commit else "",
                gates and prompt(__file__, "gates", gates=gates),
                prompt(__file__, "reports", reports=paragraphs(*listed)) if listed else "",
                "{takt:reports}",
                "" if schema is None else prompt(__file__, "schema", schema=json.dumps(schema, ensure_ascii=False)),
            )
        )

    def _contract(self, report: Report) -> str:
        order, layout = (name and self.facet("output-contracts", name) for name in (report.order, report.format))
        # An order says where the report goes, so there {report:NAME} is its path and not its text.
        return paragraphs(f"### {report.name}", re.sub(r"\{report:([^{}]+)\}", r"{report_dir}/\1", order), layout)

    def schema(self, step: StepFile) -> dict[str, Any] | None:
        if not step.structured_output:
            return None
        from jsonschema import SchemaError
        from jsonschema.validators import validator_for

        name = step.structured_output.schema_ref
        reference, file = self.sections.get(("schemas", name), (name, self.path))
        path = self.library.require("schema", reference, file.parent, "schemas/{}.json")
        try:
            schema = structure(
                json.loads(self.library.counted(self.library.project.read(path))), dict[str, Any], str(path)
            )
            validator_for(schema).check_schema(schema)
        except (ValueError, TypeError, RecursionError, SchemaError) as error:
            raise UsageError(f"{path}: not a JSON Schema: {str(error).splitlines()[0]}") from None
        return schema


def reports(step: StepFile, where: str) -> list[Report]:
    """From a file's name, a `Label: file` pair or a full entry, alone, in a list or under `report`."""

    def entries(data: Any) -> Iterator[Report]:
        if isinstance(data, list | tuple):
            yield from (report for item in data for report in entries(item))
        elif isinstance(data, dict) and len(data) == 1 and "name" not in data:
            yield from entries(next(iter(data.values())) or [])
        else:
            yield structure(data if isinstance(data, dict) else {"name": data}, Report, where)

    found = list(entries([step.report, step.output_contracts]))
    for report in found:
        if not Path(report.name).name or Path(report.name).is_absolute() or ".." in Path(report.name).parts:
            raise UsageError(f"the report '{report.name}' must be a file inside the report folder.")
    return found


def checks(step: StepFile, found: list[Route]) -> CheckKeys:
    def check(gate: Gate) -> Check:
        made = Check(gate.command if gate.cwd == "." else f"cd {shlex.quote(gate.cwd)} || exit\n{gate.command}")
        return evolve(made, timeout_seconds=gate.timeout_ms / 1000) if gate.timeout_ms else made

    commands = tuple(check(gate) for gate in step.quality_gates if isinstance(gate, Gate))
    skipped = tuple(one.label for one in found if one.rule.command_gates == "skip" and one.label and not one.expression)
    return CheckKeys(commands, skip_checks_on=skipped if commands else ())
