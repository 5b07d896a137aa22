import json
import sys

import pytest
from happened import steps

from stretto import ProviderError, Run, UsageError
from stretto_script.testing import call, told

LOOP = """
    max_movements: 20
    movements:
      - name: review
        persona: architect
        instruction_template: "Round {movement_iteration} of {max_movements}: {unknown}"
        rules:
          - {condition: 'ai("問題なし")', next: COMPLETE}
          - {condition: 'Needs "work"', next: fix, appendix: LIST THE FAULTS}
      - name: fix
        persona: coder
        session: refresh
        rules: [{condition: Fixed it, next: review}]
"""
MONITOR = """
    loop_monitors:
      - cycle: [review, fix]
        threshold: 2
        judge:
          persona: supervisor
          instruction: Looped {cycle_count} times
          rules: [{condition: Healthy, next: review}, {condition: Stuck, next: ABORT}]
"""


@pytest.fixture
def without_stalemates(scratch, monkeypatch):
    monkeypatch.setenv("STRETTO_DISABLE", "limits")


def test_a_tag_in_the_reply_chooses_the_label(scratch):
    scratch.write(".takt/pieces/loop.yml", LOOP)
    scratch.model.script("[review:2]", "Not [FIX:1] yet.", "[FIX:1]", "**[REVIEW:1]**")
    finished = scratch.run(workflow="loop")
    assert steps(finished) == [("review", 'Needs "work"'), ("fix", "Fixed it"), ("review", "問題なし")]
    first = told(scratch.model.requests[0])
    assert "Round 1 of 20: {unknown}" in first and "[REVIEW:1]: 問題なし" in first and "LIST THE FAULTS" in first


def test_silence_is_no_label_even_where_there_is_only_one(scratch):
    scratch.model.script("Hm.", "[OTHER:1]")
    finished = scratch.run(flow="steps: [{name: a, rules: [{condition: Done, next: COMPLETE}]}]")
    assert finished.outcome == "failed"


def test_when_true_takes_what_no_label_does(scratch):
    scratch.model.script("Hm.")
    rules = "[{condition: Fine, next: COMPLETE}, {when: 'true', next: ABORT}]"
    assert scratch.run(flow=f"steps: [{{name: a, rules: {rules}}}]").outcome == "aborted"


def test_a_judge_steps_in_after_each_threshold_of_rounds(scratch, without_stalemates):
    rounds = ["[REVIEW:2]", "[FIX:1]"] * 2
    scratch.model.script(*rounds, "[LOOP-JUDGE-1:1]", *rounds, "[LOOP-JUDGE-1:2]")
    finished = scratch.run(flow=LOOP + MONITOR)
    assert [step for step, _ in steps(finished)] == ["review", "fix", "review", "fix", "loop-judge-1"] * 2
    judge = scratch.model.requests[-1]
    assert finished.outcome == "aborted" and "Looped 2 times" in told(judge) and len(judge.messages) == 1


def test_steps_without_rules_are_watched_and_do_not_run_on_into_the_judge(scratch, without_stalemates):
    flow = """
        initial_step: a
        loop_monitors: [{cycle: [b, a], threshold: 1, judge: {rules: [{condition: Enough, next: c}]}}]
        steps: [{name: a}, {name: b, rules: [{condition: Again, next: a}]}, {name: c}]
    """
    scratch.model.script("One.", "[B:1]", "Two.", "[LOOP-JUDGE-1:1]", "Three.")
    finished = scratch.run(flow=flow)
    assert [step for step, _ in steps(finished)] == ["a", "b", "a", "loop-judge-1", "c"]
    assert finished.outcome == "completed"


def test_the_route_stands_if_the_judge_fails(scratch, without_stalemates):
    scratch.model.script(*["[REVIEW:2]", "[FIX:1]"] * 2, ProviderError("Down."), "[REVIEW:1]")
    assert scratch.run(flow=LOOP + MONITOR).outcome == "completed"


def test_resuming_from_any_event_takes_the_same_route(scratch, without_stalemates):
    replies = {"review": "[REVIEW:2]", "fix": "[FIX:1]", "loop-judge-1": "[LOOP-JUDGE-1:2]"}
    scratch.model.respond = lambda request: replies[request.conversation]
    whole, history = scratch.run(flow=LOOP + MONITOR), scratch.events
    for cut in range(1, len(history), 7):
        scratch.events = history[:cut]
        assert scratch.resume().steps == whole.steps


ASKING = """
    steps:
      - name: plan
        rules:
          - {condition: Unclear, next: ABORT, requires_user_input: true, interactive_only: %s}
          - {condition: Ready, next: COMPLETE}
"""


