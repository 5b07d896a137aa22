import re
import subprocess
import sys

import pytest

from stretto import UsageError
from stretto_script.testing import told


@pytest.fixture(autouse=True)
def no_installed_takt(scratch, monkeypatch):
    monkeypatch.setenv("STRETTO_TAKT_BUILTINS", str(scratch.write("~/builtins/en/README").parents[1]))


def load(scratch, step, top="", **options):
    scratch.write(".takt/workflows/mine.yaml", f"max_steps: 5\n{top}\nsteps:\n  - {{name: a, {step}}}\n".encode())
    project = scratch.project(**options)
    project.check(workflow := project.catalog.workflow("mine"))
    return workflow.steps[0]


def test_facets_extend_the_layer_below_and_include_partials(scratch):
    scratch.write(".takt/facets/instructions/plan.md", b"\xef\xbb\xbf{extends: plan}\r\nproject")
    scratch.write("~/.takt/instructions/plan.md", "{extends:plan}\nuser {{include:instructions/bit}}")
    scratch.write("~/builtins/en/facets/instructions/plan.md", "built in")
    scratch.write("~/builtins/en/facets/partials/instructions/bit.md", "bit")
    assert (
        load(scratch, "instruction: [plan, Then rest]").instruction == "built in\nuser bit\nproject\n\n---\n\nThen rest"
    )


def test_the_section_map_comes_first_and_packages_are_found(scratch):
    scratch.write(".takt/facets/personas/coder.md", "by name")
    scratch.write("docs/me.md", "mapped")
    scratch.write("~/.takt/repertoire/@us/pack/facets/policies/rule.md", "packaged")
    agent = load(scratch, "persona: coder, policy: '@us/pack/rule'", "personas: {coder: ../../docs/me.md}").agent
    assert agent.prompt == "mapped\n\n# Policy\npackaged"


def test_what_is_missing_or_only_tunes_a_provider_is_named_once(scratch, capsys):
    step = "persona: qa-reviewer, policy: nowhere, provider: codex, model: gpt-9, session_key: x"
    agent = load(scratch, step, "workflow_config: {provider_options: {codex: {network_access: true}}}").agent
    assert agent.prompt.startswith("You are the architect") and agent.model is None
    missing, tuning = capsys.readouterr().err.splitlines()
    assert "nowhere, qa-reviewer" in missing and "model, network_access, provider, session_key" in tuning


@pytest.mark.parametrize(
    ("step", "tools"),
    [
        ("persona: coder, edit: false", "Read Bash"),
        ("edit: false, required_permission_mode: full, allowed_tools: [Read, Write, Edit]", "Read"),
        ("edit: true, permission_mode: readonly", "Read Bash"),
        ("persona: architect, edit: true", "Read Edit Write Bash"),
        ("persona: architecture-reviewer", "Read"),
        ("persona: A builder", "Read Bash"),
        ("persona: A builder, required_permission_mode: edit", "Read Edit Write Bash"),
        ("required_permission_mode: readonly", "Read Bash"),
        ("capabilities: readonly", "Read Bash"),
        ("capabilities: [edit, enable-skills]", "Read Edit Write Bash"),
        ("provider_options: {extends: edit, claude: {allowed_tools: [Read, TodoWrite]}}", "Read"),
        ("provider_options: {opencode: {allowed_tools: [bash]}}", "Bash"),
    ],
)
def test_a_step_gets_the_tools_that_its_keys_allow(scratch, step, tools):
    assert {"Read", "Edit", "Write", "Bash"} & set(load(scratch, step).agent.tools) == set(tools.split())


@pytest.mark.parametrize("edit", [False, True])
def test_a_step_that_may_not_edit_gives_up_commands_for_a_server(scratch, edit):
    servers = {"docs": {"command": "serve"}}
    tools = load(scratch, f"edit: {edit}, mcp_servers: {servers}", mcp_servers=servers).agent.tools
    assert "mcp:docs" in tools and ("Bash" in tools) == edit


@pytest.mark.parametrize(
    ("step", "key", "model"),
    [
        ("model: big", "", "big"),
        ("provider: {type: codex, model: 'test:small'}", "", "test:small"),
        ("provider: claude, model: opus", "dummy", "opus"),
        ("provider: claude, model: claude-opus-9", "dummy", "anthropic:claude-opus-9"),
        ("provider: claude, model: opus", "", None),
    ],
)
def test_a_steps_model_is_used_if_it_can_be_called(scratch, server, monkeypatch, step, key, model):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    assert load(scratch, step, aliases={"big": "test:large"}).agent.model == model


