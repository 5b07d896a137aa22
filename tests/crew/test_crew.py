import json

import pytest

from stretto import unstructure
from stretto_script.testing import call, told

READING, WEB = ["Read", "Glob", "Grep"], ["WebSearch", "WebFetch"]
DONE, APPROVE, REJECT = "[A:DONE]", "[A:APPROVE]", "1. a.py:1: wrong.\n[A:REJECT]"


def route(finished):
    assert finished.outcome == "completed", finished.reason
    return [one.step for one in finished.steps]


def test_each_agent_of_the_default_workflow_has_just_its_tools_and_a_small_request(scratch):
    scratch.model.script(DONE, APPROVE, APPROVE)
    assert route(scratch.run("fix the failing test")) == ["implement", "review", "verify"]
    assert [[tool.name for tool in request.tools] for request in scratch.model.requests] == [
        [*READING, "Edit", "Write", "Bash", *WEB],
        [*READING, *WEB],
        [*READING, "Bash", *WEB],
    ]
    assert len(json.dumps(unstructure(scratch.model.requests[0]))) < 10_000


@pytest.mark.parametrize(
    ("workflow", "replies", "steps"),
    [
        ("default", [DONE, REJECT, DONE, APPROVE, APPROVE], "implement review implement review verify"),
        ("default", [DONE, APPROVE, REJECT, DONE, APPROVE, APPROVE], "implement review verify " * 2),
        ("bugfix", [DONE, DONE, REJECT, DONE, APPROVE], "reproduce fix verify fix verify"),
    ],
)
def test_findings_go_back_to_the_coder(scratch, workflow, replies, steps):
    scratch.model.script(*replies)
    assert route(scratch.run(workflow=workflow)) == steps.split()
    fixing = scratch.model.requests[replies.index(REJECT) + 1]
    assert fixing.system.startswith("You are the coder") and "a.py:1: wrong." in told(fixing)


def test_bugfix_lets_its_first_step_end_with_a_failing_check(scratch):
    scratch.model.script(DONE, call("Write", file_path="fixed", content="x"), DONE, APPROVE)
    assert route(scratch.run(workflow="bugfix", checks=["test -f fixed"])) == ["reproduce", "fix", "verify"]
