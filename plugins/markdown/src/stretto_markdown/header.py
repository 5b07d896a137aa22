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

from stretto import Project, UsageError, parse_yaml

OPENING = re.compile(r"""\s*-{3,}[ \t]*\n\s*+(?:#.*\n\s*+)*+(?:-{3,}|["']?[\w.-]+["']?[ \t]*:)""")
ENTRY = re.compile(r"([\w.-]+)[ \t]*:(.*)", re.DOTALL)
ENTRY_START = re.compile(r"^(?=[\w.-]+[ \t]*:)", re.MULTILINE)
NESTED = re.compile(r"^( *(?:- +)?(?:[\w.@/-]+: +)?)(\S.*)", re.MULTILINE)
NEEDS_QUOTES = re.compile(r"""[*@%`!]|[>|][^-+\s]|\{[^:]*$|[^"'\[{#].*: """)
ITEM = re.compile(r"""(?:\{[^{}]*\}|\([^()]*\)|[^,\n])+""")
# Valid YAML, but not what its author meant: a glob that reads as a tag, or a key that runs into its value.
MISREAD = re.compile(r"^(?:[\w.-]+:| *-) +![^!\s]|^[\w.-]+:[^\s/]", re.MULTILINE)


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
        table = self.parse(fm)
        if table is None:
            entries = ENTRY_START.split(_dedent(fm))
            table = parse_yaml("".join(map(self.mend, entries)), self.source, self.line) or {}
        self.table = table
        return table

    def parse(self, text: str) -> dict[str, Any] | None:
        try:
            table = parse_yaml(text, self.source, self.line)
        except UsageError as error:
            if "the limit of" in str(error):
                raise
            return None
        return table if isinstance(table, dict) and not MISREAD.search(text) else None

    def mend(self, entry: str) -> str:
        """One top-level key as valid YAML, if it can be, on as many lines as before."""
        match, lines = ENTRY.match(entry), entry.count("\n")
        if not match or match[1] not in self.wanted:
            return (f"{match[1]}:" if match else "") + "\n" * lines
        key, value = match.groups()
        if self.parse(spaced := f"{key}: {value}") is not None:
            return spaced
        first = value.partition("\n")[0].strip()
        if key != "description" and (not first or first.startswith("#")):
            return f"{key}: {NESTED.sub(_quote_nested, value)}"
        text = " ".join(value.split()).removeprefix("| ").removeprefix("> ")
        return f"{key}: {_quoted(text) if key == 'description' else _quote_inline(text)}" + "\n" * lines


def _dedent(text: str) -> str:
    text = re.sub(r"(?m)^[ \t\xa0]+", lambda indent: " " * len(indent[0].expandtabs(2)), text)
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
