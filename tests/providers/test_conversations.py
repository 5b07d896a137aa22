"""What both protocols send, and what it costs."""

import base64
import json
import random
from types import SimpleNamespace

import pytest
from loopback import Answer, call, chunk

from stretto import Prompt, Reply, Request, ToolCall, ToolResult, UsageError, choose_model
from stretto_providers import Transcripts

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
LOOK = Answer(calls=call("Glob", pattern="*").calls, thinking="Where is it? ✓")


def test_signed_reasoning_goes_back_unchanged_even_after_a_restart(scratch, server, model):
    server.script(LOOK, Answer(status=401), "Done.")
    scratch.run(agent="architect", model=model)
    assert scratch.resume().outcome == "completed"
    _, before, after = server.requests
    assert LOOK.thinking in before.content.decode() and before.content == after.content


@pytest.mark.parametrize("other", ["anthropic:claude-haiku-5-5", "openai:other"])
def test_another_model_gets_the_calls_but_reasoning_passes_only_between_claudes(scratch, server, model, other):
    server.script(LOOK, Answer(status=401), "Done.")
    scratch.run(agent="architect", model=model)
    assert scratch.resume(override_model=other).outcome == "completed"
    kept = b"Where is it" in server.requests[-1].content
    assert server.requests[-1].turn == 1 and kept == ("claude" in model and "claude" in other)


def test_a_run_goes_on_with_claude_whatever_ids_a_local_server_gave(scratch, server):
    same = [{"id": "functions.Glob:0", "function": {"name": "Glob", "arguments": {"pattern": "*"}}}]
    server.script(*[Answer(raw=[chunk("stop", tool_calls=same)])] * 2, Answer(status=401), LOOK, "Done.")
    scratch.run(agent="architect", model="openai:local")
    assert scratch.resume(override_model="sonnet").outcome == "completed" and server.requests[-1].turn == 3


@pytest.mark.parametrize("empty", [Answer(), Answer(" \n"), Answer(thinking="Nothing to add.")])
def test_an_empty_reply_is_not_sent_back_empty(scratch, server, model, empty):
    server.script(empty, "[A:APPROVE]")
    flow = "steps: [{name: a, agent: architect, transitions: [{condition: approved, next_step: COMPLETE}]}]"
    assert scratch.run(flow=flow, model=model).outcome == "completed" and server.requests[1].turn == 1


@pytest.mark.parametrize("thinking", ["", "Hm."])
@pytest.mark.parametrize("arguments", ['{"file_path": "a', "[1]", '{"pattern": "\\ud83d"}'])
def test_broken_arguments_do_not_spoil_later_requests(scratch, server, model, arguments, thinking):
    server.script(Answer(calls=(("Read", arguments),), thinking=thinking), "Done.")
    assert scratch.run(agent="architect", model=model).outcome == "completed"
    assert "Bad arguments" in server.requests[1].latest


def test_a_call_that_meets_the_output_limit_is_neither_run_nor_kept(scratch, server, model):
    stop = "max_tokens" if "claude" in model else "length"
    server.script(Answer("Writing.", (("Write", {"file_path": "a", "content": "HALF"}),), stop=stop), "Done.")
    assert scratch.run(agent="coder", model=model).outcome == "completed" and not (scratch.root / "a").exists()
    assert "output limit" in server.requests[1].latest and "HALF" not in repr(scratch.events)


def test_an_image_is_shown_and_left_out_only_if_refused(scratch, server, model):
    scratch.write("a.png", base64.b64decode(PNG))
    both = Answer(calls=(*call("Read", file_path="a.png").calls, *LOOK.calls), thinking="Look.")
    server.script(both, both, Answer("Could not process image", status=400), "Done.")
    assert scratch.run(agent="architect", model=model).outcome == "completed"
    assert [request.content.count(PNG.encode()) for request in server.requests] == [0, 1, 2, 1]
    assert "cannot see it" in server.requests[-1].latest


