"""OpenAI's Responses API, used without its storage: every request holds the whole conversation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from stretto import Prompt, Reply, Request, ToolResult, Unavailable, Usage, paragraphs
from stretto_openai.pieces import arguments_text, make_calls
from stretto_providers import Json, Prices

PATH = "/responses"


def head(model: str, parameters: Mapping[str, Any], request: Request) -> Json:
    body = {"model": model, "stream": True, "store": False, **parameters}
    if request.tools:
        # A strict schema would make every optional argument required.
        body["tools"] = [
            {"type": "function", "name": t.name, "description": t.description, "parameters": t.schema, "strict": False}
            for t in request.tools
        ]
    return body | {"input": [{"role": "system", "content": request.system}] if request.system.strip() else []}


def reply(message: Reply) -> list[Json]:
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments_text(call)}
        for call in message.calls
    ]
    said = [{"type": "message", "role": "assistant", "content": message.text}] if message.text else []
    return (message.provider_data or {}).get("items") or [*said, *calls]


def turn(messages: Sequence[Prompt | ToolResult]) -> list[Json]:
    return [{"role": "user", "content": one.text} if isinstance(one, Prompt) else _result(one) for one in messages]


def _result(result: ToolResult) -> Json:
    images = [
        {"type": "input_image", "image_url": f"data:{one.media_type};base64,{one.base64}"} for one in result.images
    ]
    output = [{"type": "input_text", "text": result.text}, *images] if images else result.text
    return {"type": "function_call_output", "call_id": result.call_id, "output": output}


def read_reply(events: Iterable[Json], progress: Callable[[str], None], prices: Prices) -> Reply:
    items: list[Json] = []
    ending = None
    for event in events:
        kind = event.get("type", "")
        if kind.startswith("response."):
            progress(event["delta"] if kind == "response.output_text.delta" else "")
        if kind == "response.output_item.done":
            items.append(event["item"])
        elif kind in ("response.completed", "response.incomplete"):
            ending = event["response"]
    if ending is None:
        raise Unavailable("the reply ended early")
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    text, refusal = (paragraphs(*(part.get(key) for part in parts)) for key in ("text", "refusal"))
    usage = _usage(ending.get("usage") or {}, prices)
    if refusal or (ending.get("incomplete_details") or {}).get("reason") == "content_filter":
        return Reply(refusal, stop="refused", usage=usage)
    if ending.get("status") == "incomplete":
        return Reply(text, stop="cut", usage=usage)
    given = [item for item in items if item["type"] == "function_call"]
    calls = make_calls((item.get("call_id"), item.get("name"), item.get("arguments")) for item in given)
    for item, call in zip(given, calls, strict=True):
        item["call_id"] = call.id
    # Reasoning may go back only together with the item that followed it.
    return Reply(text, calls, usage=usage, provider_data={"items": items} if text or calls else None)


def _usage(tokens: Json, prices: Prices) -> Usage:
    details = tokens.get("input_tokens_details") or {}
    cached, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    return prices.usage(tokens.get("input_tokens") or 0, tokens.get("output_tokens") or 0, cached, written)
