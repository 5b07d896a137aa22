"""A scripted model provider on loopback, for Anthropic's Messages API and OpenAI's chat completions.

    with Loopback() as server:
        server.script(call("Read", file_path="a.txt"), Answer(status=429), "[CODER:DONE]")
        subprocess.run(["stretto", "run", "Go", "-m", "sonnet"], env={**os.environ, **server.env})
        assert "a.txt" in server.requests[-1].latest

For the Responses API, give the events yourself, as `Answer(raw=[...])`.
It refuses what a provider would refuse, and leaving the block asserts that it never had to.
A test can take the fixture `server` instead. Benchmarks want `Loopback(strict=False)`.
"""

import hashlib
import json
import re
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "loopback-dummy-key-5f1c9a7e"
ERRORS = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}


@dataclass
class Answer:
    text: str = ""
    """The reply, or with a `status` the error's message."""
    calls: tuple = ()
    """Pairs of a tool's name and its arguments."""
    thinking: str = ""
    """Reasoning, signed so that it is valid only after this very conversation."""
    stop: str = ""
    """The protocol's own stop reason, if not the usual one."""
    usage: dict = field(default_factory=dict)
    """Any of `input` (all of it), `cached`, `written` and `output`. By default, a token is four bytes."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    fault: str = ""
    """Before the stop reason, the stream can `end`, `drop` the connection, send an `error`, `hang` or only `ping`."""
    raw: object = None
    """The whole body instead: text as it is, a dict as JSON, a list as a stream of those events."""


def call(tool, /, **arguments):
    return Answer(calls=((tool, arguments),))


class Received:
    """A request. Nothing is parsed until it is asked for."""

    def __init__(self, path, headers, content):
        self.time, self.path, self.headers, self.content = time.monotonic(), path, headers, content
        self.anthropic = "/messages" in path

    @cached_property
    def body(self):
        return json.loads(self.content)

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    @property
    def turn(self):
        """How many times the model has spoken in this conversation."""
        return sum(message["role"] == "assistant" for message in self.messages)

    @property
    def text(self):
        """All that the model reads, tool definitions and its own calls aside."""
        return _text([self.body.get("system"), *self.messages])

    @property
    def latest(self):
        """What was added since the model last spoke."""
        roles = ["assistant", *(message["role"] for message in self.messages)]
        return _text(self.messages[len(roles) - 1 - roles[::-1].index("assistant") :])

    def sign(self, thinking, position):
        # Anthropic drops reasoning that another of its models may not read, and does not refuse it.
        signer = "claude" if self.body["model"].startswith("claude") else self.body["model"]
        before = [signer, self.body.get("system"), self.body.get("tools"), self.messages[:position]]
        return hashlib.sha256(json.dumps([before, thinking], sort_keys=True).encode()).hexdigest()


def _text(value):
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text, value)))
    return _text(value.get("text") or value.get("content")) if isinstance(value, dict) else value or ""


def _require(condition, problem):
    if not condition:
        raise ValueError(problem)


def _check_messages_api(request):
    body, waiting, used = request.body, set(), set()
    _require(body["max_tokens"] > 0 and request.headers["anthropic-version"], "no max_tokens or version")
    _require(not body.keys() & {"temperature", "top_p", "top_k"}, "sampling parameters are gone")
    _require(request.content.count(b'"cache_control":') <= 4, "too many cache marks")
    _require(request.messages[0]["role"] == request.messages[-1]["role"] == "user", "a user speaks first and last")
    _require(all(tool["input_schema"]["type"] == "object" for tool in body.get("tools", ())), "a schema is no object")
    for position, message in enumerate(request.messages):
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        _require(blocks and blocks[-1]["type"] != "thinking", "a message is empty, or ends with thinking")
        _require(message["role"] == "user" or not waiting, f"no result for {waiting}")
        for block in blocks:
            match block["type"]:
                case "text":
                    _require(block["text"].strip(), "a text block is blank")
                    _require(message["role"] == "assistant" or not waiting, "results must come before text")
                case "thinking":
                    _require(block["signature"] == request.sign(block["thinking"], position), "a signature is wrong")
                case "tool_use":
                    _require(re.fullmatch(r"[\w-]+", block["id"]) and block["id"] not in used, "a bad or reused id")
                    _require(isinstance(block["input"], dict), "a call's input is no object")
                    waiting.add(block["id"])
                    used.add(block["id"])
                case "tool_result":
                    _require(block["tool_use_id"] in waiting, "a result has no call")
                    waiting.remove(block["tool_use_id"])
    _require(not waiting, f"no result for {waiting}")


def _check_chat_api(request):
    waiting = set()
    _require(request.body.get("tools") != [], "tools is empty")
    for position, message in enumerate(request.messages):
        if message["role"] == "tool":
            _require(message["tool_call_id"] in waiting, "a result has no call")
            _require(isinstance(message["content"], str), "a result holds more than text")
            waiting.remove(message["tool_call_id"])
            continue
        _require(not waiting, f"no result for {waiting}")
        _require(message.get("content") or message.get("tool_calls"), "a message is empty")
        _require(message.get("tool_calls") != [], "tool_calls is empty")
        for one in message.get("tool_calls", ()):
            _require(one["id"] and one["id"] not in waiting and one["type"] == "function", "a bad or reused id")
            _require(isinstance(json.loads(one["function"]["arguments"]), dict), "a call's arguments are no object")
            waiting.add(one["id"])
        for detail in message.get("reasoning_details", ()):
            _require(detail["signature"] == request.sign(detail["text"], position), "a signature is wrong")
    _require(not waiting, f"no result for {waiting}")


def _check_responses_api(request):
    items = request.body["input"]
    called, answered = (
        [item["call_id"] for item in items if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    )
    _require(called == answered, "the calls and the results differ")


def _problem(request):
    try:
        _require(request.headers["content-type"] == "application/json", "the body is not marked as JSON")
        _require("transfer-encoding" not in request.headers, "the body has both a length and chunks")
        _require(request.body["stream"] is True, "every request must stream")
        json.dumps(request.body, ensure_ascii=False, allow_nan=False).encode()
        _require(all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in request.tools), "a tool's name is bad")
        _require(len(set(request.tools)) == len(request.tools), "two tools have one name")
        checks = {"messages": _check_messages_api, "completions": _check_chat_api, "responses": _check_responses_api}
        checks[request.path.partition("?")[0].rpartition("/")[2]](request)
    except (ValueError, LookupError, TypeError) as error:
        return repr(error)
    return None


def _pieces(text):
    size = len(text) // 3 + 1
    return [text[start : start + size] for start in range(0, len(text), size)]


def _claude(request, answer, number, tokens):
    """The reply as events up to its end, the events that end it, and the reply in one piece."""
    blocks = []
    if answer.thinking:
        signature = request.sign(answer.thinking, len(request.messages))
        blocks.append({"type": "thinking", "thinking": answer.thinking, "signature": signature})
    if answer.text:
        blocks.append({"type": "text", "text": answer.text})
    for index, (name, arguments) in enumerate(answer.calls):
        blocks.append({"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": arguments})
    usage = {
        "input_tokens": tokens["input"] - tokens["cached"] - tokens["written"],
        "cache_read_input_tokens": tokens["cached"],
        "cache_creation_input_tokens": tokens["written"],
        "output_tokens": tokens["output"],
    }
    stop = {"stop_reason": answer.stop or ("tool_use" if answer.calls else "end_turn"), "stop_sequence": None}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": tokens["model"]}
    opening = {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        empty, deltas = {}, []
        for key in (key for key in ("thinking", "signature", "text") if key in block):
            empty[key] = ""
            parts = [block[key]] if key == "signature" else _pieces(block[key])
            deltas += [{"type": f"{key}_delta", key: part} for part in parts]
        if "input" in block:
            empty["input"] = {}
            deltas += [{"type": "input_json_delta", "partial_json": part} for part in _pieces(_json(block["input"]))]
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = [{"type": "message_delta", "delta": stop, "usage": {"output_tokens": tokens["output"]}}]
    return events, [*ending, {"type": "message_stop"}], {**message, **stop, "content": blocks, "usage": usage}


def chunk(finish=None, **delta):
    """One event of a chat completion, for `Answer(raw=[...])`."""
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    return {"id": "chat", "object": "chat.completion.chunk", "created": 1, "model": "loopback", "choices": choices}


def _chat(request, answer, number, tokens):
    events, calls = [chunk(role="assistant", content="")], []
    if answer.thinking:
        signature = request.sign(answer.thinking, len(request.messages))
        details = [*({"text": part} for part in _pieces(answer.thinking)), {"signature": signature}]
        events += [chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **one}]) for one in details]
    events += [chunk(content=part) for part in _pieces(answer.text)]
    for index, (name, arguments) in enumerate(answer.calls):
        head = {"id": f"call_{number}_{index}", "type": "function"}
        calls.append({**head, "function": {"name": name, "arguments": _json(arguments)}})
        events.append(chunk(tool_calls=[{"index": index, **head, "function": {"name": name, "arguments": ""}}]))
        events += [
            chunk(tool_calls=[{"index": index, "function": {"arguments": p}}]) for p in _pieces(_json(arguments))
        ]
    usage = {
        "prompt_tokens": tokens["input"],
        "completion_tokens": tokens["output"],
        "total_tokens": tokens["input"] + tokens["output"],
        "prompt_tokens_details": {"cached_tokens": tokens["cached"]},
    }
    finish = answer.stop or ("tool_calls" if calls else "stop")
    message = {"role": "assistant", "content": answer.text or None, "tool_calls": calls or None}
    choices = [{"index": 0, "message": message, "finish_reason": finish}]
    whole = chunk() | {"object": "chat.completion", "choices": choices, "usage": usage}
    return events, [chunk(finish), chunk() | {"choices": [], "usage": usage}, "[DONE]"], whole


def _json(value):
    """Text goes as it is, so that a test can send broken JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _stream(events):
    names = (f"event: {one['type']}\n" if isinstance(one, dict) and "type" in one else "" for one in events)
    return "".join(f"{name}data: {_json(one)}\n\n" for name, one in zip(names, events, strict=True))


