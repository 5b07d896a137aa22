"""Turns plain data into typed values and back, with errors that name the place and the cure."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Union, get_args, get_origin

import attrs

from stretto.documents import locate
from stretto.errors import UsageError, unknown

if TYPE_CHECKING:
    from cattrs import Converter

T = TypeVar("T")
Hook = Callable[[Any, Any], Any]
TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def structure(data: object, kind: type[T], where: str = "", using: "Converter | None" = None) -> T:
    """`data` as a `kind`, or a `UsageError` with the line (for data from `parse_yaml`) or else `where`."""
    try:
        return (using or _shared()).structure(data, kind)
    except (ExceptionGroup, ValueError, TypeError) as error:
        raise _explain(error, data, locate(data, default=where), "") from None


def unstructure(value: object) -> Any:
    """The value as JSON's types, without the fields that have their default."""
    return _shared().unstructure(value)


def pick(values: Mapping[str, Any], kind: type[T], where: str = "") -> T:
    """An attrs class filled from those of `values` that are its fields."""
    names = attrs.fields_dict(kind)  # type: ignore[arg-type]
    return structure({name: values[name] for name in names if name in values}, kind, where)


def added_keys(value: object, base: type) -> dict[str, Any]:
    """Of a class from `Plugins.with_keys`, the plugins' keys that are set: a definition's `keys`."""
    return {key: item for key, item in unstructure(value).items() if key not in attrs.fields_dict(base)}


def is_union(kind: Any) -> bool:
    return get_origin(kind) in (Union, UnionType)


def new_converter() -> "Converter":
    """The converter behind `structure`, for a loader to add hooks of its own to."""
    from cattrs import Converter

    def of(*origins: object) -> Callable[[object], bool]:
        return lambda kind: get_origin(kind) in origins

    converter = Converter(omit_if_default=True, unstruct_collection_overrides={tuple: list})
    converter.register_structure_hook(str, _text)
    converter.register_structure_hook(bool, _truth)
    converter.register_structure_hook(int, _number)
    converter.register_structure_hook(float, _number)
    converter.register_structure_hook_func(of(Literal), _choice)
    for applies, factory in (
        (attrs.has, _record),
        (is_union, _union),
        (of(tuple, list), _sequence),
        (of(dict, Mapping), _mapping),
    ):
        converter.register_structure_hook_factory(applies, factory)
    return converter


_shared = cache(new_converter)


def _expected(what: str, value: object) -> ValueError:
    found = "a mapping" if isinstance(value, Mapping) else "a list" if isinstance(value, list) else repr(value)[:60]
    return ValueError(f"expected {what}, not {'nothing' if value is None else found}.")


def _text(value: object, _: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return str(value).lower()
    raise _expected("text (put it in quotes)", value)


def _truth(value: object, _: object) -> bool:
    if (truth := TRUTH.get(str(value).lower())) is None:
        raise _expected("true or false", value)
    return truth


def _number(value: Any, kind: Any) -> Any:
    if type(value) is int and kind is int:
        return value
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and math.isfinite(number := float(value)) and kind(number) == number:
            return kind(number)
    raise _expected("a whole number" if kind is int else "a number", value)


def _choice(value: object, kind: Any) -> object:
    if value not in get_args(kind):
        raise ValueError(unknown("value", str(value), map(str, get_args(kind))))
    return value


class _BadKey(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def _record(kind: Any, converter: "Converter") -> Hook:
    from cattrs.gen import make_dict_structure_fn

    build, fields = make_dict_structure_fn(kind, converter), attrs.fields_dict(kind)
    required = [name for name, field in fields.items() if field.default is attrs.NOTHING]
    nullable = {*required, *(name for name, field in fields.items() if NoneType in get_args(field.type))}

    def record(value: Any, _: object) -> Any:
        if not isinstance(value, Mapping):
            raise _expected(f"a mapping with keys such as {', '.join(list(fields)[:4])}", value)
        for key in value:
            if key not in fields:
                raise _BadKey(key, unknown("key", key, fields))
        for key in required:
            if key not in value:
                raise _BadKey(key, f"the key '{key}' is missing.")
        # A key left empty means its default, unless None is one of its values: an unknown cost is not zero.
        return build({key: item for key, item in value.items() if item is not None or key in nullable}, kind)

    return record


def _union(kind: Any, converter: "Converter") -> Hook:
    *others, last = (member for member in get_args(kind) if member is not NoneType)

    def union(value: Any, _: object) -> Any:
        if type(value) in (str, int, float, bool, NoneType) and type(value) in get_args(kind):
            return value
        for member in others:
            with suppress(ExceptionGroup, ValueError):
                return converter.structure(value, member)
        return converter.structure(value, last)

    return union


def _sequence(kind: Any, converter: "Converter") -> Hook:
    from cattrs.cols import list_structure_factory

    items: Any = list[get_args(kind)[0]]  # type: ignore[misc]
    build = list_structure_factory(items, converter)
    # One value stands for a list of one.
    return lambda value, _: get_origin(kind)(build(value if isinstance(value, list | tuple) else [value], items))


def _mapping(kind: Any, converter: "Converter") -> Hook:
    from cattrs.cols import mapping_structure_factory

    build = mapping_structure_factory(kind, converter)

    def mapping(value: Any, _: object) -> Any:
        if not isinstance(value, Mapping):
            raise _expected("a mapping", value)
        return build(value, kind)

    return mapping


def _explain(error: Exception, data: Any, place: str, name: str) -> UsageError:
    """Follows cattrs' notes down to the first fault, and the data down to its line."""
    if isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
        for note in getattr(error, "__notes__", [])[-1:]:
            key = note.name if hasattr(note, "name") else note.index
            if isinstance(key, str):
                place, name, data = locate(data, key, place), key, data.get(key)
            elif isinstance(data, list | tuple):
                place, data = locate(data[key], default=place), data[key]
        return _explain(error, data, place, name)
    if isinstance(error, UsageError):
        return error
    if isinstance(error, _BadKey):
        place = locate(data, error.key, place)
    return UsageError(": ".join(filter(None, (place, name, str(error.args[0] if error.args else error)))))
