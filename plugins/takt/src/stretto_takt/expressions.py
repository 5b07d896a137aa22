"""The language of `when(...)`: comparisons, `&&`, `||`, `!`, `exists(LIST, TEST)` and `contains(LIST, VALUE)`."""

import operator
import re
from collections.abc import Callable
from typing import Any, NoReturn

from stretto import UsageError

Lookup = Callable[[str], Any]
Expression = Callable[[Lookup], Any]

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|&&|\|\||[=!<>]=|[\w.\[\]-]+|\S', re.DOTALL)
NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
REFERENCE = re.compile(r"(structured|context|run|item)(\.[\w-]+|\[[0-9]+\])*")
WORDS = {"true": True, "false": False, "null": None}
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
MAX_DEPTH = 30


def parse(text: str, where: str = "") -> Expression:
    """A function that evaluates the text, given a way to look up references such as `structured.plan.action`."""
    parser = _Parser(text, where)
    expression = parser.either(0)
    if parser.tokens:
        parser.fail(f"did not expect '{parser.tokens[-1]}'")
    return expression


def references(text: str) -> list[list[str]]:
    return [parts(token) for token in TOKEN.findall(text) if REFERENCE.fullmatch(token)]


def parts(reference: str) -> list[str]:
    return re.findall(r"[\w-]+", reference)


def follow(value: Any, path: list[str]) -> Any:
    """What is missing is null."""
    for key in path:
        if isinstance(value, list):
            value = {"length": len(value), **{str(index): item for index, item in enumerate(value)}}
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _compare(sign: str, left: Any, right: Any) -> bool:
    if sign in ORDERS:
        return {type(left), type(right)} <= {int, float} and ORDERS[sign](left, right)
    # Python alone would have true equal 1.
    return (left == right and isinstance(left, bool) == isinstance(right, bool)) == (sign == "==")


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _with_item(look: Lookup, item: Any) -> Lookup:
    return lambda name: follow(item, parts(name)[1:]) if name.startswith("item") else look(name)


class _Parser:
    def __init__(self, text: str, where: str) -> None:
        self.text, self.where = text, where
        self.tokens: list[str] = TOKEN.findall(text)[::-1]

    def fail(self, problem: str) -> NoReturn:
        raise UsageError(f"{self.where}: when({self.text[:200]}): {problem}.".lstrip(": "))

    def take(self, *wanted: str) -> str | None:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else None

    def before(self, closing: str, depth: int) -> Expression:
        inner = self.either(depth + 1)
        if not self.take(closing):
            self.fail(f"expected '{closing}'")
        return inner

    def either(self, depth: int) -> Expression:
        groups = [[self.comparison(depth)]]
        while sign := self.take("&&", "||"):
            groups += [[]] if sign == "||" else []
            groups[-1].append(self.comparison(depth))
        if len(groups) == len(groups[0]) == 1:
            return groups[0][0]
        return lambda look: any(all(one(look) is True for one in group) for group in groups)

    def comparison(self, depth: int) -> Expression:
        left = self.value(depth)
        if not (sign := self.take("==", "!=", *ORDERS)):
            return left
        right = self.value(depth)
        return lambda look: _compare(sign, left(look), right(look))

    def value(self, depth: int) -> Expression:
        if depth > MAX_DEPTH or not self.tokens:
            self.fail(f"nested deeper than the limit of {MAX_DEPTH}" if self.tokens else "it ends too early")
        token = self.tokens.pop()
        if token == "(":
            return self.before(")", depth)
        if token == "!":
            inner = self.value(depth + 1)
            return lambda look: inner(look) is not True
        if token in ("exists", "contains") and self.take("("):
            listed, test = self.before(",", depth), self.before(")", depth)
            if token == "exists":
                return lambda look: any(test(_with_item(look, item)) is True for item in _items(listed(look)))
            return lambda look: any(_compare("==", item, test(look)) for item in _items(listed(look)))
        if REFERENCE.fullmatch(token):
            return lambda look: look(token)
        literal = self.literal(token)
        return lambda look: literal

    def literal(self, token: str) -> object:
        if token[0] == '"' and len(token) > 1:
            return re.sub(r'\\(["\\])', r"\1", token[1:-1])
        if NUMBER.fullmatch(token):
            return float(token)
        if token not in WORDS:
            self.fail(f"'{token}' is not a value. Put text in double quotes, and start a reference with `structured.`")
        return WORDS[token]
