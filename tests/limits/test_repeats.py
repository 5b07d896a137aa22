from itertools import count, cycle

import pytest

from stretto import Agent, Reply, Step, ToolCall, ToolResult, Workflow, hookimpl, tool
from stretto_script.testing import call, told

WORK = Workflow(name="work", steps=(Step(name="work", agent=Agent(name="worker", tools=("sh", "look", "change"))),))


class Tools:
    def __init__(self):
        self.ran, self.clock = [], count()

    @hookimpl
    def stretto_tools(self):
        def sh(command: str) -> ToolResult:
            self.ran.append(command)
            now = next(self.clock)
            text = f"{now} of 100 done" if command == "progress" else f"1 failed in 0.{now}s"
            return ToolResult(text, is_error=command != "sleep 1")

        look = tool(lambda: "Nothing new.", name="look", access="read")
        return [tool(sh, access="execute"), look, tool(lambda: "Changed.", name="change")]


@pytest.fixture
def ran(scratch):
    scratch.plugins.append(Tools())
    return scratch.plugins[-1].ran


def sh(command):
    return call("sh", command=command)


def repeat(scratch, *calls):
    turns = cycle(calls)
    scratch.model.respond = lambda request: next(turns) if len(scratch.model.requests) < 30 else "Done."
    return scratch.run(workflow=WORK)


def test_an_agent_that_repeats_a_failing_call_is_told_and_then_stopped(scratch, ran):
    finished = repeat(scratch, sh("pytest"))
    assert finished.outcome == "paused" and "pytest" in finished.reason and "stretto resume" in finished.reason
    assert len(ran) == 3 and "failed the same way 3 times" in scratch.model.requests[-1].messages[-1].text
    assert len(scratch.model.requests) == 5


def test_resuming_gives_a_fresh_start(scratch, ran):
    repeat(scratch, sh("pytest"))
    answers = iter([sh("pytest"), "Done."])
    scratch.model.respond = lambda request: next(answers)
    assert scratch.resume().outcome == "completed" and len(ran) == 4


@pytest.mark.parametrize(
    "calls",
    [
        (sh("pytest"), sh("make")),
        (sh("pytest"), call("look")),
        (call("nope"),),
        (call("change", wrong=1),),
        (ToolCall("id", "sh", "{"),),
    ],
)
def test_other_ways_of_going_round_are_stopped_too(scratch, ran, calls):
    assert repeat(scratch, *calls).outcome == "paused" and len(scratch.model.requests) <= 12


@pytest.mark.parametrize(
    "calls",
    [
        (sh("pytest"), call("change")),
        (sh("sleep 1; test -f ready"),),
        (sh("echo\nsleep 1\ntest -f ready"),),
        (sh("sleep 1"), sh("test -f ready")),
        (sh("progress"),),
        (call("look"),),
    ],
)
def test_an_agent_that_changes_things_or_waits_is_not_stuck(scratch, ran, calls):
    assert repeat(scratch, *calls).outcome == "completed"
    assert "Not run" not in told(scratch.model.requests[-1])


def test_an_agent_that_heeds_the_warning_goes_on(scratch, ran):
    scratch.model.script(*[sh("pytest")] * 4, call("change"), sh("pytest"), "Done.")
    assert scratch.run(workflow=WORK).outcome == "completed" and len(ran) == 4


def test_nobody_is_stopped_before_reading_the_warning(scratch, ran):
    scratch.model.script(Reply(calls=tuple(sh("pytest") for _ in range(8))), "Done.")
    assert scratch.run(workflow=WORK).outcome == "completed"