def test_a_label_that_needs_input_asks_and_repeats_the_step(scratch):
    scratch.model.script("Which file?\n[PLAN:1]", "[PLAN:2]")
    assert scratch.run(flow=ASKING % "false").reason.startswith("Which file?")
    assert steps(scratch.resume("a.py")) == [("plan", "Ready")]
    assert scratch.model.requests[-1].messages[-1].text == "a.py"


@pytest.mark.parametrize(("attended", "outcome"), [(False, "completed"), (True, "paused")])
def test_an_interactive_label_exists_only_with_a_person(scratch, monkeypatch, attended, outcome):
    monkeypatch.setenv("STRETTO_DISABLE", "cli")
    monkeypatch.setattr(sys.stdin, "isatty", lambda: attended)
    scratch.model.script("[PLAN:2]", "[PLAN:1]")
    run = Run.new(scratch.project(), "Plan", str(scratch.write("flow.yaml", ASKING % "true")))
    run.attended = True
    assert run.execute().outcome == outcome
    assert ("[PLAN:2]: Unclear" in told(scratch.model.requests[0])) == attended


GROUP = """
    steps:
      - name: both
        parallel:
          - {name: a, edit: true, rules: [{condition: approved}, {condition: needs_fix}]}
          - {name: b, edit: true, rules: [{condition: 'すべて, "良好"'}, {condition: needs_fix}]}
        rules:
          - {condition: 'all("approved", "すべて, \\"良好\\"")', next: COMPLETE}
          - {condition: 'any("needs_fix", "error")', next: ABORT}
"""


@pytest.mark.parametrize(
    ("second", "outcome"), [("[B:1]", "completed"), ("[B:2]", "aborted"), (ProviderError("Down."), "aborted")]
)
def test_a_group_routes_on_its_members_labels(scratch, second, outcome):
    scratch.model.script("[A:1]", second)
    assert scratch.run(flow=GROUP).outcome == outcome


POOL = """
    steps:
      - name: reviews
        parallel:
          fixed: [{step: a, rules: &verdicts [{condition: approved}, {condition: needs_fix}]}]
          pool: [{name: b, description: ONLY FOR SQL, rules: *verdicts}]
        rules: [{condition: 'all("approved")', next: COMPLETE}, {condition: 'any("needs_fix")', next: ABORT}]
"""


@pytest.mark.parametrize(("reply", "outcome"), [("[B:2]", "aborted"), ("[B:3]", "completed")])
def test_a_member_of_a_pool_counts_unless_it_stands_aside(scratch, reply, outcome):
    scratch.model.respond = lambda request: reply if "ONLY FOR SQL" in told(request) else "[A:1]"
    assert scratch.run(flow=POOL).outcome == outcome
    assert sorted("Not needed" in told(request) for request in scratch.model.requests) == [False, True]


def test_a_step_gives_rules_to_the_members_of_a_fragment(scratch):
    scratch.write(".takt/steps/reviews.yaml", "parallel: [{name: a}]")
    scratch.model.script("[A:2]")
    flow = """
        steps:
          - uses: reviews
            rules:
              self: [{condition: 'all("Good")', next: COMPLETE}, {condition: 'any("Bad")', next: ABORT}]
              parallel: {a: [{condition: Good}, {condition: Bad}]}
    """
    assert scratch.run(flow=flow).outcome == "aborted"


def test_dynamic_facets_are_offered_by_topic_and_read_on_demand(scratch):
    scratch.write(".takt/own/sql.md", "USE INDEXES")
    pool = "{knowledge: {sql: ../own/sql.md}, candidates: [{id: data, description: TABLES, knowledge: sql}]}"
    scratch.write(".takt/facet-pools/topics.yaml", pool)
    scratch.model.script(call("ReadGuidance", topic="dat"), call("ReadGuidance", topic="data"), "Done.")
    scratch.run(flow="{facet_pools: {p: {uses: topics}}, steps: [{name: a, edit: false, dynamic_facets: {pool: p}}]}")
    first, second, third = map(told, scratch.model.requests)
    assert "- data: TABLES" in first and "Did you mean 'data'" in second
    assert "USE INDEXES" not in second and "USE INDEXES" in third


def test_shared_rules_have_their_variables_filled_in(scratch):
    scratch.write(".takt/workflows/rules/house.md", "Round {step_iteration} of {max_steps}")
    scratch.model.script("Done.")
    scratch.run(flow="{all_steps: {rules: [house]}, steps: [{name: a, edit: true, allow_git_commit: true}]}")
    (request,) = scratch.model.requests
    assert "Round 1 of 10" in told(request) and "Do not commit" in told(request)


