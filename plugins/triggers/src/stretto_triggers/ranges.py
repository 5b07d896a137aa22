"""Version ranges, in Python's and npm's notations alike. Only release numbers count, so 5.0rc1 is within `>=5`."""

import re
from collections.abc import Callable
from operator import ge, gt, le, lt, ne
from typing import Any

Version = tuple[int, ...]
CLAUSE = re.compile(r"(?:(===?|[!<>~]=|[<>=^~]) *+)?v?(\d{1,9}(?:\.\d{1,9}){0,5})((?:\.[*xX])*)")
OPERATORS: dict[str, Callable[[Any, Any], bool]] = {">=": ge, ">": gt, "<=": le, "<": lt, "!=": ne}


def version(text: str) -> Version:
    return tuple(map(int, text.split(".")))


def lowest(text: str) -> Version | None:
    """The oldest version that a manifest's range allows, or None if it names no version."""
    clauses = CLAUSE.findall(text.partition("||")[0])
    bounds = (version(number) for operator, number, _ in clauses if operator not in ("<", "<=", "!="))
    return next(bounds, (0,) if clauses else None)


class Range:
    def __init__(self, text: str) -> None:
        self.open = text.strip() in ("", "*")
        if not self.open and not all(
            CLAUSE.search(one) and not CLAUSE.sub("", one).strip(", ") for one in text.split("||")
        ):
            raise ValueError(f"requires: '{text}' is not a range of versions, such as '>=5', '>=4.2,<5' or '^18'.")
        self.choices = [CLAUSE.findall(choice) for choice in text.split("||")]

    def allows(self, found: Version | None) -> bool:
        if found is None:
            return self.open
        return any(all(_holds(found, sign, version(number)) for sign, number, _ in choice) for choice in self.choices)


def _holds(found: Version, sign: str, wanted: Version) -> bool:
    """Compares as many places as were written: `5` and `<=5` both take in 5.2, and `>5` starts at 6."""
    found = (found + (0,) * len(wanted))[: len(wanted)]
    fixed = {"^": next((at for at, part in enumerate(wanted, 1) if part), len(wanted)), "~": 2, "~=": len(wanted) - 1}
    if sign in fixed:
        return found >= wanted and found[: fixed[sign]] == wanted[: fixed[sign]]
    return OPERATORS[sign](found, wanted) if sign in OPERATORS else found == wanted
