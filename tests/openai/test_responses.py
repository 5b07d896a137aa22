import pytest
from loopback import Answer

REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "call_id": "c1", "name": "Write", "arguments": '{"file_path": "a", "content": "a"}'}
USAGE = {"input_tokens": 900, "output_tokens": 40, "input_tokens_details": {"cached_tokens": 800}}


def said(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def stream(*items, status="completed", **fields):
    ending = [{"type": f"response.{status}", "response": {"status": status, "usage": USAGE, **fields}}]
    done = [{"type": "response.output_item.done", "item": item} for item in items]
    return Answer(raw=done + ending if status else done)


@pytest.fixture(autouse=True)
def responses(scratch, server):
    scratch.write("~/.stretto/config.yaml", "models:\n  openai:gpt-5: {api: responses}")


def test_items_go_back_unchanged_and_nothing_is_stored(scratch, server):
    server.script(stream(REASONING, said("Writing."), CALL), stream(said("Done.")))
    finished = scratch.run(agent="coder", model="openai:gpt-5")
    assert finished.outcome == "completed" and finished.usage.cached_tokens == 1600 and (scratch.root / "a").exists()
    body = server.requests[1].body
    assert body["input"][2:5] == [REASONING, said("Writing."), CALL] and body["store"] is False
    assert not any(tool["strict"] for tool in body["tools"])


@pytest.mark.parametrize(
    "broken",
    [
        stream(REASONING, CALL, status=None),
        stream(REASONING, CALL, status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
        stream(CALL, status="failed", error={"code": "server_error", "message": "Oops"}),
        Answer(raw=[{"type": "error", "code": "rate_limit_exceeded", "message": "Slow down"}]),
    ],
)
def test_an_unfinished_response_runs_nothing(scratch, server, broken):
    server.script(broken, stream(said("Done.")))
    assert scratch.run(agent="coder", model="openai:gpt-5").outcome == "completed"
    assert not (scratch.root / "a").exists() and b"sealed" not in server.requests[1].content


@pytest.mark.parametrize(
    "refusal",
    [
        stream(said("") | {"content": [{"type": "refusal", "refusal": "No."}]}, CALL),
        stream(CALL, status="incomplete", incomplete_details={"reason": "content_filter"}),
    ],
)
def test_a_refusal_fails_and_runs_nothing(scratch, server, refusal):
    server.script(refusal)
    assert "declined" in scratch.run(agent="coder", model="openai:gpt-5").reason and not (scratch.root / "a").exists()


def test_an_overflow_inside_the_stream_is_recognised(scratch, server):
    server.script(stream(status="failed", error={"code": "context_length_exceeded", "message": "Too much."}))
    assert "does not fit" in scratch.run(agent="coder", model="openai:gpt-5").reason


def test_a_model_behind_a_proxy_that_asks_for_this_api_gets_it(scratch, server):
    server.script(Answer("To use function tools, use /v1/responses.", status=400), stream(said("Done.")))
    assert scratch.run(agent="coder", model="openai:gpt-6.2-sol").outcome == "completed"
    assert [request.path for request in server.requests] == ["/v1/chat/completions", "/v1/responses"]