@pytest.mark.parametrize(
    ("model", "written", "cost"),
    [
        ("sonnet", 100_000, 0.1 * 2 + 0.8 * 0.1 + 0.1 * 2.5 + 0.01 * 10),
        ("openai:gpt-5", 0, 0.2 * 1.25 + 0.8 * 0.125 + 0.01 * 10),
        ("anthropic:unlisted", 0, None),
        ("openai:unlisted", 0, None),
        ("openai:mine", 0, 1 * 3 + 0.01 * 5),
        ("ollama:gpt-oss-20b", 0, 0),
    ],
)
def test_cost_follows_the_prices_and_the_cache(scratch, server, model, written, cost):
    scratch.write("~/.stretto/config.yaml", "models:\n  openai:mine: {input_price: 3, output_price: 5}")
    server.script(Answer("Done.", usage={"input": 10**6, "cached": 800_000, "written": written, "output": 10_000}))
    usage = scratch.run(agent="architect", model=model).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (10**6, 800_000, 10_000)
    assert usage.cost_usd == pytest.approx(cost)


def test_a_user_can_add_parameters_but_a_project_cannot(scratch, server, model):
    text = f"models:\n  {model}:\n    parameters: {{max_tokens: 77}}"
    scratch.write("~/.stretto/config.yaml", text)
    server.script("Done.")
    scratch.run(agent="architect", model=model)
    assert server.requests[0].body["max_tokens"] == 77
    scratch.write(".stretto/config.yaml", text)
    with pytest.raises(UsageError, match="a project cannot set 'models'"):
        scratch.run(agent="architect", model=model)


@pytest.mark.parametrize(
    ("entry", "problem"),
    [("{input_price: 1}", "both"), ("{parameters: {stream: false}}", "stream"), ("{context: 5}", "context_window")],
)
def test_a_bad_entry_for_a_model_names_its_line(scratch, entry, problem):
    scratch.write("~/.stretto/config.yaml", f"models:\n  openai:a: {entry}")
    with pytest.raises(UsageError, match=f"config.yaml:.*{problem}"):
        scratch.run(agent="architect")


def test_an_entry_under_a_short_name_is_not_silently_ignored(scratch):
    scratch.write("~/.stretto/config.yaml", "models:\n  sonnet: {context_window: 1000}")
    with pytest.raises(UsageError, match=r"config.yaml:.*'sonnet' in full"):
        scratch.run(agent="architect")


def test_the_default_is_the_provider_whose_key_is_set(scratch, server, monkeypatch):
    monkeypatch.delenv("STRETTO_MODEL")
    server.script("Done.", "Done.")
    for provider in ("anthropic", "openai"):
        assert choose_model(scratch.project()).startswith(provider)
        assert scratch.run(agent="architect").usage.cost_usd > 0
        monkeypatch.delenv(f"{provider.upper()}_API_KEY")
    with pytest.raises(UsageError, match=r"(?s)ANTHROPIC_API_KEY.*OPENAI_API_KEY.*ollama:"):
        choose_model(scratch.project())


def test_encoding_once_gives_the_same_body_as_encoding_afresh():
    seen = []

    def transcripts(log):
        def items(*messages):
            log.extend(messages)
            return [{"texts": [one.text for one in messages]}]

        head = {"system": "]}", "messages": []}
        protocol = SimpleNamespace(head=lambda *_: dict(head), reply=items, turn=lambda turn: items(*turn))
        return Transcripts(protocol, "model", {})

    chance, kept, conversations, added = random.Random(1), transcripts(seen), {}, 0
    for number in range(300):
        name = chance.choice("abc")
        new = [Prompt(f"start {number}")]
        if name in conversations and chance.random() < 0.9:
            results = [ToolResult(f'"{number}\ud800' * 3000) for _ in range(chance.randrange(3))]
            new = [Reply(str(number), (ToolCall("id", "tool"),)), *(results or [Prompt("more")])]
        conversations[name] = [*(conversations[name] if len(new) > 1 else ()), *new]
        request, added = Request("a:b", "", tuple(conversations[name]), (), name), added + len(new)
        assert json.loads(b"".join(kept.body(request))) == json.loads(b"".join(transcripts([]).body(request)))
    assert len(seen) == added
