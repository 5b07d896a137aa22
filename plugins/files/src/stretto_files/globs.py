"""Wildcard patterns, as git reads them, turned into regular expressions."""

import re

TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]])*+\]|.", re.DOTALL)
MEMBER = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
NAMED = {"alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "digit": "0-9", "lower": "a-z", "space": r"\s", "upper": "A-Z"}


def translate(pattern: str) -> str:
    """Matches whole relative paths. A pattern without a slash matches at any depth."""
    *folders, name = (pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}").split("/")
    # Of several `**`, all but the last can stop at the first fit, so the time never explodes.
    first, *runs = "".join("\0" if part == "**" else f"{translate_name(part)}/" for part in folders).split("\0")
    middle = "".join(f"(?>(?:[^/]+/)*?{run})" for run in runs[:-1])
    last = f"(?:[^/]+/)*{runs[-1]}" if runs else ""
    return first + middle + last + ("(?s:.+)" if name == "**" else translate_name(name))


def translate_name(pattern: str) -> str:
    """Matches one part of a path. As with `**`, only the last star needs to try every length."""
    first, *runs = "".join(map(_token, TOKEN.findall(pattern))).split("\0")
    return first + "".join(f"(?>[^/]*?{run})" for run in runs[:-1]) + (f"[^/]*{runs[-1]}" if runs else "")


def _token(token: str) -> str:
    if token in ("*", "?", "\0"):
        return {"*": "\0", "?": "[^/]", "\0": "(?!)"}[token]
    if len(token) < 3:
        return re.escape(token[-1])
    negated = token[1] in "!^"
    members = "".join(
        NAMED.get(name, "") if name else f"{re.escape(low)}-{re.escape(max(low, high))}"
        for name, low, high in MEMBER.findall(token[1 + negated : -1])
    )
    return f"(?!/)[{'^' * negated}/{members}]"