def test_tools_in_takts_config_are_not_passed_over_in_silence(scratch, capsys):
    scratch.write(".takt/config.yaml", "provider_options: {claude: {allowed_tools: [Read]}}")
    load(scratch, "edit: true")
    assert "config.yaml: allowed_tools is not applied" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("step", "edits"),
    [
        ("edit: true", False),
        ("edit: true, required_permission_mode: edit", True),
        ("edit: true, provider: claude", True),
    ],
)
def test_a_profile_in_takts_config_takes_editing_away(scratch, step, edits):
    scratch.write(".takt/config.yaml", "provider: codex\nprovider_profiles: {codex: {default_permission_mode: full}}")
    scratch.write("~/.takt/config.yaml", "provider_profiles: {codex: {movement_permission_overrides: {a: readonly}}}")
    assert ("Edit" in load(scratch, step).agent.tools) == edits


@pytest.mark.parametrize(("edit", "commands"), [("true", "own all named mine"), ("false", "own named mine")])
def test_gates_in_takts_config_join_the_steps_own(scratch, edit, commands):
    gates = "quality_gates: [{type: command, command: %s}]"
    project = f"quality_gates_edit_only: true, {gates % 'all'}, steps: {{a: {{{gates % 'named'}}}}}"
    scratch.write(".takt/config.yaml", f"workflow_overrides: {{{project}}}")
    scratch.write("~/.takt/config.yaml", f"piece_overrides: {{personas: {{coder: {{{gates % 'mine'}}}}}}}")
    step = load(scratch, f"persona: coder, edit: {edit}, {gates % 'own'}")
    assert [check["run"] for check in step.keys["checks"]] == commands.split()


def test_a_calls_overrides_limit_the_tools_of_what_it_calls(scratch):
    scratch.write(".takt/workflows/inner.yaml", "steps: [{name: b, persona: coder}]")
    step = load(scratch, "call: inner, overrides: {provider_options: {claude: {allowed_tools: [Read]}}}")
    assert next(scratch.project().parts(step)).steps[0].agent.tools == ("Read",)


def test_two_spellings_of_a_key_must_agree(scratch):
    assert load(scratch, "step: a", "max_movements: 5").name == "a"
    with pytest.raises(UsageError, match="not both"):
        load(scratch, "edit: true", "max_movements: 6")


def test_a_groups_permissions_hold_for_its_members(scratch):
    group = load(scratch, "edit: false, parallel: [{name: b, persona: coder}]")
    assert "Edit" not in next(scratch.project().parts(group)).agent.tools


def test_the_first_dialect_runs_with_takts_own_keys(scratch):
    scratch.write("~/.takt/agents/default/coder.md", "OLD CODER")
    scratch.model.script("[CODER:DONE]")
    flow = """
        max_iterations: 3
        steps:
          - name: build
            agent: ~/.takt/agents/default/coder.md
            permission_mode: acceptEdits
            status_rules_prompt: THE RULES
            transitions: [{condition: done, next_step: COMPLETE}]
    """
    assert scratch.run(flow=flow).outcome == "completed"
    (request,) = scratch.model.requests
    assert "OLD CODER" in request.system and "THE RULES" in told(request)


