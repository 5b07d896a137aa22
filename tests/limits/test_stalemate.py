import pytest

from stretto import Reply
from stretto_script.testing import call

LOOP = """
    max_iterations: 20
    steps:
      - {name: implement, agent: coder, allowed_tools: [Write], transitions: [{condition: done, next_step: review}]}
      - name: review
        agent: architect
        transitions: [{condition: approved, next_step: COMPLETE}, {condition: rejected, next_step: implement}]
"""
WITH_FIX = """
    steps:
      - name: review
        agent: architect
        transitions: [{condition: approved, next_step: COMPLETE}, {condition: rejected, next_step: implement}]
      - {name: implement, agent: coder, allowed_tools: [Write], transitions: [{condition: done, next_step: review}]}
"""


def argue(scratch, content=None):
    """A reviewer who always rejects, and a coder who writes `content(round)`, or nothing."""

    def respond(request):
        if request.conversation.endswith("review"):
            return f"FINDING-{len(request.messages)}\n[A:REJECT]"
        rounds = sum(isinstance(message, Reply) and not message.calls for message in request.messages)
        if content and not hasattr(request.messages[-1], "call_id"):
            return call("Write", file_path="a.txt", content=content(rounds))
        return "EXCUSE\n[CODER:DONE]"

    scratch.model.respond = respond


@pytest.mark.parametrize("flow", [LOOP, WITH_FIX])
@pytest.mark.parametrize("content", [None, lambda round: "the same"])
def test_a_loop_that_changes_nothing_pauses_with_the_open_findings(scratch, flow, content):
    argue(scratch, content)
    finished = scratch.run(flow=flow)
    assert (finished.outcome, len(finished.steps)) == ("paused", 6) and "stretto resume" in finished.reason
    assert "FINDING-5" in finished.reason and "FINDING-3" not in finished.reason and "EXCUSE" not in finished.reason


def test_going_to_and_fro_between_two_versions_is_a_stalemate(scratch):
    argue(scratch, lambda round: "ab"[round % 2])
    assert "no change to the files" in scratch.run(flow=LOOP).reason


def test_a_loop_that_changes_the_files_runs_to_its_limit(scratch):
    argue(scratch, str)
    assert "limit of 20 steps" in scratch.run(flow=LOOP).reason


def test_an_answer_reaches_the_agent_and_counts_as_progress(scratch):
    argue(scratch)
    scratch.run(flow=LOOP)
    before = len(scratch.model.requests)
    assert len(scratch.resume("Use the other API").steps) == 12
    assert "Use the other API" in scratch.model.requests[before].messages[-1].text


def test_resuming_without_an_answer_gives_one_more_round(scratch):
    argue(scratch)
    scratch.run(flow=LOOP)
    assert len(scratch.resume().steps) == 8
    scratch.model.respond = lambda request: "[A:APPROVE]" if request.conversation == "review" else "[CODER:DONE]"
    assert scratch.resume().outcome == "completed"


@pytest.mark.parametrize(
    "flow",
    [
        "{max_iterations: 20, steps: [{name: sub, call: loop}]}",
        """
        max_iterations: 20
        steps:
          - {name: implement, agent: coder}
          - name: sub
            call: verdict
            transitions: [{condition: done, next_step: COMPLETE}, {condition: aborted, next_step: implement}]
        """,
        """
        steps:
          - {name: implement, agent: coder}
          - name: reviews
            parallel: [{name: review, agent: architect}]
            transitions: [{condition: all(approved), next_step: COMPLETE}, {condition: always, next_step: implement}]
        """,
    ],
    ids=["inside a sub-workflow", "through a sub-workflow", "through a group"],
)
def test_any_cycle_is_watched(scratch, flow):
    scratch.write(".stretto/workflows/loop.yaml", LOOP)
    scratch.write(".stretto/workflows/verdict.yaml", LOOP.replace("next_step: implement", "next_step: ABORT"))
    scratch.commit()
    argue(scratch)
    reason = scratch.run(flow=flow).reason
    assert "no change to the files" in reason and "FINDING-5" in reason


def test_a_loop_that_only_polls_is_left_to_its_limit(scratch):
    routes = "[{condition: done, next_step: COMPLETE}, {condition: failed, next_step: poll}]"
    flow = f"{{max_iterations: 5, steps: [{{name: poll, run: 'false', transitions: {routes}}}]}}"
    assert "limit of 5 steps" in scratch.run(flow=flow).reason
