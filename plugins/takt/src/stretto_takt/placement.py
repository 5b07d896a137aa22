"""Sees that each key and rule stands where it has an effect, so that none is dropped without a word."""

from attrs import evolve

from stretto import Project, Step, UsageError, unknown
from stretto_takt import rules
from stretto_takt.dialect import StepFile, WorkflowFile
from stretto_takt.expressions import evaluate
from stretto_takt.extras import NOT_NEEDED, extras

INHERITED = (
    "persona", "agent", "policy", "knowledge", "instruction", "edit", "permission_mode", "required_permission_mode",
    "allowed_tools", "capabilities", "mcp_servers", "provider_options", "provider", "model", "pass_previous_response",
    "session", "dynamic_facets", "allow_git_commit",
)  # fmt: skip
DELIVERED = ("report", "output_contracts", "quality_gates", "structured_output", "status_rules_prompt")
CONTEXTS = ("task_context", "issue_context", "pr_context", "branch_context")


def _written(given: StepFile, keys: tuple[str, ...]) -> list[str]:
    blank = StepFile(name="")
    return [key for key in keys if getattr(given, key) != getattr(blank, key)]


def as_member(member: StepFile, group: StepFile, pooled: bool) -> StepFile:
    """What a group says about agents holds for each member that does not say otherwise."""
    taken = set() if member.call else set(_written(group, INHERITED)) - set(_written(member, INHERITED))
    own = rules.split(group)[1].get(member.name, member.rules)
    if pooled and not own:
        raise UsageError(f"'{member.name}' is in the pool, and so needs rules.")
    own = (*own, {"condition": NOT_NEEDED}) if pooled else own
    return evolve(member, rules=own, **{key: getattr(group, key) for key in taken})


def check_workflow(file: WorkflowFile, called: bool) -> None:
    if called and not file.subworkflow.callable:
        raise UsageError("subworkflow.callable is false, so it cannot be called.")
    if isinstance(file.max_steps, int) and file.max_steps < 1:
        raise UsageError("max_steps must be 1 or more.")
    if scripts := set(file.workflow_config.runtime.get("prepare") or ()) - {"node", "gradle"}:
        raise UsageError(f"runtime.prepare: make {min(scripts)} the `setup` command in .stretto/config.yaml.")


def check_step(given: StepFile, found: list[rules.Route], member: bool) -> None:
    system = given.kind == "system"
    misplaced = {
        INHERITED: not (given.has_agent or given.parallel),
        DELIVERED: not given.has_agent,
        ("args", "vars", "overrides"): not given.call,
        ("call",): system or given.parallel,
        ("parallel",): system,
        ("system_inputs",): not system,
        ("transitions",): member,
    }
    for key in _written(given, tuple(key for keys, wrong in misplaced.items() if wrong for key in keys)):
        raise UsageError(f"`{key}` has no effect on this kind of step. Move it to a step that it applies to.")
    if member and given.parallel:
        raise UsageError("TAKT's parallel steps cannot nest.")
    for kind in sorted({str(one.get("type")) for one in given.system_inputs} - {*CONTEXTS}):
        raise UsageError(f"system_inputs: `{kind}` is not supported; only {', '.join(CONTEXTS)} are.")
    for route in found:
        if system and route.label:
            raise UsageError(f"{route.source}: a system step has no agent to choose '{route.label}'.")
        if route.rule.requires_user_input and not given.has_agent:
            raise UsageError(f"{route.source}: requires_user_input needs an agent to put the question.")
        if route.rule.command_gates == "skip" and route.expression and route.rule.next != "ABORT":
            raise UsageError(f"{route.source}: command_gates: skip needs a plain label, or a rule that leads to ABORT.")
        if member and (route.rule.returns or not route.label or route.expression):
            raise UsageError(f"{route.source}: a member of parallel takes only labels, with no when or return.")


def check_references(project: Project, steps: list[Step]) -> None:
    own = [(one.name, extras(one)) for step in steps for one in (step, *project.parts(step)) if isinstance(one, Step)]
    sources = {
        "structured": [name for name, one in own if one.schema is not None],
        "context": [name for name, one in own if one.context],
    }
    for transition in (transition for step in steps for transition in step.transitions):
        references: list[list[str]] = []
        if match := rules.WHEN.fullmatch(transition.condition):
            evaluate(match[2], references.append, transition.source)
        for root, *path in references:
            if root in sources and (name := "".join(path[:1])) not in sources[root]:
                raise UsageError(f"{transition.source}: {unknown(f'step with {root} output', name, sources[root])}")