def _error(status, text):
    kind = ERRORS.get(status, "invalid_request_error" if status < 500 else "api_error")
    return {"type": "error", "error": {"type": kind, "message": text or kind}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def do_GET(self):
        self._send(Answer(status=404), _error(404, ""))

    do_HEAD = do_GET

    def do_POST(self):
        loopback = self.server.loopback
        request = Received(self.path, self.headers, self.rfile.read(int(self.headers["content-length"])))
        if not re.search(r"/(messages|chat/completions|responses)(\?|$)", self.path):
            return self.do_GET()
        number, answer = loopback.answer(request)
        loopback.closed.wait(answer.delay)
        if answer.raw is not None or answer.status != 200:
            return self._send(answer, _error(answer.status, answer.text) if answer.raw is None else answer.raw)
        model = re.search(rb'"model": ?"([^"]+)"', request.content)[1].decode()
        tokens = {"model": model, "input": len(request.content) // 4, "cached": 0, "written": 0, "output": 20}
        events, ending, whole = (_claude if request.anthropic else _chat)(
            request, answer, number, tokens | answer.usage
        )
        if not re.search(rb'"stream": ?true', request.content):
            return self._send(answer, whole)
        if answer.fault in ("drop", "hang", "ping"):
            self._send(answer, events, promised=2**30)
            self.close_connection = True
            while answer.fault != "drop" and not loopback.closed.wait(0.05):
                if answer.fault == "ping":
                    self.wfile.write(_stream([{"type": "ping"}]).encode() if request.anthropic else b": ping\n\n")
            return None
        return self._send(answer, events + {"": ending, "end": [], "error": [_error(529, "")]}[answer.fault])

    def _send(self, answer, body, promised=0):
        kind = {list: "text/event-stream", dict: "application/json", str: "text/html"}[type(body)]
        content = (_stream(body) if isinstance(body, list) else _json(body)).encode()
        headers = {"content-type": kind, "content-length": promised or len(content), **answer.headers}
        lines = [f"HTTP/1.1 {answer.status} Scripted", *(f"{name}: {value}" for name, value in headers.items())]
        self.wfile.write("\r\n".join([*lines, "", ""]).encode() + (b"" if self.command == "HEAD" else content))


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class Loopback:
    """Answers with `script(...)` in order, or with `respond(request)` if that is replaced. Text is a final reply."""

    def __init__(self, strict=True, port=0):
        self.strict, self.requests, self.problems = strict, [], []
        self.closed, self._lock, self._answers = threading.Event(), threading.Lock(), deque()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.loopback = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OLLAMA_HOST": self.url,
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
        assert not self.problems, self.problems

    def script(self, *answers):
        self._answers += answers

    def respond(self, request):
        return self._answers.popleft() if self._answers else None

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
        problem = _problem(request) if self.strict else None
        answer = None if problem else self.respond(request)
        if answer is None:
            self.problems.append(f"request {number}: {problem or 'no answer is scripted'}")
            answer = Answer(self.problems[-1], status=400)
        return number, Answer(answer) if isinstance(answer, str) else answer


@pytest.fixture
def server(scratch, monkeypatch):
    """A `Loopback` that every backend in the `scratch` project points at."""
    with Loopback() as loopback:
        for name, value in loopback.env.items():
            monkeypatch.setenv(name, value)
        yield loopback