STRUCTURED = """
    steps:
      - name: triage
        structured_output: {schema_ref: verdict}
        rules:
          - {condition: 'Sure && when(structured.triage.count > 9)', next: ABORT}
          - {when: 'structured.triage.action == "fix"', next: route}
          - {when: 'structured.triage.action == "ask"', next: triage, requires_user_input: true}
      - name: route
        mode: system
        system_inputs: [{type: task_context, source: current_task, as: task}, {type: issue_context, as: issue}]
        rules:
          - {when: context.route.issue.exists != false, next: ABORT}
          - {condition: when(context.route.task.exists && structured.triage.count == 2), next: fix}
      - {name: fix, instruction: "Do {structured:triage.action} {structured:triage.count} times"}
"""


@pytest.fixture
def schema(scratch):
    verdict = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["action", "count"]}
    scratch.write(".takt/schemas/verdict.json", json.dumps(verdict))


def test_structured_output_is_held_to_its_schema_and_routes(scratch, schema):
    scratch.model.script(
        '{"action": "fix"}', 'So {this}:\n```json\n{"action": "fix", "count": 2}\n```\n[TRIAGE:1]', "Ok."
    )
    assert [step for step, _ in steps(scratch.run(flow=STRUCTURED))] == ["triage", "route", "fix"]
    assert "'count' is a required property" in scratch.model.requests[1].messages[-1].text
    assert "Do fix 2 times" in told(scratch.model.requests[2])


def test_a_member_of_a_group_and_a_bare_condition_see_earlier_output(scratch, schema):
    flow = """
        steps:
          - name: triage
            structured_output: {schema_ref: verdict}
            rules: [{condition: structured.triage.count == 2, next: both}]
          - {name: both, parallel: [{name: a, instruction: "Do {structured:triage.action}"}]}
    """
    scratch.model.script('{"action": "fix", "count": 2}', "Ok.")
    assert scratch.run(flow=flow).outcome == "completed" and "Do fix" in told(scratch.model.requests[1])


def test_structured_output_can_call_for_a_person(scratch, schema):
    scratch.model.script('Which? {"action": "ask", "count": 0}', '{"action": "fix", "count": 2}', "Ok.")
    assert scratch.run(flow=STRUCTURED).reason.startswith("Which?")
    assert scratch.resume("Both.").outcome == "completed"


@pytest.mark.parametrize("depth", [0, 100_000])
def test_output_that_never_fits_fails_the_run(scratch, schema, depth):
    scratch.model.respond = lambda request: '{"a":' * depth + "\n[TRIAGE:1]"
    finished = scratch.run(flow=STRUCTURED)
    assert finished.outcome == "failed" and "no JSON object" in finished.reason


def test_a_schema_cannot_fetch_another(scratch):
    other = scratch.write("~/other.json", "{}")
    scratch.write(".takt/schemas/verdict.json", json.dumps({"$ref": other.as_uri()}))
    scratch.model.script('{"action": "fix"}')
    finished = scratch.run(flow=STRUCTURED)
    assert finished.outcome == "failed" and "cannot be resolved" in finished.reason


REPORTING = """
    max_steps: 9
    steps:
      - name: plan
        edit: false
        output_contracts: {report: [{name: plan.md, format: "# THE FORMAT"}, {Notes: notes.md}]}
        rules: [{condition: Again, next: plan}, {condition: Ready, next: build}]
      - {name: build, instruction: "<{report:plan.md}|{report:notes.md}|{report:none.md}|{report:../../../secret}>"}
"""


def test_reports_come_from_the_tool_or_else_the_latest_final_message(scratch):
    scratch.write("secret", "HIDDEN")
    scratch.model.script(
        *(call("WriteReport", name="notes.md", content="OLD"), "[PLAN:1]"),
        *(call("WriteReport", name="../x", content=""), call("WriteReport", name="plan.md", content="PLAN")),
        *("Final. [PLAN:2]", "Built."),
    )
    assert scratch.run(flow=REPORTING).outcome == "completed"
    first, *_, build = scratch.model.requests
    assert "# THE FORMAT" in told(first) and "unknown report '../x'" in told(scratch.model.requests[3])
    assert "<PLAN|Final. [PLAN:2]|(There is no report none.md yet.)|" in told(build) and "HIDDEN" not in told(build)
    assert "holds: notes.md, plan.md" in told(build) and "WriteReport" not in {spec.name for spec in build.tools}


def test_a_report_is_not_written_through_a_link(scratch):
    (scratch.root / ".stretto").mkdir()
    (scratch.root / ".stretto/reports").symlink_to(scratch.home)
    finished = scratch.run(flow=REPORTING)
    assert finished.outcome == "failed" and "behind a link" in finished.reason and not list(scratch.home.rglob("*.md"))


