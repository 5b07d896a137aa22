"""Tool calls as servers really send them."""

import json
import os
from collections.abc import Iterable
from typing import Any

from stretto import ToolCall
from stretto_providers import read_arguments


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
