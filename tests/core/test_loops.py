import threading

import pytest
from happened import steps

import stretto
from stretto import Move, Overflow, Reply, Request, ToolCall, Unavailable, UsageError, events, hookimpl, tool
from stretto_script.testing import call, told

LOOP = """
    steps:
      - name: implement
        agent: coder
        allowed_tools: [note]
        transitions:
          - {condition: done, next_step: review}
      - name: review
        agent: architect
        transitions:
          - {condition: approved, next_step: COMPLETE}
          - {condition: rejected, next_step: implement}
"""


class Notes:
    def __init__(self):
        self.taken = []

    @hookimpl
    def stretto_tools(self):
        def note(text: str, times: int = 1) -> str:
            """Takes a note."""
            self.taken.append(text)
            return text * times

        return [tool(note)]


@pytest.fixture
def notes(scratch):
    scratch.plugins.append(Notes())
    return scratch.plugins[-1].taken


def test_a_step_that_runs_again_continues_its_own_conversation(scratch, notes):
    scratch.model.script("First try.\n[CODER:DONE]", "Wrong.\n[A:REJECT]", "[CODER:DONE]", "[A:APPROVE]")
    finished = scratch.run("Count {iteration} sheep", flow=LOOP)
    assert steps(finished) == [
        ("implement", "done"),
        ("review", "rejected"),
        ("implement", "done"),
        ("review", "approved"),
    ]
    first, review, again, _ = scratch.model.requests
    assert "Count {iteration} sheep" in told(first)
    assert len(review.messages) == 1 and "First try." in told(review)
    assert again.messages[0] == first.messages[0] and "Wrong." in again.messages[-1].text


def test_resuming_from_any_event_ends_the_same_and_repeats_no_call(scratch, notes):
    def respond(request):
        turn = sum(isinstance(message, Reply) for message in request.messages)
        coder = [call("note", text="a"), "No marker.", "[CODER:DONE]", call("note", text="b"), "[CODER:DONE]"]
        return (coder if request.conversation == "implement" else ["[A:REJECT]", "[A:APPROVE]"])[turn]

    scratch.model.respond = respond
    whole, history = scratch.run(flow=LOOP), scratch.events
    for cut in range(1, len(history)):
        scratch.events, notes[:] = history[:cut], []
        begun = [event.call.arguments["text"] for event in scratch.events if isinstance(event, events.ToolStarted)]
        resumed = scratch.resume()
        assert (resumed.outcome, resumed.steps, resumed.usage) == ("completed", whole.steps, whole.usage)
        assert begun + notes == ["a", "b"]


def test_bad_calls_are_error_results(scratch, notes):
    calls = (
        call("note"),
        call("note", text="a", times="x"),
        call("note", txt="a"),
        ToolCall("id", "note", "{"),
        call("nope"),
    )
    results = scratch.use(*calls, tools=["note"])
    assert all(result.is_error for result in results) and not notes
    assert "'text' is missing" in results[0].text and "times: expected a whole number" in results[1].text
    assert "Did you mean 'text'" in results[2].text


def test_a_long_result_is_filtered_and_then_cut_once(scratch, notes):
    class Filter:
        @hookimpl
        def stretto_filter(self):
            return lambda text: text.replace("hidden!", "*")

    scratch.plugins.append(Filter())
    (result,) = scratch.use(call("note", text="hidden!", times=100_000))
    assert "hid" not in result.text and result.text.count("70,000 characters left out") == 1


@pytest.mark.parametrize(("kind", "outcome"), [(ToolCall, "completed"), (Request, "paused"), (Move, "paused")])
def test_any_refusal_wins(scratch, notes, kind, outcome):
    class Policy:
        @hookimpl
        def stretto_authorise(self, action):
            return "Not today." if isinstance(action, kind) else None

    scratch.plugins.append(Policy())
    scratch.model.script(call("note", text="a"), "[CODER:DONE]", "[A:APPROVE]")
    finished = scratch.run(flow=LOOP)
    assert finished.outcome == outcome and notes == (["a"] if kind is Move else [])
    assert "Not today." in (finished.reason or told(scratch.model.requests[1]))


