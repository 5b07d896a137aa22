import random

import pytest

from stretto import UsageError
from stretto_markers.reading import read_status
from stretto_script.testing import told

VERDICT = """
    steps:
      - name: review
        agent: architect
        transitions:
          - {condition: approved, next_step: COMPLETE}
          - {condition: rejected, next_step: ABORT}
"""


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("[coder:fixed]", "done"),
        ("- __[CQRS-ES:APPROVED]__", "approved"),
        ("✅ [A:APPROVE]", "approved"),
        ("**Final verdict:** `[A:REJECT]`", "rejected"),
        ("**Status**: [A:BLOCKED]", "blocked"),
        ("問題ありません。[A:APPROVE]", "approved"),
        ("```[A:APPROVE]```", "approved"),
        ("[A:IMPROVE]", "improve"),
        ("[A:APPROVE]\r\n\r\n[A:REJECT]\r\n", "rejected"),
        ("[A:APPROVE]\n[A:REJECT]\nOr not.", None),
        ("[A:APPROVE] [A:REJECT]", None),
        ("`[A:APPROVE]` or `[A:REJECT]`", None),
        ("Fine.\xa0[A:APPROVE]", "approved"),
        ("I would write [A:APPROVE] if it worked.", None),
        ("Use a marker, e.g. [A:APPROVE]", None),
        ('"[A:APPROVE]" is what you want to hear.', None),
        ("~~[A:APPROVE]~~", None),
        ("[docs:done](https://example.com)", None),
        ("````\n```\n[A:APPROVE]\n```\n````", None),
        ("```\n[A:APPROVE]", None),
        ("- > [A:APPROVE]", None),
        ("<verdict>[A:APPROVE]</verdict>", "approved"),
        ("[A:MAYBE]", None),
        ("[TEAM/LEAD:Needs Work]", "needs work"),
    ],
)
def test_which_markers_count(text, status):
    assert read_status(text, ["improve", "needs work"]) == status


@pytest.mark.parametrize(
    ("pattern", "counting", "silent"),
    [
        ("PASS", ["Verdict: pass", "_PASS_", "PASS, with one note"], ["Passwords are stored in clear.", "No PASS"]),
        ("^LGTM$", ["LGTM", "## **LGTM**"], ["LGTM?", "> LGTM"]),
        ("## OK", ["## OK"], ["OK"]),
        ("承認", ["承認します"], ["未承認"]),
    ],
)
def test_patterns_follow_the_rules_of_markers(pattern, counting, silent):
    assert [text for text in counting + silent if read_status(text, patterns={"approved": pattern})] == counting


def test_quoted_and_fenced_markers_never_change_the_status():
    rng = random.Random(1)
    noise = ["> [A:APPROVE]", "```py\n[A:APPROVE]\n```", "~~~\n```\n[A:DONE]\n~~~", "not [A:DONE] yet", "Fine.", ""]
    for _ in range(300):
        lines = rng.choices(noise, k=rng.randrange(8))
        assert read_status("\n".join(lines)) is None
        lines.insert(rng.randint(0, len(lines)), rng.choice(["{}", "**{}**", "## {}", "Bad. {}"]).format("[A:REJECT]"))
        assert read_status("\n".join(lines)) == "rejected"


def test_a_pattern_replaces_its_marker_and_is_shown_unescaped(scratch):
    scratch.write(".stretto/agents/architect.md", "---\nstatus_patterns: {approved: '\\[SEC:OK\\]'}\n---\nReview.")
    scratch.model.script("[A:APPROVE]", "[sec:ok]")
    assert scratch.run(flow=VERDICT).outcome == "completed"
    assert len(scratch.model.requests) == 2 and "- [SEC:OK]:" in told(scratch.model.requests[0])


@pytest.mark.parametrize("pattern", ["(", ".*", "a{99999999999999999999}", "[SEC:OK]"])
def test_a_pattern_that_cannot_work_is_refused(scratch, pattern):
    scratch.write(".stretto/agents/architect.md", f"---\nstatus_patterns: {{approved: '{pattern}'}}\n---\nReview.")
    with pytest.raises(UsageError, match=r"architect\.md.*pattern for 'approved'"):
        scratch.run(flow=VERDICT)


def test_silence_fails_after_one_question_and_resuming_asks_again(scratch):
    scratch.model.script("Fine.", "Really fine.", "[A:APPROVE]")
    assert scratch.run(flow=VERDICT).outcome == "failed" and len(scratch.model.requests) == 2
    assert scratch.resume().outcome == "completed"


@pytest.mark.parametrize(
    ("rule", "steps"), [("complete", ["review"]), ("continue", ["review", "after"]), ("stay", ["review"] * 2)]
)
def test_on_no_status(scratch, rule, steps):
    scratch.model.script("Fine.", "Fine.", "[A:APPROVE]")
    finished = scratch.run(flow=f"{VERDICT}        on_no_status: {rule}\n      - {{name: after, agent: architect}}")
    assert finished.outcome == "completed" and [one.step for one in finished.steps] == steps


def test_on_no_status_does_not_excuse_a_wrong_status(scratch):
    scratch.model.script("[A:DONE]", "[A:DONE]")
    assert scratch.run(flow=f"{VERDICT}        on_no_status: complete").outcome == "failed"


@pytest.mark.parametrize("rule", ["complete", "stay"])
def test_on_no_status_does_not_divert_a_step_that_needs_no_status(scratch, rule):
    scratch.model.script("Fine.", "Fine.")
    steps = f"steps: [{{name: a, agent: planner, on_no_status: {rule}}}, {{name: b, agent: architect}}]"
    assert [one.step for one in scratch.run(flow=steps).steps] == ["a", "b"]


@pytest.mark.parametrize(
    ("answer", "passed_on"),
    [
        ("[A:REJECT]", "It leaks.\n\n[A:REJECT]"),
        ("[A:BLOCKED]", "It leaks.\n\n[A:BLOCKED]"),
        ("It does leak.\n[A:REJECT]", "It does leak.\n[A:REJECT]"),
    ],
)
def test_a_bare_marker_given_when_asked_keeps_the_message_before_it(scratch, answer, passed_on):
    scratch.model.script("It leaks.", answer)
    reason = scratch.run(flow=VERDICT).reason
    assert reason.endswith(passed_on) and reason.count("leak") == 1


def test_always_asks_for_nothing(scratch):
    scratch.model.script("Fine.")
    assert scratch.run(flow=VERDICT.replace("rejected", "always")).outcome == "aborted"


def test_blocked_is_a_question_whose_answer_reaches_the_agent(scratch):
    scratch.model.script("Which one?\n[A:BLOCKED]", "[A:APPROVE]")
    paused = scratch.run(flow=VERDICT)
    assert paused.outcome == "paused" and "Which one?" in paused.reason
    assert scratch.resume().outcome == "paused"
    assert scratch.resume("The red one").outcome == "completed"
    assert scratch.model.requests[1].messages[-1].text == "The red one"


def test_a_rejection_with_nowhere_to_go_fails_and_resuming_runs_the_step_again(scratch):
    scratch.model.script("[A:REJECT]", "Fine now.")
    assert scratch.run(agent="architect").outcome == "failed"
    assert [one.status for one in scratch.resume().steps] == ["rejected", None]
