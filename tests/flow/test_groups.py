import subprocess
import sys
import threading

import pytest

from stretto import ProviderError, Reply, Run, Usage, UsageError, events, hookimpl, tool
from stretto_script.testing import told


def group(*conditions, members=("style", "speed"), extra=""):
    listed = ", ".join(one if "{" in one else f"{{name: {one}, agent: architect}}" for one in members)
    routes = ", ".join(f"{{condition: '{text}', next_step: {target}}}" for text, target in conditions)
    reviews = f"{{name: reviews, parallel: [{listed}], transitions: [{routes}], {extra}}}"
    return f"steps: [{reviews}, {{name: fix, agent: planner}}]"


def answer(scratch, **replies):
    scratch.model.respond = lambda request: replies.get(request.conversation.split("/")[-1], "Fine.")


VERDICTS = ('all("approved")', "COMPLETE"), ('any("rejected")', "fix")


def test_members_run_together_and_the_next_step_gets_each_reply_by_name(scratch):
    both = threading.Barrier(2, timeout=20)

    def respond(request):
        if request.conversation == "fix":
            return "Fixed."
        both.wait()
        return "Too slow.\n[R:REJECT]" if request.conversation == "reviews/speed" else "Neat.\n[R:APPROVE]"

    scratch.model.respond = respond
    finished = scratch.run(flow=group(*VERDICTS))
    assert [(one.step, one.status) for one in finished.steps] == [("reviews", "rejected"), ("fix", None)]
    assert "### style (approved)\nNeat." in told(scratch.model.requests[-1])
    assert "### speed (rejected)\nToo slow." in told(scratch.model.requests[-1])


@pytest.mark.skipif(sys.platform != "linux", reason="macOS does not limit the address space")
@pytest.mark.parametrize(("beside", "megabytes"), [("", 400), ("{name: other, agent: architect}, ", 1200)])
def test_deeply_nested_groups_run_under_a_memory_cap(scratch, beside, megabytes):
    step = "{name: last, agent: architect}"
    for _ in range(45):
        step = f"{{name: group, parallel: [{beside}{step}]}}"
    scratch.write("flow.yaml", f"steps: [{step}]")
    script = scratch.write("~/script.yaml", str([{"say": "Fine.", "seconds": 0.2}] * 46))
    capped = ["sh", "-c", f'ulimit -v {megabytes * 1024} && exec "$@"', "sh", sys.executable, "-m", "stretto"]
    done = subprocess.run([*capped, "run", "Go", "-w", "flow.yaml", "-m", f"script:{script}"], cwd=scratch.root)
    assert done.returncode == 0


def test_concurrency_caps_the_members_at_work(scratch):
    answer(scratch)
    scratch.run(flow=group(members="abc", extra="concurrency: 1"))
    marks = [
        type(e) for e in scratch.events if "/" in e.path and isinstance(e, events.StepStarted | events.StepFinished)
    ]
    assert marks == [events.StepStarted, events.StepFinished] * 3


@pytest.mark.parametrize(
    ("condition", "reply", "steps"),
    [('any("rejected")', "[R:APPROVE]", 2), ('all("approved")', "[R:REJECT]", 2), ("all(approved)", "[R:APPROVE]", 1)],
)
def test_a_member_can_give_the_verdict_that_the_group_does_not_name(scratch, condition, reply, steps):
    answer(scratch, style=reply, speed=reply)
    finished = scratch.run(flow=group((condition, "COMPLETE"), ("always", "fix")))
    assert (finished.outcome, len(finished.steps), finished.usage.requests) == ("completed", steps, steps + 1)
    assert ":APPROVE]" in told(scratch.model.requests[0]) and ":REJECT]" in told(scratch.model.requests[0])


def test_several_statuses_in_all_are_for_the_members_in_turn(scratch):
    answer(scratch, style="[R:NEAT]", speed="[R:FAST]")
    flow = group(('all("fast", "neat")', "COMPLETE"), ('all("neat", "fast")', "ABORT"))
    assert scratch.run(flow=flow).outcome == "aborted"


def test_a_silent_member_fails_the_run(scratch):
    answer(scratch, style="[R:APPROVE]")
    finished = scratch.run(flow=group(('any("rejected")', "fix"), ("always", "COMPLETE")))
    assert finished.outcome == "failed" and "'speed' reported no status" in finished.reason


def test_a_rejection_in_a_nested_group_without_transitions_fails_the_run(scratch):
    answer(scratch, b="[R:REJECT]")
    inner = "{name: inner, parallel: [{name: a, agent: architect}, {name: b, agent: architect}]}"
    assert scratch.run(flow=group(members=("style", inner))).outcome == "failed"


def test_one_failure_lets_the_others_finish_and_they_are_not_run_again(scratch):
    answer(scratch, style=ProviderError("Down."), speed="[R:APPROVE]")
    assert scratch.run(flow=group(*VERDICTS, extra="concurrency: 1")).reason == "Down."
    answer(scratch, style="[R:APPROVE]", speed=ProviderError("Asked twice."))
    assert scratch.resume().outcome == "completed"


