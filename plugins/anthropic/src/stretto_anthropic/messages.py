"""The Messages API: the form that a conversation is sent in, and the events that a reply comes in."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from stretto import Prompt, ProviderError, Reply, Request, ToolCall, ToolResult, Unavailable, Usage
from stretto_providers import Json, Prices, read_arguments

# Every model since Claude 4 allows this many.
MAX_TOKENS = 32_000
# A reply that filled the context is `cut`, not an error, so that its cost counts. The next request is compacted.
CUT = ("max_tokens", "pause_turn", "model_context_window_exceeded")
FINISHED = ("end_turn", "tool_use", "stop_sequence")


def head(model: str, parameters: Mapping[str, Any], request: Request) -> Json:
    # Writing to the cache costs extra, which a request on the side would never earn back.
    cache = {"cache_control": parameters.get("cache_control", {"type": "ephemeral"})} if request.conversation else {}
    body = {"model": model, "max_tokens": MAX_TOKENS, "stream": True, **cache, **parameters}
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema} for tool in request.tools
        ]
    if request.system.strip():
        # The top-level mark moves with the conversation. This one serves the agent's other conversations.
        body["system"] = [_text(request.system) | cache]
    return body | {"messages": []}


def reply(message: Reply) -> list[Json]:
    text = [_text(message.text)] if message.text else []
    calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in message.calls]
    blocks = message.provider_data or text + calls
    # A message may not end with reasoning, as one does that was cut short or has nothing else.
    if blocks[-1]["type"] not in ("text", "tool_use"):
        blocks = blocks + text
    return [{"role": "assistant", "content": blocks}]


def turn(messages: Sequence[Prompt | ToolResult]) -> list[Json]:
    blocks = [_text(message.text) if isinstance(message, Prompt) else _result(message) for message in messages]
    return [{"role": "user", "content": blocks}]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _result(result: ToolResult) -> Json:
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}}
        for image in result.images
    ]
    content = [_text(result.text), *images] if images else result.text
    failed = {"is_error": True} if result.is_error else {}
    return {"type": "tool_result", "tool_use_id": result.call_id, "content": content, **failed}


def read_reply(events: Iterable[Any], progress: Callable[[str], None], prices: Prices) -> Reply:
    blocks, ending, tokens = _gather(events, progress)
    reason, usage = ending.get("stop_reason"), _usage(tokens, prices)
    if reason is None:
        raise Unavailable("the reply ended early")
    if reason == "refusal":
        return Reply((ending.get("stop_details") or {}).get("explanation") or "", stop="refused", usage=usage)
    if reason == "schema_enforcement_failed":
        return Reply(stop="cut", usage=usage)
    if reason not in CUT + FINISHED:
        raise ProviderError(f"Claude stopped for a reason that Stretto does not know: {reason}.")
    blocks = [block for block in blocks if _usable(block, reason in FINISHED)]
    text = "\n\n".join(block["text"] for block in blocks if block["type"] == "text")
    calls = tuple(ToolCall(one["id"], one["name"], one.get("input", {})) for one in blocks if one["type"] == "tool_use")
    plain = all(block["type"] in ("text", "tool_use") for block in blocks)
    kept = [block if isinstance(block.get("input", {}), dict) else block | {"input": {}} for block in blocks]
    return Reply(text, calls, "cut" if reason in CUT else "end", usage, provider_data=None if plain else kept)


def _gather(events: Iterable[Any], progress: Callable[[str], None]) -> tuple[list[Json], Json, Json]:
    blocks: dict[int, Json] = {}
    pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    ending: Json = {}
    tokens: Json = {}
    # The SDK passes no pings on, so every event here is progress.
    for event in events:
        delta = event.get("delta", {})
        progress(delta.get("text", ""))
        match event["type"]:
            case "message_start":
                tokens = event["message"].get("usage") or {}
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                for key in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    pieces[event["index"], key].append(delta[key])
            case "message_delta":
                ending = delta
                tokens |= {key: count for key, count in (event.get("usage") or {}).items() if count is not None}
    for (index, key), parts in pieces.items():
        if key == "partial_json":
            blocks[index]["input"] = read_arguments("".join(parts))
        else:
            blocks[index][key] = (blocks[index].get(key) or "") + "".join(parts)
    return list(blocks.values()), ending, tokens


def _usable(block: Json, finished: bool) -> bool:
    match block["type"]:
        case "text":
            return bool(block["text"].strip())
        case "thinking":
            return bool(block.get("signature"))
        case "tool_use":
            return finished
    return True


def _usage(tokens: Json, prices: Prices) -> Usage:
    fresh, cached, written, output = (
        tokens.get(f"{kind}_tokens") or 0 for kind in ("input", "cache_read_input", "cache_creation_input", "output")
    )
    long = (tokens.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
    return prices.usage(fresh + cached + written, output, cached, written, long)
