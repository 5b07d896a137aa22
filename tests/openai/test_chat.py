"""The ways in which compatible servers differ."""

import json
import random

import pytest
from loopback import Answer, call, chunk

from stretto import UsageError, events

A, B = ({"file_path": name, "content": "ü\n"} for name in "ab")


def piece(arguments, name="Write", **fields):
    return {**fields, "function": {"name": name, "arguments": arguments}}


def run(scratch, server, *chunks):
    server.script(Answer(raw=[*chunks, "[DONE]"]), "Done.")
    return scratch.run(agent="coder", model="openai:local")


def written(scratch):
    return {file.name: file.read_text() for file in scratch.root.iterdir() if file.is_file()}


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(json.dumps(A), index=0, id="x"), piece(json.dumps(B), index=1, id="y")],
        [piece(A, index=0, id="x"), piece(B, index=1, id="y")],
        [piece(A, index=0, id="x"), piece(B, index=0, id="y")],
        [piece(json.dumps(A), index=0, id="x"), piece(json.dumps(B), index=1, id="x")],
        [piece(json.dumps(A), id=""), piece(json.dumps(B), id="")],
        [piece(part, index=n, id=str(n)) for n, one in enumerate((A, B)) for part in json.dumps(one).partition(",")],
    ],
    ids=["whole", "objects", "one index", "one id", "no index or id", "name repeated"],
)
@pytest.mark.parametrize("finish", ["stop", None])
def test_calls_run_whatever_their_form_and_the_finish_reason(scratch, server, pieces, finish):
    assert run(scratch, server, chunk(tool_calls=pieces), chunk(finish)).outcome == "completed"
    assert written(scratch) == {"a": "ü\n", "b": "ü\n"}


def test_calls_survive_any_splitting_and_interleaving(scratch, server):
    chance = random.Random(7)
    files = {f"f{n}": "".join(chance.choices('a"\\\n{}🎼 ', k=40)) for n in range(20)}
    left = {n: json.dumps({"file_path": name, "content": text}) for n, (name, text) in enumerate(files.items())}
    chunks = [chunk(tool_calls=[piece("", index=n, id=f"c{n}")]) for n in left]
    while left:
        n, size = chance.choice(list(left)), chance.randrange(1, 9)
        chunks.append(chunk(tool_calls=[piece(left[n][:size], None, index=n)]))
        left = {key: rest for key, text in left.items() if (rest := text[size:] if key == n else text)}
    run(scratch, server, *chunks, chunk("tool_calls"))
    assert written(scratch) == files


@pytest.mark.parametrize("ending", [chunk(), chunk("abort"), {"error": {"code": 502, "message": "Upstream"}}])
def test_half_a_call_before_a_tidy_ending_is_asked_for_again(scratch, server, ending):
    run(scratch, server, chunk(tool_calls=[piece('{"file_path": "a', index=0, id="x")]), ending)
    assert server.requests[0].content == server.requests[1].content


def test_opaque_fields_go_back_as_they_came(scratch, server):
    signed = {"extra_content": {"google": {"thought_signature": "abc"}}}
    sealed = [{"type": "reasoning.encrypted", "index": 0, "data": data} for data in ("one", "two")]
    run(
        scratch,
        server,
        chunk(reasoning_content="Let me ", channel="main", content=None),
        chunk(reasoning_content="see.", channel="main", sealed=sealed),
        chunk("tool_calls", tool_calls=[piece(A, index=0, id="x", **signed)]),
    )
    back = server.requests[1].messages[2]
    assert (back["reasoning_content"], back["channel"], back["sealed"]) == ("Let me see.", "main", sealed)
    assert back["tool_calls"][0]["extra_content"] == signed["extra_content"]


TAGGED = f"I will.\n<tool_call>\n{json.dumps({'name': 'Write', 'arguments': A})}\n</tool_call>"
FENCED = f"```json\n{json.dumps({'name': 'Write', 'parameters': A})}\n```"
OTHERS = ["<function=Write><parameter=file_path>a</parameter></function>", f"[TOOL_CALLS]Write[ARGS]{json.dumps(A)}"]


@pytest.mark.parametrize("text", [TAGGED, FENCED, f"I will.\n{FENCED}", *OTHERS])
def test_a_call_written_as_text_is_neither_run_nor_taken_for_success(scratch, server, text):
    server.script(text, text)
    finished = scratch.run(agent="coder", model="openai:local")
    assert finished.outcome == "failed" and "calls_in_text" in finished.reason and not written(scratch)


def test_a_model_that_slips_now_and_then_is_told_and_goes_on(scratch, server):
    server.script(TAGGED, call("Write", **A), TAGGED, call("Write", **B), "Done.")
    assert scratch.run(agent="coder", model="openai:local").outcome == "completed" and len(written(scratch)) == 2
    assert "not run" in server.requests[1].latest


@pytest.mark.parametrize("text", [TAGGED, FENCED, f"I will.\n{FENCED}"])
def test_a_call_written_as_text_runs_if_that_is_allowed(scratch, server, text):
    scratch.write("~/.stretto/config.yaml", "models:\n  openai:local: {calls_in_text: true}")
    assert run(scratch, server, chunk("stop", content=text)).outcome == "completed" and list(written(scratch)) == ["a"]


def test_the_markup_of_a_cut_call_is_not_kept(scratch, server):
    run(scratch, server, chunk("length", content='Writing.<tool_call>{"name": "Write", "argu'))
    assert server.requests[1].messages[2]["content"] == "Writing."


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_a_status_in_unparsed_reasoning_does_not_count(scratch, server, opening):
    finished = run(scratch, server, chunk("stop", content=f"{opening}\n[CODER:BLOCKED]\n</think>\nAll fine."))
    assert finished.outcome == "completed"


@pytest.mark.parametrize(
    "text",
    ["I strip </think> now:\n```\n<think>\n</think>\n```", f"{FENCED}\nis a call.", '```json\n{"name": "x"}\n```'],
)
def test_a_reply_may_speak_of_tags_and_calls(scratch, server, text):
    run(scratch, server, chunk("stop", content=text))
    assert [event.reply.text for event in scratch.events if isinstance(event, events.Replied)] == [text]


def test_empty_events_and_counts_that_do_not_add_up_are_put_up_with(scratch, server):
    usage = {"prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 8, "cache_write_tokens": 80}}
    server.script(Answer(raw=["null", "", chunk("stop", content="Done.") | {"usage": usage}]))
    assert scratch.run(agent="architect", model="openai:gpt-6.2-sol").usage.cost_usd > 0


@pytest.mark.parametrize("ending", [chunk("content_filter", content="[CODER:DONE]"), chunk("stop", refusal="No.")])
def test_a_refusal_fails(scratch, server, ending):
    assert "declined" in run(scratch, server, ending).reason


def test_a_server_that_counts_no_tokens_still_meets_the_budget(scratch, server):
    usage = run(scratch, server, chunk("stop", content=[{"type": "text", "text": "x" * 300}])).usage
    assert usage.input_tokens > len(server.requests[0].content) // 5 and usage.output_tokens == 100


def test_only_openai_itself_needs_a_key(scratch, server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    run(scratch, server, chunk("stop", content="Done."))
    assert "authorization" not in server.requests[0].headers
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(UsageError, match="OPENAI_API_KEY"):
        scratch.run(agent="coder", model="openai:gpt-5")
