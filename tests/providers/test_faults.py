"""What both protocols do when a provider misbehaves."""

import time
from email.utils import formatdate

import httpx2
import pytest
from loopback import KEY, Answer, Loopback, call

from stretto import AccountError, Prompt, ProviderError, Request, Run, UsageError, events
from stretto_providers import open_client

WRITE = call("Write", file_path="cut.txt", content="half").calls
JSON = {"content-type": "application/json"}


def retries(scratch):
    return [event for event in scratch.events if isinstance(event, events.Retrying)]


@pytest.mark.parametrize("fault", ["end", "drop", "error", "hang", "ping"])
def test_a_broken_stream_is_asked_for_again_and_its_call_never_runs(scratch, server, model, fault):
    server.script(Answer("Writing.", WRITE, fault=fault), "Done.")
    finished = scratch.run(agent="coder", model=model, idle_timeout=1 if fault in ("hang", "ping") else 60)
    assert finished.outcome == "completed" and not (scratch.root / "cut.txt").exists()
    assert server.requests[0].content == server.requests[1].content


@pytest.mark.parametrize("status", [408, 409, 429, 500, 503, 529])
def test_only_the_core_retries_a_passing_fault(scratch, server, model, status):
    server.script(Answer("Busy now", status=status), "Done.")
    assert scratch.run(agent="architect", model=model).outcome == "completed"
    (retry,) = retries(scratch)
    assert "Busy now" in retry.reason and retry.rate_limited == (status == 429)


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (Answer(status=401), "_API_KEY"),
        (Answer("No access", status=403), "No access"),
        (Answer(status=404), "model's name"),
        (Answer("Overloaded with a bad field", status=400), "bad field"),
        (Answer(status=500, headers={"x-should-retry": "false"}), "500"),
        (Answer(status=429, raw={"error": {"code": "insufficient_quota", "message": "Top up"}}), "Top up"),
        (Answer(status=429, raw={"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}), "spend"),
        (Answer(raw=[{"type": "error", "error": {"type": "invalid_request_error", "message": "Odd"}}]), "400: Odd"),
        (Answer(raw={"error": {"code": 402, "message": "No credit"}}), "402: No credit"),
        (Answer(status=400, raw='[{"error": {"message": "In a list"}}]', headers=JSON), "400: In a list"),
        (Answer(f"Wrong key: {KEY}", status=401), "_API_KEY. Check"),
        (Answer(raw="<html>Welcome</html>"), "text/html"),
    ],
)
def test_a_lasting_fault_fails_at_once(scratch, server, model, answer, advice):
    server.script(answer)
    finished = scratch.run(agent="architect", model=model)
    assert finished.outcome == "failed" and advice in finished.reason and len(server.requests) == 1
    assert KEY not in finished.reason


@pytest.mark.parametrize(
    ("answer", "of_the_account"),
    [
        *((Answer("No.", status=status), True) for status in (401, 402, 403)),
        (Answer("Your credit balance is too low to access the Anthropic API.", status=400), True),
        (Answer(status=400, raw={"error": {"type": "billing_error"}}), True),
        (Answer(status=429, raw={"error": {"code": "insufficient_quota"}}), True),
        (Answer(raw=[{"type": "error", "error": {"type": "billing_error"}}]), True),
        (Answer(raw=[{"type": "error", "error": {"code": "insufficient_quota"}}]), True),
        (Answer("Unknown field: billing_error", status=400), False),
        *((Answer("No.", status=status), False) for status in (404, 413, 429, 500)),
    ],
)
def test_a_fault_of_the_account_is_told_from_a_fault_of_one_request(scratch, server, model, answer, of_the_account):
    server.script(answer)
    with Run.new(scratch.project(), "Go", agent="architect").scope as scope, pytest.raises(ProviderError) as caught:
        scope.model(model).complete(Request(model, "", (Prompt("Go"),)), print)
    assert isinstance(caught.value, AccountError) == of_the_account


def test_a_gateways_page_and_a_garbled_event_are_passing_faults(scratch, server, model):
    garbled = Answer(raw='event: message_start\ndata: {"ty\n\n', headers={"content-type": "text/event-stream"})
    server.script(Answer(status=502, raw="<h1>Bad gateway</h1>" * 500), garbled, "Done.")
    assert scratch.run(agent="architect", model=model).outcome == "completed"
    assert [len(retry.reason) < 600 for retry in retries(scratch)] == [True, True]


def test_words_about_limits_in_a_reply_are_only_words(scratch, server, model):
    server.script("Error 429: rate limit exceeded, and the prompt is too long.")
    assert scratch.run(agent="architect", model=model).outcome == "completed" and not retries(scratch)


@pytest.mark.parametrize("form", ["seconds", "milliseconds", "date"])
def test_a_long_wait_is_announced_and_can_be_interrupted(scratch, server, model, form):
    headers = {
        "seconds": {"retry-after": "3600"},
        "milliseconds": {"retry-after-ms": "3600000", "retry-after": "1"},
        "date": {"retry-after": formatdate(time.time() + 3600, usegmt=True)},
    }
    server.script(Answer(status=429, headers=headers[form]))
    run = Run.new(scratch.project(override_model=model), "Go", agent="architect")
    run.listeners += [scratch.events.append, lambda event: isinstance(event, events.Retrying) and run.cancel()]
    assert run.execute().outcome == "interrupted" and 3500 < retries(scratch)[0].seconds <= 3600


@pytest.mark.parametrize("value", ["soon", "nan", "inf", "-5"])
def test_a_senseless_retry_after_is_ignored(scratch, server, value):
    server.script(Answer(status=429, headers={"retry-after": value}), "Done.")
    assert scratch.run(agent="architect", model="openai:local").outcome == "completed"


def test_a_server_that_is_down_is_named_and_tried_again(scratch, server, model, monkeypatch):
    with Loopback() as gone:
        for name, value in gone.env.items():
            monkeypatch.setenv(name, value)
    finished = scratch.run(agent="architect", model=model, retries=1)
    assert "2 times" in finished.reason and gone.url.removeprefix("http://") in finished.reason


@pytest.mark.parametrize(
    "answer",
    [
        Answer("prompt is too long: 1000001 tokens > 1000000 maximum", status=400),
        Answer(status=413, raw="Too large"),
        Answer(status=400, raw={"error": {"code": "context_length_exceeded", "message": "No."}}),
        Answer(status=400, raw={"object": "error", "message": "This model's maximum context length is 4096 tokens."}),
        Answer(raw=[{"type": "error", "error": {"code": 400, "type": "exceed_context_size_error"}}]),
    ],
)
def test_each_form_of_overflow_is_recognised(scratch, server, model, answer):
    server.script(answer)
    assert "does not fit" in scratch.run(agent="architect", model=model).reason


def test_a_key_pasted_with_a_line_ending_works(scratch, server, model, monkeypatch):
    monkeypatch.setenv(f"{model.partition(':')[0].upper()}_API_KEY", f" {KEY}\r\n")
    server.script("Done.")
    assert scratch.run(agent="architect", model=model).outcome == "completed"
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(("suffix", "value"), [("API_KEY", f"“{KEY}”"), ("BASE_URL", "localhost:1"), ("BASE_URL", ":")])
def test_a_bad_key_or_address_is_refused_before_the_run(scratch, server, model, monkeypatch, suffix, value):
    monkeypatch.setenv(variable := f"{model.partition(':')[0].upper()}_{suffix}", value)
    with pytest.raises(UsageError, match=variable) as caught:
        scratch.run(agent="architect", model=model)
    assert KEY not in str(caught.value)


def test_a_server_on_this_machine_is_not_reached_through_a_proxy(scratch, server, model, monkeypatch):
    server.script("Done.")
    with Loopback() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert scratch.run(agent="architect", model=model).outcome == "completed" and not proxy.requests


@pytest.mark.parametrize(("name", "value"), [("all_proxy", "socks://me:secret@proxy.invalid"), ("SSL_CERT_FILE", "no")])
def test_a_proxy_or_certificate_that_cannot_be_used_is_named(scratch, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    scope = Run.new(scratch.project(), "Go", agent="architect").scope
    with pytest.raises(UsageError, match=name.upper()) as caught:
        open_client(scope, httpx2.URL("https://models.invalid"))
    assert "secret" not in str(caught.value)
