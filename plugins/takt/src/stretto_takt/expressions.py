"""The language of `when(...)`: comparisons, `&&`, `||`, `!`, `exists(LIST, TEST)` and `contains(LIST, VALUE)`.

Its grammar is a part of Python's, so `ast` builds the tree. Nothing is compiled or run.
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from stretto import UsageError

Lookup = Callable[[list[str]], Any]

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|&&|\|\||[=!<>]=|[\w.\[\]-]+|\S', re.DOTALL)
ATOM = re.compile(r"-?[0-9]+(\.[0-9]+)?|(structured|context|run|item)(\.[\w-]+|\[[0-9]+\])*")
# `~` binds as tightly as `!` does, and `not` does not.
RESPELLED = {"&&": "and", "||": "or", "!": "~", "true": "True", "false": "False", "null": "None"}
UNCHANGED = ("(", ")", ",", "==", "!=", "<", "<=", ">", ">=", "exists", "contains")
ORDERS: dict[type, Any] = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}


def evaluate(text: str, look: Lookup, where: str = "") -> Any:
    """`look` gets each reference as a path. No part is skipped, so a trial with no data finds every mistake."""
    try:
        return _value(ast.parse(" ".join(map(_spelled, TOKEN.findall(text))), mode="eval").body, look)
    except (SyntaxError, RecursionError, MemoryError) as error:
        problem = error.msg if isinstance(error, SyntaxError) else "it is nested too deeply"
        raise UsageError(f"{where}: when({text[:200]}): {problem}.".lstrip(": ")) from None


def parts(reference: str) -> list[str]:
    return re.findall(r"[\w-]+", reference)


def follow(value: Any, path: list[str]) -> Any:
    """What is missing is null."""
    for key in path:
        if isinstance(value, list):
            value = {"length": len(value), **{str(index): item for index, item in enumerate(value)}}
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _spelled(token: str) -> str:
    if token in UNCHANGED or token in RESPELLED:
        return RESPELLED.get(token, token)
    if ATOM.fullmatch(token):
        return f"atom({token!r})"
    if token[0] == '"' and len(token) > 1:
        return "(" + repr(re.sub(r'\\(["\\])', r"\1", token[1:-1])) + ")"
    raise SyntaxError(f"'{token}' is not a value. Put text in double quotes, and start a reference with `structured.`")


def _value(node: ast.expr, look: Lookup) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Call(ast.Name("atom"), [ast.Constant(str(token))]):
            return look(parts(token)) if token[0].isalpha() else float(token)
        case ast.UnaryOp(_, inner):
            return _value(inner, look) is not True
        case ast.BoolOp(sign, operands):
            truths = [_value(one, look) is True for one in operands]
            return all(truths) if isinstance(sign, ast.And) else any(truths)
        case ast.Compare(left, [order], [right]):
            return _compare(type(order), _value(left, look), _value(right, look))
        case ast.Call(ast.Name(name), [listed, test]):
            items = found if isinstance(found := _value(listed, look), list) else []
            wanted = _value(test, look)
            if name == "contains":
                return any(_compare(ast.Eq, item, wanted) for item in items)
            return any(_value(test, partial(_with_item, look, item)) is True for item in items)
    raise SyntaxError("a sign, a bracket or a value is missing, or there is one too many")


def _compare(sign: type, left: Any, right: Any) -> bool:
    if sign in ORDERS:
        return {type(left), type(right)} <= {int, float} and ORDERS[sign](left, right)
    # Python alone would have true equal 1.
    return (left == right and isinstance(left, bool) == isinstance(right, bool)) == (sign is ast.Eq)


def _with_item(look: Lookup, item: Any, path: list[str]) -> Any:
    return follow(item, path[1:]) if path[0] == "item" else look(path)
