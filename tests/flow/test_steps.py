import pytest
from happened import steps

from stretto import Reply, Usage, UsageError, events
from stretto_script.testing import told

GATE = """
    steps:
      - {name: plan, agent: planner}
      - name: gate
        ask: Go on with "{task}"?
        transitions:
          - {condition: proceed, next_step: build}
          - {condition: stop, next_step: ABORT}
      - {name: build, agent: planner}
"""
VERDICT = """
    steps:
      - name: judge
        agent: architect
        transitions:
          - {condition: approved, next_step: COMPLETE}
          - {condition: rejected, next_step: ABORT}
          - {condition: again, next_step: judge}
"""


def test_a_question_pauses_until_it_gets_an_answer_that_leads_somewhere(scratch):
    scratch.model.script("THE PLAN", "Built.")
    assert scratch.run("it", flow=GATE).reason == 'Go on with "it"? (proceed / stop)'
    assert scratch.resume("procede").reason.startswith("'procede' is not one of the choices")
    assert steps(scratch.resume(" Proceed. "))[1] == ("gate", "proceed")
    assert "THE PLAN" in told(scratch.model.requests[-1])


def test_a_free_answer_reaches_the_next_agent(scratch):
    scratch.model.script("Built.")
    scratch.run(flow="steps: [{name: gate, ask: 'Which colour?'}, {name: build, agent: planner}]")
    assert steps(scratch.resume("Teal"))[0] == ("gate", "answered")
    assert "Which colour?\nAnswer: Teal" in told(scratch.model.requests[0])


@pytest.mark.parametrize(
    ("reply", "outcome", "status"), [("[A:APPROVE]", "completed", "done"), ("[A:REJECT]", "failed", "aborted")]
)
def test_a_call_ends_as_its_workflow_does(scratch, reply, outcome, status):
    scratch.write(".stretto/workflows/verdict.yaml", VERDICT)
    scratch.model.script(reply)
    finished = scratch.run(flow="steps: [{name: sub, call: verdict}]")
    assert (finished.outcome, steps(finished)) == (outcome, [("sub", status)])


def test_a_call_shares_the_limit_on_steps_and_resumes_inside(scratch):
    scratch.write(".stretto/workflows/verdict.yaml", VERDICT)
    scratch.model.script("[A:AGAIN]", "[A:AGAIN]", "[A:APPROVE]")
    assert scratch.run(flow="{max_iterations: 2, steps: [{name: sub, call: verdict}]}").outcome == "paused"
    finished = scratch.resume(max_iterations=3)
    assert (finished.outcome, finished.usage.requests) == ("completed", 3)


def test_a_call_spends_from_the_runs_budget(scratch):
    scratch.write(".stretto/workflows/verdict.yaml", VERDICT)
    scratch.model.respond = lambda request: Reply("[A:APPROVE]", usage=Usage(requests=1, cost_usd=1))
    paused = scratch.run(flow="steps: [{name: a, agent: planner}, {name: sub, call: verdict}]", max_cost=1)
    assert (paused.outcome, paused.usage.requests) == ("paused", 1)
    assert scratch.resume(max_cost=2).outcome == "completed"


def chain(scratch, depth, width=1):
    scratch.write(".stretto/workflows/w0.yaml", "steps: [{name: a, agent: planner}]")
    for level in range(1, depth + 1):
        calls = ", ".join(f"{{name: c{index}, call: w{level - 1}}}" for index in range(width))
        scratch.write(f".stretto/workflows/w{level}.yaml", f"steps: [{calls}]")


def test_calls_go_five_deep_and_no_further(scratch):
    chain(scratch, 6)
    scratch.model.script("Fine.")
    assert scratch.run(workflow="w5").outcome == "completed"
    with pytest.raises(UsageError, match="deeper than the limit of 5"):
        scratch.run(workflow="w6")


def test_calls_that_multiply_or_loop_are_refused(scratch):
    chain(scratch, 3, width=25)
    with pytest.raises(UsageError, match="limit of 1,000 steps"):
        scratch.run(workflow="w3")
    scratch.write(".stretto/workflows/w0.yaml", "steps: [{name: a, call: w1}]")
    with pytest.raises(UsageError, match="without end"):
        scratch.run(workflow="w1")


def test_variables_reach_a_command_as_data(scratch):
    flow = """
        steps:
          - {name: one, run: 'printf "%s {task}" "$STRETTO_TASK"'}
          - {name: two, run: 'printf %s "$STRETTO_PREVIOUS_RESPONSE" > out'}
    """
    assert steps(scratch.run("$(touch oops)", flow=flow)) == [("one", "done"), ("two", "done")]
    assert (scratch.root / "out").read_text() == "$(touch oops) {task}" and not (scratch.root / "oops").exists()


def test_a_variable_that_is_not_strettos_is_left_to_the_command(scratch):
    scratch.run(flow="""steps: [{name: a, run: 'echo "${STRETTO_OTHER-unset}" > out'}]""")
    assert (scratch.root / "out").read_text() == "unset\n"


def test_a_long_variable_is_cut_and_its_file_is_whole(scratch):
    task, line = "\0" + "é" * 300_000, 'printf %s "$STRETTO_TASK" > cut; cp "$STRETTO_TASK_FILE" whole'
    assert scratch.run(task, flow=f"steps: [{{name: a, run: '{line}'}}]").outcome == "completed"
    assert (scratch.root / "cut").read_text().endswith("$STRETTO_TASK_FILE.]")
    assert (scratch.root / "whole").read_text() == task


@pytest.mark.parametrize(
    ("keys", "said"), [("run: exit 7", "exited 7"), ("run: sleep 60, timeout_seconds: 0.2", "stopped after 0.2")]
)
def test_a_failed_command_with_no_route_fails_the_run(scratch, keys, said):
    finished = scratch.run(flow=f"steps: [{{name: a, {keys}}}]")
    assert finished.outcome == "failed" and said in finished.reason


def test_a_finished_command_is_not_repeated(scratch):
    scratch.run(flow="steps: [{name: a, run: echo x >> log}]")
    last = next(i for i, e in enumerate(scratch.events) if isinstance(e, events.Recorded) and e.key == "command")
    del scratch.events[last + 1 :]
    assert scratch.resume().outcome == "completed" and (scratch.root / "log").read_text() == "x\n"


def test_calls_past_the_limit_are_refused_before_all_are_copied(scratch):
    chain(scratch, 2, width=100)
    with pytest.raises(UsageError, match="the calls before this make more than the limit"):
        scratch.run(workflow="w2")