@pytest.mark.parametrize(
    ("step", "named"),
    [
        ("team_leader: {max_parts: 2}", "`team_leader` is not supported"),
        ("parallel: {fixed: [{name: b}], pool: [{name: c}]}", "'c' is in the pool, and so needs rules"),
        ("mode: system, effects: [{type: merge_pr}]", "`effects` is not supported"),
        ("mode: system, system_inputs: [{type: pr_list, as: x}]", "`pr_list` is not supported"),
        ("mode: system, edit: true", "`edit` has no effect"),
        ("parallel: [{name: b}], quality_gates: [Be good]", "`quality_gates` has no effect"),
        ("dynamic_facets: {pool: none}", "unknown facet pool 'none'"),
        ("edit: true, allowed_tools: ['Bash(gh:*)']", "cannot narrow"),
        ("allowed_tools: ['Bash(git log:*)']", "cannot narrow"),
        ("provider: {type: codex, network_access: false}", "--no-network"),
        ("capabilities: unheard-of", "no preset 'unheard-of'"),
        ("run: make", "read as TAKT's because it has `max_steps`"),
        ("personna: coder", "Did you mean 'persona'"),
        ("rules: [{condition: Done, next: b}]", "unknown step 'b'"),
        ("rules: [{condition: Done}]", "needs next or return"),
        ("rules: [{when: 'structured.b.x', next: a}]", "'b'"),
        ("rules: [{when: '__import__(1)', next: a}]", "'__import__' is not a value"),
        ("rules: [{next: a}]", "needs a condition, or else a when"),
        ("mode: system, rules: [{condition: Fine, next: a}]", "no agent to choose 'Fine'"),
        ("mode: system, rules: [{when: 'true', next: a, requires_user_input: true}]", "needs an agent"),
        ("rules: [{when: 'true', next: a, command_gates: skip}]", "skip needs a plain label"),
        ("parallel: [{name: b, rules: [{when: 'true'}]}]", "takes only labels"),
        ("parallel: [{name: b, rules: [{condition: Yes}]}], rules: [{condition: Good, next: a}]", "Use all() or any()"),
        ("rules: [Done]", "expected a mapping"),
        ("report: ../x.md", "inside the report folder"),
        ("instruction: {$param: x}", "'x' has no value"),
        ("call: mine", "deeper than the limit of 5"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(scratch, step, named):
    with pytest.raises(UsageError, match=r"mine\.yaml:4") as error:
        load(scratch, step)
    assert named in str(error.value)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("max_steps: 0", "max_steps must be 1 or more"),
        ("subworkflow: {callable: false}", "cannot be called"),
        ("workflow_config: {runtime: {prepare: [node, ./setup.sh]}}", "make ./setup.sh the `setup` command"),
        ("loop_monitors: [{cycle: [b, c], threshold: 2, judge: {}}]", "loop_monitors: unknown step 'c'"),
        ("loop_monitors: [{cycle: [b], threshold: 2, judge: {}}]", "needs a judge that has rules"),
    ],
)
def test_a_called_workflows_own_keys_are_refused_by_name(scratch, text, named):
    scratch.write(".takt/workflows/inner.yaml", f"{text}\nsteps: [{{name: b, persona: coder}}]")
    with pytest.raises(UsageError, match=rf"inner\.yaml.*{re.escape(named)}"):
        load(scratch, "call: inner")


@pytest.mark.parametrize("text", ["{", '{"type": "thing"}'])
def test_a_schema_that_is_none_is_refused(scratch, text):
    scratch.write(".takt/schemas/verdict.json", text)
    with pytest.raises(UsageError, match=r"verdict\.json: not a JSON Schema"):
        load(scratch, "structured_output: {schema_ref: verdict}")


@pytest.mark.parametrize(
    "step",
    [
        "policy: ~/private.md",
        "policy: ../../../home/private.md",
        "policy: x/../../../../../home/private",
        "instruction: '{{include:x/../../../../../home/private}}'",
        "policy: linked",
        "policy: ../../.env",
        "policy: ~/.takt/config.yaml",
        "uses: ~/private.yaml",
        "call: ~/private.yaml",
        "agent: ~/private.md, edit: false",
    ],
)
def test_a_workflow_cannot_pull_in_other_files(scratch, step):
    for name in ("~/private.yaml", ".env", "~/.takt/config.yaml"):
        scratch.write(name, "key: PRIVATE")
    link = scratch.write(".takt/facets/policies/linked.md")
    link.unlink()
    link.symlink_to(scratch.write("~/private.md", "PRIVATE"))
    with pytest.raises(UsageError, match=r"not read|must be a \.md file"):
        load(scratch, step)


def test_loops_and_explosions_are_refused(scratch):
    scratch.write(".takt/facets/partials/loop.md", "{{include:loop}}")
    scratch.write(".takt/steps/loop.yaml", "uses: loop")
    scratch.write(".takt/steps/nest.yaml", "parallel: [{uses: nest}]")
    scratch.write(".takt/provider-options/loop.yaml", "extends: loop")
    for level in range(12):
        scratch.write(f".takt/facets/partials/p{level}.md", f"x{{{{include:p{level + 1}}}}}" * 20)
    for step, problem in [
        ("instruction: '{{include:loop}}'", "without end"),
        ("uses: loop", "without end"),
        ("uses: nest", "cannot nest"),
        ("capabilities: loop", "without end"),
        ("instruction: '{{include:p0}}'", "more than the limit"),
    ]:
        with pytest.raises(UsageError, match=problem):
            load(scratch, step)


def test_a_native_workflow_loads_nothing_more_of_takt(scratch):
    script = (
        "import stretto, sys; p = stretto.Project(); p.check(p.catalog.workflow('default'));"
        "print(*sorted(name for name in sys.modules if name.startswith(('stretto_takt', 'jsonschema'))))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        "stretto_takt",
        "stretto_takt.plugin",
    ]