def test_an_answer_goes_to_the_oldest_question(scratch):
    scratch.model.script("Tabs?\n[R:BLOCKED]", "How big?\n[R:BLOCKED]", "[R:APPROVE]", "[R:APPROVE]")
    paused = scratch.run(flow=group(*VERDICTS, extra="concurrency: 1"))
    assert paused.outcome == "paused" and paused.reason.startswith("Tabs?") and "How big?" in paused.reason
    assert scratch.resume("Spaces.").reason.startswith("How big?")
    assert scratch.resume("Small.").outcome == "completed"
    assert [(one.conversation, one.messages[-1].text) for one in scratch.model.requests[2:]] == [
        ("reviews/style", "Spaces."),
        ("reviews/speed", "Small."),
    ]


def test_members_share_the_runs_budget(scratch):
    scratch.model.respond = lambda request: Reply("[R:APPROVE]", usage=Usage(requests=1, cost_usd=1))
    paused = scratch.run(flow=group(*VERDICTS, members="abc", extra="concurrency: 1"), max_cost=2)
    assert (paused.outcome, paused.usage.requests) == ("paused", 2)
    finished = scratch.resume(max_cost=5)
    assert (finished.outcome, finished.usage.requests) == ("completed", 3)


def test_a_group_can_keep_the_previous_reply_from_its_members(scratch):
    answer(scratch, first="THE EXCUSE")
    reviews = "{name: reviews, pass_previous_response: false, parallel: [{name: a, agent: architect}]}"
    scratch.run(flow=f"steps: [{{name: first, agent: planner}}, {reviews}]")
    assert "THE EXCUSE" not in told(scratch.model.requests[1])


def test_a_cancel_stops_every_member(scratch):
    over = threading.Event()
    run = Run.new(scratch.project(), "Look", str(scratch.write("flow.yaml", group(*VERDICTS))))
    scratch.model.respond = lambda request: str((run.cancel(), over.wait(30)))
    assert run.execute().outcome == "interrupted"
    over.set()


@pytest.fixture
def pen(scratch):
    class Pen:
        @hookimpl
        def stretto_tools(self):
            return [tool(lambda: "", name="pen")]

    scratch.plugins.append(Pen())


def test_the_editor_runs_first_and_alone(scratch, pen):
    answer(scratch)
    scratch.run(flow=group(members=("style", "{name: edit, agent: coder, allowed_tools: [pen]}")))
    marks = [
        e.path for e in scratch.events if "/" in e.path and isinstance(e, events.StepStarted | events.StepFinished)
    ]
    assert marks == ["reviews#1/edit"] * 2 + ["reviews#1/style"] * 2


@pytest.mark.parametrize(
    ("flow", "problem"),
    [
        (group(members=[f"{{name: {name}, agent: coder, allowed_tools: [pen]}}" for name in "ab"]), "a and b can"),
        (group(members="aa"), "more than one member is named 'a'"),
        (group(('all("a", "b", "c")', "fix")), "one for each of the 2 members"),
        (group(extra="concurrency: 0"), "concurrency"),
        ("steps: [{name: a, agent: coder, concurrency: 2}]", "belongs on a step that has `parallel`"),
        ("steps: [{name: a, agent: coder, transitions: {condition: any(x), next_step: a}}]", "needs a step that has"),
        ("steps: [{name: a, run: make, transitions: {condition: passed, next_step: a}}]", "never as 'passed'"),
        ("steps: [{name: a, run: ' '}]", "`run` is empty"),
        ("steps: [{name: a, run: make, instruction: Go}]", "no agent would read the instruction"),
        ("steps: [{name: a, run: make, ask: Why}]", "exactly one of: agent, parallel, run, ask, call."),
    ],
)
def test_mistakes_are_named_with_their_line(scratch, pen, flow, problem):
    with pytest.raises(UsageError, match=r"flow\.yaml:1") as error:
        scratch.run(flow=flow)
    assert problem in str(error.value)


def test_a_members_own_route_is_warned_of_and_not_taken(scratch, capsys):
    answer(scratch, style="[R:APPROVE]")
    member = "{name: style, agent: architect, transitions: [{condition: approved, next_step: ABORT}]}"
    assert scratch.run(flow=group(("always", "COMPLETE"), members=[member])).outcome == "completed"
    assert "flow.yaml:1: a member's next_step is not used" in capsys.readouterr().err


def test_the_review_workflow_only_reads_and_shows_its_findings(scratch):
    scratch.write("a.py", "shut = True\n")
    scratch.commit()
    scratch.write("a.py", "shut = False\n")
    scratch.write("new.py", "key = 1\n")
    answer(scratch, security="An open door.\n[R:REJECT]", findings="1. a.py:1: shut the door.")
    finished = scratch.run(workflow="review")
    assert finished.outcome == "completed" and finished.details["shown"] == "1. a.py:1: shut the door."
    assert all("+shut = False" in told(one) and "+key = 1" in told(one) for one in scratch.model.requests[:3])
    assert "An open door." in told(scratch.model.requests[-1])
    assert not {spec.name for one in scratch.model.requests for spec in one.tools} & {"Edit", "Write", "Bash"}
