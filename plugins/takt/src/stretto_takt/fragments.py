"""Parameters, and the steps that `uses` brings in."""

from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Any

from stretto import UsageError, locate, structure, unknown
from stretto_takt.dialect import Parameters
from stretto_takt.library import MAX_DEPTH, Library

MAX_ITEMS = 1000


def arguments(declared: Parameters, given: Mapping[str, Any]) -> dict[str, Any]:
    for name in sorted(given.keys() - declared.keys()):
        raise UsageError(unknown("parameter", name, declared))
    return {name: one["default"] for name, one in declared.items() if one.get("default") is not None} | dict(given)


def bind(data: Any, values: Mapping[str, Any]) -> Any:
    """With each `{$param: name}` replaced. In a list, a list's items take its place."""
    if isinstance(data, list | tuple):
        items: list[Any] = []
        for item in data:
            items += bound if isinstance(bound := bind(item, values), list) else [bound]
            if len(items) > MAX_ITEMS:
                raise UsageError(f"a list has more than the limit of {MAX_ITEMS:,} items.")
        return items
    if not isinstance(data, dict):
        return data
    if "$param" in data:
        if (name := str(data["$param"])) not in values:
            raise UsageError(f"{locate(data)}: the parameter '{name}' has no value. Pass one, or declare a default.")
        return values[name]
    # A copy keeps the line numbers.
    table = copy(data)
    table.update({key: bind(value, values) for key, value in data.items()})
    return table


def expand(library: Library, step: Any, beside: Path) -> Any:
    """The step with its fragment's fields under its own."""
    for _ in range(MAX_DEPTH):
        if not isinstance(step, dict) or "uses" not in step:
            return step
        fragment, path = library.table("step fragment", str(step["uses"]), beside, "steps")
        declared = structure(fragment.pop("params", None) or {}, Parameters, str(path))
        step = copy(step)
        given = structure(step.pop("with", None) or {}, dict[str, Any], f"{locate(step)}: with")
        del step["uses"]
        unnamed = {} if "uses" in fragment else {"name": path.stem}
        step.update(unnamed | bind(fragment, arguments(declared, given)) | step)
    raise UsageError(f"the fragment '{step.get('uses')}' uses others without end.")
