import pytest
from loopback import Answer, call

from stretto import UsageError

WRITE = call("Write", file_path="a.txt", content="a").calls


def test_each_request_extends_the_last_and_is_cached(scratch, server):
    both = Answer(calls=(*call("Glob", pattern="*").calls, *call("Read", file_path="none").calls))
    server.script(both, both, "Done.")
    scratch.run(agent="architect", model="sonnet")
    first, second, third = server.requests
    assert first.body["model"] == "claude-sonnet-5-6"
    assert first.body["cache_control"] == first.body["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert third.content.startswith(second.content[:-2]) and second.content.startswith(first.content[:-2])
    assert [block.get("is_error") for block in second.messages[-1]["content"]] == [None, True]


@pytest.mark.parametrize(
    "stop", ["max_tokens", "pause_turn", "model_context_window_exceeded", "schema_enforcement_failed"]
)
def test_an_unfinished_reply_is_paid_for_but_is_not_final(scratch, server, stop):
    server.script(Answer("[CODER:DONE]", WRITE, thinking="Hm.", stop=stop), "Done.")
    finished = scratch.run(agent="coder", model="sonnet")
    assert (finished.outcome, finished.usage.requests) == ("completed", 2) and not (scratch.root / "a.txt").exists()
    assert server.requests[1].text.count("[CODER:DONE]") - server.requests[0].text.count("[CODER:DONE]") == (
        stop != "schema_enforcement_failed"
    )


@pytest.mark.parametrize(("stop", "reason"), [("refusal", "declined"), ("brand_new", "brand_new")])
def test_a_refusal_or_an_unknown_ending_fails(scratch, server, stop, reason):
    server.script(Answer("[CODER:DONE]", WRITE, stop=stop))
    finished = scratch.run(agent="coder", model="sonnet")
    assert finished.outcome == "failed" and reason in finished.reason and not (scratch.root / "a.txt").exists()


def test_blocks_keep_their_order_and_unsigned_reasoning_is_dropped(scratch, server):
    kept = [{"type": "text", "text": "First."}, {"type": "redacted_thinking", "data": "opaque"}]
    kept.append({"type": "text", "text": "Second."})
    blocks = [*kept, {"type": "text", "text": "\n"}, {"type": "thinking", "thinking": "Unfini", "signature": ""}]
    starts = [{"type": "content_block_start", "index": n, "content_block": block} for n, block in enumerate(blocks)]
    server.script(Answer(raw=[*starts, {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}]), "Done.")
    scratch.run(agent="architect", model="sonnet")
    assert server.requests[1].messages[1]["content"] == kept


def test_an_hour_in_the_cache_is_charged_as_such(scratch, server):
    usage = {"cache_creation_input_tokens": 10**6, "cache_creation": {"ephemeral_1h_input_tokens": 10**6}}
    ending = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"input_tokens": None}}
    server.script(Answer(raw=[{"type": "message_start", "message": {"usage": usage}}, ending]))
    assert scratch.run(agent="architect", model="sonnet").usage.cost_usd == 4


@pytest.mark.parametrize("key", [None, "", " "])
def test_a_missing_key_is_found_before_the_run(scratch, server, monkeypatch, key):
    monkeypatch.delenv("ANTHROPIC_API_KEY") if key is None else monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    with pytest.raises(UsageError, match=r"ANTHROPIC_API_KEY.*subscription"):
        scratch.run(agent="architect", model="haiku")


def test_a_profile_that_does_not_exist_is_named_before_the_run(scratch, server, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_PROFILE", "absent")
    with pytest.raises(UsageError, match=r"profile cannot be used.*absent"):
        scratch.run(agent="architect", model="haiku")
