"""A tool is a typed function: its schema and the checking of its arguments both come from its signature."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, get_type_hints

import attrs
from attrs import frozen

from stretto.data import structure
from stretto.errors import UsageError
from stretto.messages import ToolResult, ToolSpec
from stretto.schema import json_schema

if TYPE_CHECKING:
    from stretto.scope import Scope

Access = Literal["read", "execute", "edit"]
ARGUMENT = re.compile(r"^ {2,4}(\w+): (.*(?:\n {5,}.*)*)", re.MULTILINE)


@frozen(eq=False)
class Tool:
    spec: ToolSpec
    call: "Callable[[Scope, Mapping[str, Any]], str | ToolResult]"
    access: Access = "edit"
    ordered: bool = False
    """Calls that only read run side by side, unless their order matters."""

    @property
    def name(self) -> str:
        return self.spec.name


@frozen(eq=False)
class Toolset:
    """Tools that are found when a step needs them. An agent lists it as `name` or `name:argument`."""

    name: str
    open: "Callable[[Scope, str], Iterable[Tool]]"
    access: Access = "edit"
    implicit: bool = False
    """Opened for every agent, listed or not."""


def tool(
    function: Callable[..., str | ToolResult], *, name: str = "", access: Access = "edit", ordered: bool = False
) -> Tool:
    """Describes a function by its docstring, with an `Args:` section for the parameters.

    A parameter named `scope` receives the step's scope, and is hidden from the model.
    """
    description, _, section = (inspect.getdoc(function) or "").partition("Args:\n")
    helps = {key: " ".join(text.split()) for key, text in ARGUMENT.findall(section)}
    parameters, hints = inspect.signature(function).parameters, get_type_hints(function)
    starred = any(one.kind in (one.VAR_KEYWORD, one.VAR_POSITIONAL) for one in parameters.values())
    if starred or inspect.iscoroutinefunction(function):
        raise UsageError(f"{function.__name__}: a tool is a plain function with named parameters, and is not async.")
    fields = {
        key: attrs.field(
            type=hints.get(key, Any),
            default=attrs.NOTHING if parameter.default is parameter.empty else parameter.default,
            metadata={"help": helps.get(key)},
        )
        for key, parameter in parameters.items()
        if key != "scope"
    }
    arguments = attrs.make_class("Arguments", fields, kw_only=True, eq=False, repr=False)

    def call(scope: "Scope", given: Mapping[str, Any]) -> str | ToolResult:
        values = vars(structure(given, arguments, "Bad arguments"))
        return function(**values, scope=scope) if "scope" in parameters else function(**values)

    spec = ToolSpec(name or function.__name__, description.strip(), json_schema(arguments))
    return Tool(spec, call, access, ordered)
