"""Splits a Markdown file into its frontmatter and its body.

Other products read frontmatter loosely, so real files are often not valid YAML. Those are mended by adding the quotes
that their authors left out, on the same lines, so that errors still point to the right place.
"""

import json
import re
from collections.abc import Container
from pathlib import Path
from typing import Any

import frontmatter
from frontmatter.default_handlers import BaseHandler

from stretto import Project, TooLarge, UsageError, parse_yaml

KEY = r"""["']?([\w.-]+)["']?[ \t]*:"""
# Prose can open with a rule of dashes too, so a key has to follow: any at once, or a telling one before the next rule.
OPENING = re.compile(
    rf"\s*---+[ \t]*\n(?:\s*+(?:#.*\n\s*+)*+(?:---|\{{|{KEY})|(?:(?!---).*\n)*?(?:name|description|triggers):)"
)
ENTRY = re.compile(f"{KEY}(.*)", re.DOTALL)
NESTED = re.compile(r"^( *(?:- +)?(?:[\w.@/-]+: +)?)(\S.*)", re.MULTILINE)
NEEDS_QUOTES = re.compile(r"""[*@%`!]|[>|][^-+\s]|\{[^:]*$|[^"'\[{#].*: |null *$""")
ITEM = re.compile(r"(?:\{[^{}]*\}|\([^()]*\)|[^,\n])+")
# Valid YAML, but not what its author meant: a negated glob that reads as a tag, and the keyword `null`.
MISREAD = re.compile(r"^(?:[\w.-]+:| *-) +![^!\s]|^ *- +null *$|^triggers: *\[.*\bnull\b", re.MULTILINE)


def read_markdown(project: Project, path: Path, wanted: Container[str] = ()) -> tuple[dict[str, Any], str]:
    """The frontmatter and the body. A key beyond mending is an error if it is `wanted`, and is otherwise left out."""
    text = project.read(path)
    if not OPENING.match(text):
        return {}, text.strip()
    handler = _Handler(str(path), text.count("\n", 0, text.index("-")) + 1, wanted)
    _, body = frontmatter.parse(text, handler=handler)
    if handler.table is None:
        raise UsageError(f"{path}:{handler.line}: the frontmatter that starts here needs a closing line of ---.")
    return handler.table, body


def items(text: str) -> list[str]:
    """The parts of a comma-separated list, unquoted. A comma inside brackets separates nothing."""
    return [item for part in ITEM.findall(text) if (item := part.strip().strip("\"'"))]


class _Handler(BaseHandler):
    FM_BOUNDARY = re.compile(r"^-{3,}[ \t]*$", re.MULTILINE)

    def __init__(self, source: str, line: int, wanted: Container[str]) -> None:
        self.source, self.line, self.wanted = source, line, wanted
        # The library copies what `load` returns into a plain dict, which knows no line numbers.
        self.table: dict[str, Any] | None = None

    def load(self, fm: str) -> dict[str, Any]:
        fm = fm.replace("\xa0", " ")  # As text copied from a web page has.
        self.table = self.parse(fm)
        if self.table is None:
            self.table = parse_yaml(self.mend(fm), self.source, self.line) or {}
        if not isinstance(self.table, dict):
            raise UsageError(f"{self.source}:{self.line}: frontmatter must be lines of `key: value`.")
        return self.table

    def parse(self, text: str) -> dict[str, Any] | None:
        """None unless the text is a mapping that says what it seems to."""
        try:
            table = parse_yaml(text, self.source, self.line)
        except TooLarge:
            raise
        except UsageError:
            return None
        sound = isinstance(table, dict) and not isinstance(table.get("description"), dict | list)
        return table if sound and not MISREAD.search(text) else None

    def mend(self, text: str) -> str:
        entries, mended, seen = re.split(r"""(?m)^(?=["']?[\w.-]+["']?[ \t]*:)""", _dedent(text)), [], set()
        for entry in entries[1:]:
            key, value = ENTRY.findall(entry)[0]
            # Of the others only the names are kept, for the sake of spotting typos.
            kept = self.mend_entry(key, value) if key in self.wanted else "" if key in seen else f"{key}:"
            mended.append(kept + "\n" * (entry.count("\n") - kept.count("\n")))
            seen.add(key)
        return "\n" * entries[0].count("\n") + "".join(mended) if mended else text

    def mend_entry(self, key: str, value: str) -> str:
        if self.parse(f"{key}: {value}") is not None:
            return f"{key}: {value}"
        if key == "description":
            return f"{key}: {_quoted(' '.join(value.split()).removeprefix('| ').removeprefix('> '))}"
        value = re.sub(r"(?m)(?:^#.*|[ \t]#(?: .*)?)$", "", value)
        if value.partition("\n")[0].strip():
            return f"{key}: {_quote_inline(' '.join(value.split()))}"
        return f"{key}: {NESTED.sub(_quote_nested, value)}"


def _dedent(text: str) -> str:
    text = re.sub(r"(?m)^[ \t]+", lambda indent: " " * len(indent[0].expandtabs(2)), text)
    first = re.search(r"(?m)^( *)[^\s#]", text)
    return re.sub(f"(?m)^{first[1]}", "", text) if first else text


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _quote_nested(line: re.Match[str]) -> str:
    return line[1] + _quoted(line[2].strip()) if NEEDS_QUOTES.match(line[2]) else line[0]


def _quote_inline(text: str) -> str:
    if text.startswith("[") and text.endswith("]"):
        return f"[{', '.join(map(_quoted, items(text[1:-1])))}]"
    if text.startswith("{") and ": " in text:
        return re.sub(r"""(?<=: )[^"'\s](?:[^,}]|, ?(?=[<>=!]))*""", lambda value: _quoted(value[0].strip()), text)
    # A list that was never closed is a mistake to report, not text.
    return text if text.startswith("[") and "]" not in text else _quoted(text)
