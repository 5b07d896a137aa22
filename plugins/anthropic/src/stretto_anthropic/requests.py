"""A conversation in the form that the Messages API takes."""

from collections.abc import Mapping, Sequence
from typing import Any

from stretto import Prompt, Reply, Request, ToolResult
from stretto_providers import Json

# Every model since Claude 4 allows this many.
MAX_TOKENS = 32_000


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