CALLED = """
    subworkflow:
      callable: true
      returns: [need_replan]
      params: {how: {type: facet_ref, default: Plainly}, extra: {type: "facet_ref[]", default: []}}
    steps:
      - uses: look
        with: {how: {$param: how}, extra: {$param: extra}}
        rules:
          - {condition: Fine, next: COMPLETE}
          - {condition: Rethink, return: need_replan}
          - {condition: Hopeless, next: ABORT}
"""
CALLER = """
    steps:
      - name: gate
        kind: workflow_call
        call: called
        args: {how: "Look {var:mode}", extra: [Policy two, Policy three]}
        vars: {mode: closely}
        rules:
          - {condition: COMPLETE, next: COMPLETE}
          - {condition: need_replan, next: ABORT}
          - {condition: ABORT, next: ABORT}
"""


@pytest.fixture
def called(scratch):
    scratch.write(".takt/workflows/called.yaml", CALLED)
    fragment = "{params: {how: {}, extra: {}}, instruction: {$param: how}, policy: [Policy one, {$param: extra}]}"
    scratch.write(".takt/steps/look.yaml", fragment)


@pytest.mark.parametrize(("number", "status"), [(1, "COMPLETE"), (2, "need_replan"), (3, "ABORT")])
def test_a_caller_routes_on_how_the_workflow_ended(scratch, called, number, status):
    scratch.model.script(f"[LOOK:{number}]")
    assert steps(scratch.run(flow=CALLER)) == [("gate", status)]
    (request,) = scratch.model.requests
    assert "Look closely" in told(request) and "Policy one\n\nPolicy two\n\nPolicy three" in request.system


def test_a_return_that_the_caller_has_no_rules_for_is_not_a_success(scratch, called):
    scratch.model.script("[LOOK:2]")
    finished = scratch.run(flow="{max_steps: 3, steps: [{name: gate, call: called}]}")
    assert finished.outcome == "failed" and "need_replan" in finished.reason


def test_a_return_with_no_caller_is_not_a_success(scratch, called):
    scratch.model.script("[LOOK:2]")
    assert scratch.run(workflow="called").outcome == "aborted"


def test_a_workflow_of_strettos_own_can_be_called(scratch):
    scratch.model.script("[CODER:DONE]")
    flow = "steps: [{name: a, kind: workflow_call, call: own, rules: [{condition: COMPLETE, next: COMPLETE}]}]"
    scratch.write(".takt/workflows/own.yaml", "steps: [{name: b, agent: coder}]")
    assert steps(scratch.run(flow=flow)) == [("a", "COMPLETE")]


@pytest.mark.parametrize(("old", "new"), [("need_replan", "replan"), ("how:", "hows:")])
def test_a_call_is_held_to_what_the_workflow_declares(scratch, called, old, new):
    with pytest.raises(UsageError, match=f"Did you mean '{old.strip(':')}'"):
        scratch.run(flow=CALLER.replace(old, new))


GATED = """
    steps:
      - name: build
        edit: true
        report: notes.md
        quality_gates:
          - BE TIDY
          - {type: command, command: 'grep -q second "../{report_dir}/notes.md"', cwd: sub dir, timeout_ms: 60000}
        rules: [{condition: Built, next: COMPLETE}]
"""


def test_a_command_gate_sees_the_report_and_sends_the_step_back(scratch):
    scratch.write("sub dir/file")
    scratch.model.script("first\n[BUILD:1]", "second\n[BUILD:1]")
    finished = scratch.run(flow=GATED)
    assert (finished.outcome, finished.usage.requests) == ("completed", 2)
    assert "BE TIDY" in told(scratch.model.requests[0])


@pytest.mark.parametrize(("reply", "outcome"), [("[VERIFY:1]", "paused"), ("[VERIFY:2]", "completed")])
def test_a_rule_can_skip_the_command_gates(scratch, reply, outcome):
    scratch.model.respond = lambda request: reply
    flow = """
        steps:
          - name: verify
            quality_gates: [{type: command, command: exit 1}]
            rules: [{condition: Green, next: fix}, {condition: Red, next: fix, command_gates: skip}]
          - name: fix
    """
    assert scratch.run(flow=flow).outcome == outcome


def test_a_command_gate_is_not_dropped_with_the_checks_plugin(scratch, monkeypatch):
    monkeypatch.setenv("STRETTO_DISABLE", "checks")
    with pytest.raises(UsageError, match="needs the plugin `checks`"):
        scratch.run(flow=GATED.replace(", timeout_ms: 60000", ""))


def test_done_and_fixed_are_two_labels(scratch):
    scratch.model.script("[A:2]")
    flow = "steps: [{name: a, rules: [{condition: done, next: COMPLETE}, {condition: fixed, next: ABORT}]}]"
    assert scratch.run(flow=flow).outcome == "aborted" and "[A:2]" in told(scratch.model.requests[0])
