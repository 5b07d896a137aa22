"""JSON Schema from type annotations, for tools' arguments and for editors."""

from collections.abc import Mapping
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import attrs

from stretto.data import is_union

SIMPLE = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}


def json_schema(kind: Any, known: Mapping[Any, dict[str, Any]] | None = None) -> dict[str, Any]:
    """The schema of a type. `known` holds ready schemas for some of the types inside it."""
    origin, arguments = get_origin(kind), get_args(kind)
    if known and kind in known:
        return known[kind]
    if kind is Any:
        return {}
    if kind in SIMPLE:
        return {"type": SIMPLE[kind]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if is_union(kind):
        # An optional value is simply left out, which costs fewer tokens than a null alternative.
        members = [json_schema(member, known) for member in arguments if member is not NoneType]
        return members[0] if len(members) == 1 else {"anyOf": members}
    if origin in (list, tuple):
        return {"type": "array", "items": json_schema(arguments[0], known)}
    if origin in (dict, Mapping):
        return {"type": "object", "additionalProperties": json_schema(arguments[1], known)}
    if not attrs.has(kind):
        raise TypeError(f"{kind} has no JSON form; use text, numbers, lists, dicts, Literal or an attrs class")
    fields = attrs.fields(attrs.resolve_types(kind))
    properties = {
        field.name: json_schema(field.type, known)
        | ({"description": text} if (text := field.metadata.get("help")) else {})
        for field in fields
    }
    required = [field.name for field in fields if field.default is attrs.NOTHING]
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})
