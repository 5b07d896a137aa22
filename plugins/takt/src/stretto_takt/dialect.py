"""The union of TAKT's dialects, as types. A key is implemented, only tunes TAKT's providers, or is refused."""

from copy import copy
from typing import Any, Literal, TypeVar

from attrs import field, frozen
from attrs.validators import ge, gt, min_len, optional

from stretto import UsageError, locate, structure
from stretto_markers import Fallback

T = TypeVar("T")
Names = tuple[str, ...]
Tables = tuple[Any, ...]
Parameters = dict[str, dict[Literal["type", "facet_kind", "default"], Any]]
Mode = Literal["readonly", "edit", "full", "plan", "default", "acceptEdits", "bypassPermissions"]
READ_ONLY = ("readonly", "plan")

RENAMED = {
    "movements": "steps",
    "initial_movement": "initial_step",
    "max_movements": "max_steps",
    "max_iterations": "max_steps",
    "piece_config": "workflow_config",
    "instruction_template": "instruction",
    "stances": "policies",
    "stance": "policy",
    "agent_name": "persona_name",
    "mode": "kind",
    "step": "name",
    "return": "returns",
    "movement_permission_overrides": "step_permission_overrides",
}
TUNING = ("promotion", "rate_limit_fallback", "session_key", "interactive_mode", "answer_agent")
REFUSED = {
    "team_leader": "Split the work into steps, or let one agent do it",
    "arpeggio": "Queue a task for each batch",
    "companion": "Review in a step of its own",
    "completion_retry": "Use a command gate, or a reviewing step",
    "finding_contract": "Route on the reviewers' labels",
    "effects": "Stretto never pushes, merges or opens anything",
}


def read(data: Any, kind: type[T], where: str, tuning: set[str] | None = None) -> T:
    """`data` as a `kind`, in today's spelling. The keys that are passed over join `tuning`."""
    if not isinstance(data, dict):
        return structure(data, kind, where)
    table = copy(data)
    for key, value in data.items():
        if key in REFUSED and value:
            raise UsageError(f"{locate(data, key, where)}: TAKT's `{key}` is not supported. {REFUSED[key]}.")
        if key in RENAMED and data.get(RENAMED[key], value) != value:
            raise UsageError(f"{locate(data, key, where)}: give {key} or {RENAMED[key]}, not both.")
        if key in RENAMED:
            table[RENAMED[key]] = table.pop(key)
        elif key in TUNING or key in REFUSED:
            del table[key]
    if tuning is not None:
        tuning.update(data.keys() & TUNING)
    return structure(table, kind, where)


@frozen(kw_only=True)
class Rule:
    condition: str = ""
    when: str = ""
    next: str = ""
    returns: str = ""
    appendix: str = ""
    requires_user_input: bool = False
    interactive_only: bool = False
    command_gates: Literal["required", "skip"] = "required"


@frozen(kw_only=True)
class Report:
    name: str
    format: str = ""
    order: str = ""
    use_judge: bool = True


@frozen(kw_only=True)
class Gate:
    type: Literal["command"]
    command: str
    name: str = ""
    cwd: str = "."
    timeout_ms: int | None = field(default=None, validator=optional(gt(0)))


@frozen
class StructuredOutput:
    schema_ref: str


@frozen(kw_only=True)
class DynamicFacets:
    pool: str
    selector: Any = None
    """Not used, nor is `max_selected`: the step's own agent chooses."""
    max_selected: int | None = None


@frozen(kw_only=True)
class Candidate:
    id: str
    description: str = ""
    policy: Names = ()
    knowledge: Names = ()


@frozen(kw_only=True)
class FacetPool:
    uses: str = ""
    policies: dict[str, str] = field(factory=dict)
    knowledge: dict[str, str] = field(factory=dict)
    candidates: tuple[Candidate, ...] = ()


@frozen(kw_only=True)
class Providers:
    provider: str | dict[str, Any] | None = None
    model: str | None = None
    provider_options: dict[str, Any] = field(factory=dict)

    @property
    def provider_name(self) -> str:
        return str((self.provider.get("type") if isinstance(self.provider, dict) else self.provider) or "claude")


@frozen(kw_only=True)
class StepFile(Providers):
    name: str
    description: str = ""
    kind: Literal["agent", "system", "workflow_call"] = "agent"
    tags: Names = ()
    persona: str = ""
    persona_name: str = ""
    agent: str = ""
    policy: Names = ()
    knowledge: Names = ()
    instruction: Names = ()
    dynamic_facets: DynamicFacets | None = None
    pass_previous_response: bool = True
    session: Literal["continue", "refresh", "compact"] = "continue"
    edit: bool | None = None
    permission_mode: Mode | None = None
    required_permission_mode: Mode | None = None
    allowed_tools: Names | None = None
    capabilities: Names = ()
    mcp_servers: dict[str, Any] = field(factory=dict)
    allow_git_commit: bool = False
    requires_user_input: bool = False
    """In TAKT, the step needs a person within reach. Here any step can pause to ask one."""
    delay_before_ms: int = field(default=0, validator=ge(0))
    rules: Tables = ()
    report: Tables = ()
    output_contracts: Tables = ()
    quality_gates: tuple[str | Gate, ...] = ()
    structured_output: StructuredOutput | None = None
    parallel: Tables = ()
    concurrency: int | None = field(default=None, validator=optional(gt(0)))
    call: str = ""
    overrides: Providers = Providers()
    args: dict[str, Any] = field(factory=dict)
    vars: dict[str, str] = field(factory=dict)
    system_inputs: tuple[dict[str, Any], ...] = ()
    # The first dialect's own.
    transitions: Tables = ()
    status_rules_prompt: str = ""
    on_no_status: Fallback | None = None

    @property
    def has_agent(self) -> bool:
        return self.kind == "agent" and not (self.parallel or self.call)


@frozen(kw_only=True)
class Monitor:
    cycle: Names = field(validator=min_len(1))
    judge: dict[str, Any] = field(factory=dict)
    threshold: int = field(default=3, validator=gt(0))
    ignore_steps: Names = ()


@frozen(kw_only=True)
class Subworkflow:
    callable: bool = True
    visibility: str = ""
    returns: Names = ()
    params: Parameters = field(factory=dict)


@frozen(kw_only=True)
class WorkflowConfig(Providers):
    runtime: dict[Literal["prepare"], Names | None] = field(factory=dict)


@frozen
class SharedRule:
    ref: str
    position: Literal["before_instruction", "after_execution_rules"] = "before_instruction"


@frozen(kw_only=True)
class WorkflowFile:
    steps: Tables
    name: str = ""
    description: str = ""
    initial_step: str | None = None
    max_steps: Literal["infinite"] | int = 10
    workflow_config: WorkflowConfig = WorkflowConfig()
    capabilities: Names = ()
    subworkflow: Subworkflow = Subworkflow()
    loop_monitors: Tables = ()
    all_steps: dict[Literal["rules"], tuple[str | SharedRule, ...] | None] = field(factory=dict)
    facet_pools: dict[str, FacetPool] = field(factory=dict)
    personas: dict[str, str] = field(factory=dict)
    policies: dict[str, str] = field(factory=dict)
    knowledge: dict[str, str] = field(factory=dict)
    instructions: dict[str, str] = field(factory=dict)
    report_formats: dict[str, str] = field(factory=dict)
    output_contracts: dict[str, str] = field(factory=dict)
    schemas: dict[str, str] = field(factory=dict)


@frozen
class Members:
    fixed: Tables = ()
    pool: Tables = ()
    selection: Any = None
    """Not used: each member of the pool decides whether it is needed."""
