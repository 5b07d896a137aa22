"""Puts a reply together from the pieces that servers really send, including fields that only they understand."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from stretto import ToolCall
from stretto_providers import Json, read_arguments

# Any other text is sent whole, and some servers repeat it in every piece.
STREAMED = {"refusal", "arguments", "reasoning", "reasoning_content", "reasoning_text", "text", "summary", "thinking"}


def make_calls(given: Iterable[tuple[Any, Any, Any]]) -> tuple[ToolCall, ...]:
    """From ids, which may be missing or repeated, names, and arguments as JSON text or as an object."""
    calls: dict[str, ToolCall] = {}
    for call_id, name, arguments in given:
        # Mistral takes only ids of nine letters and digits.
        call_id = str(call_id) if call_id and str(call_id) not in calls else os.urandom(5).hex()[:9]
        text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
        calls[call_id] = ToolCall(call_id, name or "unnamed", read_arguments(text))
    return tuple(calls.values())


def arguments_text(call: ToolCall) -> str:
    return json.dumps(call.arguments, ensure_ascii=False)


def merge(pieces: Iterable[Json]) -> Json:
    values: defaultdict[str, list[Any]] = defaultdict(list)
    for piece in pieces:
        for key, value in piece.items():
            if value is not None:
                values[key].append(value)
    return {key: _join(key, [one for one in parts if one] or parts) for key, parts in values.items()}


def _join(key: str, parts: list[Any]) -> Any:
    if all(isinstance(part, dict) for part in parts):
        return merge(parts) if len(parts) > 1 else parts[0]
    if all(isinstance(part, list) for part in parts):
        runs = [list(run) for _, run in groupby((item for part in parts for item in part), _place)]
        return [merge(run) if len(run) > 1 else run[0] for run in runs]
    return "".join(parts) if key in STREAMED and all(isinstance(part, str) for part in parts) else parts[0]


def _place(item: Any) -> object:
    """Items in a row with one index are pieces of the same thing, unless each is whole, as encrypted `data` is."""
    streamed = isinstance(item, dict) and "index" in item and "data" not in item
    return (item["index"], item.get("type")) if streamed else object()


def merge_calls(pieces: Iterable[Json]) -> list[Json]:
    calls: list[list[Json]] = []
    latest: dict[object, list[Json]] = {}
    for piece in pieces:
        index = piece.get("index")
        if index not in latest or _starts_another(piece, latest[index]):
            calls.append([])
            latest[index] = calls[-1]
        latest[index].append(piece)
    return [merge(call) for call in calls]


def _starts_another(piece: Json, earlier: list[Json]) -> bool:
    """Some servers give every call the same index, or none, and some of those give no id either."""
    function = piece.get("function") or {}
    if not function.get("name"):
        return False
    if piece.get("id") and piece["id"] != earlier[0].get("id"):
        return True
    # Merging at every piece would be quadratic, so it waits until one object may have ended and another begun.
    last = next(filter(None, map(_arguments, reversed(earlier))), "")
    if not (last.endswith("}") and _arguments(piece).startswith("{")):
        return False
    so_far = merge(earlier)["function"]["arguments"]
    return isinstance(so_far, dict) or isinstance(read_arguments(so_far), dict)


def _arguments(piece: Json) -> str:
    return str((piece.get("function") or {}).get("arguments") or "").strip()