def test_calls_that_only_read_run_side_by_side(scratch):
    both = threading.Barrier(2, timeout=20)

    class Meeting:
        @hookimpl
        def stretto_tools(self):
            return [tool(lambda name: f"{name} {both.wait() >= 0}", name="meet", access="read")]

    scratch.plugins.append(Meeting())
    scratch.model.script(Reply(calls=(call("meet", name="a"), call("meet", name="b"))))
    assert [result.text for result in scratch.use(tools=["meet"])] == ["a True", "b True"]


def test_a_request_is_retried_a_set_number_of_times(scratch):
    scratch.model.script(Unavailable("busy"), Unavailable("still busy"), "Fine.")
    finished = scratch.run(agent="architect", retries=1)
    assert finished.outcome == "failed" and "still busy" in finished.reason
    assert scratch.resume().outcome == "completed"


def test_a_silent_model_is_abandoned_and_asked_again(scratch):
    over = threading.Event()
    scratch.model.respond = lambda request: "Fine." if len(scratch.model.requests) > 1 else str(over.wait(30))
    finished = scratch.run(agent="architect", idle_timeout=0.2)
    over.set()
    assert finished.outcome == "completed" and finished.usage.requests == 1


def test_a_cut_reply_is_not_final_and_a_refusal_fails(scratch):
    scratch.model.script(Reply("[A:APPROVE]", stop="cut"), Reply("No.", stop="refused"))
    finished = scratch.run(agent="architect")
    assert finished.outcome == "failed" and "declined" in finished.reason
    assert "output limit" in scratch.model.requests[1].messages[-1].text


def test_an_overflow_starts_again_from_a_summary_and_the_task(scratch, notes):
    class Summary:
        @hookimpl(tryfirst=True)
        def stretto_compact(self, overflow):
            return "SUMMARY" if overflow else None

    scratch.plugins.append(Summary())
    scratch.model.script(call("note", text="a"), Overflow("long"), Overflow("still long"))
    assert "does not fit" in scratch.run("TASK", flow=LOOP).reason
    (only,) = scratch.model.requests[-1].messages
    assert "TASK" in only.text and "SUMMARY" in only.text


def test_the_iteration_limit_pauses_and_can_be_raised(scratch, notes):
    scratch.model.script("[CODER:DONE]", "[A:APPROVE]")
    assert scratch.run(flow=LOOP, max_iterations=1).outcome == "paused"
    assert scratch.resume().outcome == "paused"
    assert scratch.resume(max_iterations=2).outcome == "completed"
    with pytest.raises(UsageError, match="nothing to resume"):
        scratch.resume()


def test_an_event_that_cannot_be_recorded_stops_the_run(scratch, notes):
    class FullDisk:
        @hookimpl
        def stretto_event(self, event):
            if isinstance(event, events.ToolStarted):
                raise OSError("No space left")

    scratch.plugins.append(FullDisk())
    scratch.model.script(call("note", text="a"))
    finished = scratch.run(flow=LOOP)
    assert finished.outcome == "failed" and "No space left" in finished.reason and not notes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": " \n"}, "The task is empty"),
        ({"task": "é" * 600_000}, "limit of 1 MB"),
        ({"workflow": "quick", "agent": "coder"}, "not both"),
        ({"workflow": "gone.yaml"}, "no workflow file 'gone.yaml'. Looked for .*/project/gone.yaml"),
        ({"workflow": "notes.txt"}, "notes.txt: no installed plugin reads workflows"),
        ({"runner": "sandbx"}, "unknown runner 'sandbx'. Did you mean 'sandbox'"),
        ({"workspace": "nowhere"}, "unknown workspace 'nowhere'"),
        ({"folder": "gone"}, "gone: no such folder"),
    ],
)
def test_a_run_that_cannot_start_says_why_and_stores_nothing(scratch, arguments, message):
    scratch.write("notes.txt")
    with pytest.raises(UsageError, match=message):
        stretto.run(**{"task": "Go"} | arguments, plugins=[scratch.model])
    assert not scratch.model.requests and not list(scratch.home.rglob("*.jsonl"))


def test_an_answer_needs_words_and_a_question(scratch):
    scratch.model.script("Which? [A:BLOCKED]")
    scratch.run(agent="architect")
    with pytest.raises(UsageError, match="The answer is empty"):
        scratch.resume(" ")
    scratch.run(agent="architect", max_cost=0)
    with pytest.raises(UsageError, match="no open question"):
        scratch.resume("This")
