"""Splits a Markdown file into its frontmatter and its body.

Other products read frontmatter loosely, so real files are often not valid YAML. Those are mended by adding the quotes
that their authors left out, on the same lines, so that errors still point to the right place.
"""

import json
import re
from collections.abc import Container
from pathlib import Path
from typing import Any

from frontmatter.default_handlers import BaseHandler

from stretto import Project, TooLarge, UsageError, parse_yaml

RULE = re.compile(r"^-{3,}[ \t]*$", re.MULTILINE)
KEY = r"""["']?[\w.-]++["']?[ \t]*:"""
# Generators put their comments first.
PREAMBLE = re.compile(r"\s*+(?:<!--.*?-->\s*+)*+", re.DOTALL)
# Prose can open with a rule of dashes too, so a key has to follow: any at once, or a telling one before the next rule.
OPENING = re.compile(
    rf"---+[ \t]*\n(?:\s*+(?:#.*\n\s*+)*+(?:---|\{{|{KEY})|(?:(?!---).*\n)*?(?:name|description|triggers):)"
)
NESTED = re.compile(r"^( *+(?:- +)?(?:[\w.@/-]+: +)?)(\S.*)", re.MULTILINE)
NEEDS_QUOTES = re.compile(r"""[*@%`!]|[>|][^-+\s]|\{[^:]*$|[^"'\[{#].*: |null *$""")
ITEM = re.compile(r"(?:\{[^{}]*\}|[^,])++")
# Valid YAML, but not what its author meant: a negated glob that reads as a tag, and the keyword `null`.
MISREAD = re.compile(r"^(?:[\w.-]+:| *-) +![^!\s]|^ *- +null *$|^triggers: *\[.*\bnull\b", re.MULTILINE)


def read_markdown(project: Project, path: Path, wanted: Container[str] = ()) -> tuple[dict[str, Any], str]:
    """The frontmatter and the body. A key beyond mending is an error if it is `wanted`, and is otherwise left out."""
    text = project.read(path)
    start = preamble.end() if (preamble := PREAMBLE.match(text)) else 0
    if not OPENING.match(text, start):
        return {}, text.strip()
    source, line = str(path), text.count("\n", 0, start) + 1
    try:
        head, body = BaseHandler(RULE).split(text[start:])
    except ValueError:
        raise UsageError(f"{path}:{line}: the frontmatter that starts here needs a closing line of ---.") from None
    head = head.replace("\xa0", " ")  # As text copied from a web page has.
    table = _sound(head, source, line) or parse_yaml(_mend(head, source, wanted), source, line) or {}
    if not isinstance(table, dict):
        raise UsageError(f"{path}:{line}: frontmatter must be lines of `key: value`.")
    return table, body.strip()


def _sound(text: str, source: str, line: int = 1) -> dict[str, Any] | None:
    """None unless the text is a mapping that says what it seems to."""
    try:
        table = parse_yaml(text, source, line)
    except TooLarge:
        raise
    except UsageError:
        return None
    is_sound = isinstance(table, dict) and not isinstance(table.get("description"), dict | list)
    return table if is_sound and not MISREAD.search(text) else None


def _mend(text: str, source: str, wanted: Container[str]) -> str:
    before, *entries = re.split(f"(?m)^(?={KEY})", _dedent(text))
    mended, seen = [], set()
    for entry in entries:
        key, _, value = entry.partition(":")
        key = key.strip("\"' \t")
        if key not in wanted:  # Only its name is kept, for the sake of spotting typos.
            kept = "" if key in seen else f"{key}:"
        else:  # A repeated one is refused whatever its value.
            kept = f"{key}: {'' if key in seen else _mend_value(key, value, source)}"
        mended.append(kept + "\n" * (entry.count("\n") - kept.count("\n")))
        seen.add(key)
    return "\n" * before.count("\n") + "".join(mended) if mended else text


def _mend_value(key: str, value: str, source: str) -> str:
    if _sound(f"{key}: {value}", source):
        return value
    if key == "description":
        return _quoted(" ".join(value.split()).removeprefix("| ").removeprefix("> "))
    value = re.sub(r"(?m)(?:^#.*|[ \t]#(?: .*)?)$", "", value)
    if value.partition("\n")[0].strip():
        return _quote_inline(" ".join(value.split()))
    return NESTED.sub(lambda line: line[1] + _quoted(line[2]) if NEEDS_QUOTES.match(line[2]) else line[0], value)


def _dedent(text: str) -> str:
    text = re.sub(r"(?m)^[ \t]+", lambda indent: " " * len(indent[0].expandtabs(2)), text)
    first = re.search(r"(?m)^( *)[^\s#]", text)
    return re.sub(f"(?m)^ {{{len(first[1])}}}", "", text) if first else text


def _quoted(text: str) -> str:
    return json.dumps(text.strip(), ensure_ascii=False)


def _quote_inline(text: str) -> str:
    if text.startswith("[") and text.endswith("]"):
        return json.dumps([item.strip("\"' ") for item in ITEM.findall(text[1:-1])], ensure_ascii=False)
    if text.startswith("{") and ": " in text:
        return re.sub(r"""(?<=: )[^"'\s](?:[^,}]|, ?(?=[<>=!]))*+""", lambda value: _quoted(value[0]), text)
    # A list that was never closed is a mistake to report, not text.
    return text if text.startswith("[") and "]" not in text else _quoted(text)
