"""Version ranges, in Python's and npm's notations alike. Only release numbers count, so 5.0rc1 is within `>=5`."""

import re
from operator import eq, ge, gt, le, lt, ne

Version = tuple[int, ...]
ANY = ("", "*")
CLAUSE = re.compile(r"(?:(===?|[!<>~]=|[<>=^~]) *+)?v?(\d{1,9}(?:\.\d{1,9}){0,5})(?:\.[*xX])*")
OPERATORS = {">=": ge, ">": gt, "<=": le, "<": lt, "!=": ne}


def _clauses(text: str) -> list[tuple[str, Version]]:
    return [(sign, tuple(map(int, number.split(".")))) for sign, number in CLAUSE.findall(text)]


def lowest(text: str) -> Version | None:
    """The oldest version that a manifest's range allows, or None if it names no version."""
    clauses = _clauses(text.partition("||")[0])
    return next((version for sign, version in clauses if sign not in ("<", "<=", "!=")), (0,) if clauses else None)


def is_range(text: str) -> bool:
    choices = text.split("||")
    return text.strip() in ANY or all(CLAUSE.search(one) and not CLAUSE.sub("", one).strip(", ") for one in choices)


def allows(text: str, found: Version | None) -> bool:
    if found is None:
        return text.strip() in ANY
    return any(all(_holds(found, *clause) for clause in _clauses(choice)) for choice in text.split("||"))


def _holds(found: Version, sign: str, wanted: Version) -> bool:
    """Compares as many places as were written: `5` and `<=5` both take in 5.2, and `>5` starts at 6."""
    found = (found + (0,) * len(wanted))[: len(wanted)]
    fixed = {"^": next((at for at, part in enumerate(wanted, 1) if part), len(wanted)), "~": 2, "~=": len(wanted) - 1}
    if sign in fixed:
        return found >= wanted and found[: fixed[sign]] == wanted[: fixed[sign]]
    return bool(OPERATORS.get(sign, eq)(found, wanted))
