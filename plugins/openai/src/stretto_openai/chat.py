"""The chat completions protocol, which every compatible server speaks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from stretto import Prompt, Reply, Request, ToolResult, Unavailable, Usage
from stretto_openai.pieces import arguments_text, make_calls, merge, merge_calls
from stretto_providers import Json, Prices

PATH = "/chat/completions"
BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


def head(model: str, parameters: Mapping[str, Any], request: Request) -> Json:
    body = {"model": model, "stream": True, "stream_options": {"include_usage": True}, **parameters}
    if request.tools:
        functions = ({"name": t.name, "description": t.description, "parameters": t.schema} for t in request.tools)
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    return body | {"messages": [{"role": "system", "content": request.system}] if request.system.strip() else []}


def reply(message: Reply) -> list[Json]:
    opaque = message.provider_data or {}
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments_text(call)}}
        | opaque.get("calls", {}).get(call.id, {})
        for call in message.calls
    ]
    said = {"role": "assistant", "content": message.text or None, **opaque.get("message", {})}
    return [said | {"tool_calls": calls} if calls else said]


def turn(messages: Sequence[Prompt | ToolResult]) -> list[Json]:
    results = [message for message in messages if isinstance(message, ToolResult)]
    # Only a user's message can hold an image, and none may come between the results.
    images = [
        {"type": "image_url", "image_url": {"url": f"data:{image.media_type};base64,{image.base64}"}}
        for result in results
        for image in result.images
    ]
    return [
        *({"role": "tool", "tool_call_id": result.call_id, "content": result.text} for result in results),
        *([{"role": "user", "content": images}] if images else ()),
        *({"role": "user", "content": message.text} for message in messages if isinstance(message, Prompt)),
    ]


def read_reply(events: Iterable[Json], progress: Callable[[str], None], prices: Prices) -> Reply:
    deltas: list[Json] = []
    tokens: Json = {}
    finish, done = None, False
    for event in events:
        tokens, done = event.get("usage") or tokens, done or "done" in event
        for choice in event.get("choices") or ():
            delta, finish = choice.get("delta") or {}, choice.get("finish_reason") or finish
            # A chunk with nothing in it is a ping by another name.
            if any(_without(delta, "role").values()):
                progress(_text(delta))
            deltas.append(delta)
    text, usage = "".join(map(_text, deltas)), _usage(tokens, prices)
    opaque = merge(_without(delta, "role", "content", "tool_calls") for delta in deltas)
    given = merge_calls(piece for delta in deltas for piece in delta.get("tool_calls") or ())
    if (refusal := opaque.pop("refusal", "")) or finish == "content_filter":
        return Reply(refusal, stop="refused", usage=usage)
    if finish == "length":
        return Reply(text, stop="cut", usage=usage)
    # Whatever other reason is given, the calls that arrived are what counts.
    functions = [one.get("function", {}) for one in given]
    calls = make_calls((a.get("id"), b.get("name"), b.get("arguments")) for a, b in zip(given, functions, strict=True))
    whole = done and all(one.arguments and isinstance(one.arguments, dict) for one in calls)
    if finish in BROKEN_OFF or not (finish or whole):
        raise Unavailable("the reply ended early")
    extras = (_without(one, "index", "id", "type", "function") for one in given)
    data = {"message": opaque, "calls": {call.id: extra for call, extra in zip(calls, extras, strict=True) if extra}}
    return Reply(text, calls, usage=usage, provider_data=data if any(data.values()) else None)


def _text(delta: Json) -> str:
    content = delta.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _usage(tokens: Json, prices: Prices) -> Usage:
    read, details = tokens.get("prompt_tokens") or 0, tokens.get("prompt_tokens_details") or {}
    # Some providers count reasoning, which they charge for, only in the total.
    written = max(tokens.get("completion_tokens") or 0, (tokens.get("total_tokens") or 0) - read)
    return prices.usage(read, written, details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0)
