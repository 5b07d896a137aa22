"""Reads definition and settings files within the limits on input, keeping line numbers for errors."""

import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stretto.errors import TooLarge, UsageError

MAX_BYTES = 1 << 20
MAX_DEPTH = 100
MAX_NODES = 100_000
WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(\.[0-9]{1,9})?")


class Table(dict[str, Any]):
    """A mapping that remembers where it and its keys were written."""

    def __init__(self, source: str, line: int) -> None:
        self.source, self.line = source, line
        self.lines: dict[str, int] = {}


def locate(data: object, key: str = "", default: str = "") -> str:
    """`file:line` of a mapping from `parse_yaml`, or of one of its keys."""
    return f"{data.source}:{data.lines.get(key, data.line)}" if isinstance(data, Table) else default


def read_text(path: Path) -> str:
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise UsageError(f"{path}: not a regular file.")
        if status.st_size > MAX_BYTES:
            raise TooLarge(f"{path}: larger than the limit of 1 MB.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from None
    if "\0" in text:
        raise UsageError(f"{path}: not UTF-8 text. Save it as UTF-8.")
    return text


def parse_yaml(text: str, source: str, first_line: int = 1) -> Any:
    """Plain data, with `Table` for mappings. Tags are ignored, so a document cannot build objects."""
    from ruamel.yaml import YAML
    from ruamel.yaml.cyaml import CParser  # type: ignore[attr-defined]
    from ruamel.yaml.error import YAMLError

    try:
        try:
            # The C parser by itself: `YAML()` searches the disk for plug-ins, which takes longer than a small document.
            return _Builder(iter(CParser(text).get_event, None), source, first_line).document()
        except YAMLError as error:
            # It is older than YAML 1.2, and refuses `[mcp:time]` and `{ask: Ship it?}`. The slow parser does not.
            if not re.search("plain scalar|block scalar|flow", getattr(error, "context", None) or ""):
                raise
            return _Builder(YAML(typ="safe", pure=True).parse(text), source, first_line).document()
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{source}:{mark.line + first_line}" if mark else source
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        advice = "Indent with spaces, and quote values that hold ': ' or start with a symbol"
        if re.search(r"(?m)^[ -]*(?:[\w-]+:)?\xa0", text):
            advice = "It has no-break spaces (U+00A0), as text from a web page does: replace them with plain ones"
        elif text.lstrip().startswith("```"):
            advice = "Remove the ``` lines around it"
        raise UsageError(f"{place}: not valid YAML: {problem}. {advice}.") from None


def _scalar(text: str) -> object:
    if len(text) < 6 and text.lower() in WORDS:
        return WORDS[text.lower()]
    # Only a number that can be written back as typed: a version such as 1.10 stays text.
    if match := NUMBER.fullmatch(text):
        number = float(text) if match[1] else int(text)
        return number if str(number) == text else text
    return text


class _Builder:
    """Works from the parser's events, so that a limit refuses a document before it is built."""

    def __init__(self, events: Iterator[Any], source: str, first_line: int) -> None:
        self.events, self.source, self.first_line = events, source, first_line
        self.anchors: dict[str, tuple[object, int, int]] = {}
        self.nodes = self.deepest = 0

    def document(self) -> object:
        found = None
        for event in self.events:
            if type(event).__name__ == "DocumentStartEvent" and (value := self.node(next(self.events), 1)) is not None:
                if found is not None:
                    raise self.error(event, "a second YAML document starts here. Keep one in each file")
                found = value
        return found

    def node(self, event: Any, depth: int) -> Any:
        kind, before, outer = type(event).__name__, self.nodes, self.deepest
        if kind == "AliasEvent":
            if event.anchor not in self.anchors:
                raise self.error(event, f"no anchor is named '{event.anchor}'. Quote a value that starts with *")
            value, size, height = self.anchors[event.anchor]
            self.count(event, size, depth + height)
            return value
        self.deepest = 0
        # A long text counts as many nodes, or aliases could multiply it into gigabytes.
        self.count(event, 1 + len(getattr(event, "value", "")) // 100, depth)
        if kind == "ScalarEvent":
            value = _scalar(event.value) if event.implicit[0] else event.value
        elif kind == "SequenceStartEvent":
            value = [self.node(item, depth + 1) for item in self.until("SequenceEndEvent")]
        else:
            value = self.table(event, depth)
        if event.anchor:
            self.anchors[event.anchor] = value, self.nodes - before, self.deepest - depth
        self.deepest = max(outer, self.deepest)
        return value

    def table(self, start: Any, depth: int) -> Table:
        table = Table(self.source, self.line(start))
        for event in self.until("MappingEndEvent"):
            if type(event).__name__ != "ScalarEvent":
                raise self.error(event, "a key must be text. Quote a value that starts with {")
            key, value = event.value, self.node(next(self.events), depth + 1)
            if key in table.lines:
                raise self.error(event, f"the key '{key}' is already set on line {table.lines[key]}")
            if key != "<<":
                table[key], table.lines[key] = value, self.line(event)
                continue
            for merged in value if isinstance(value, list) else [value]:
                if not isinstance(merged, dict):
                    raise self.error(event, "<< merges only mappings")
                table.update(merged | table)
        return table

    def until(self, end: str) -> Iterator[Any]:
        while type(event := next(self.events)).__name__ != end:
            yield event

    def count(self, event: Any, nodes: int, depth: int) -> None:
        self.nodes += nodes
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise self.error(event, f"nested deeper than the limit of {MAX_DEPTH}", TooLarge)
        if self.nodes > MAX_NODES:
            raise self.error(event, f"expands to more than the limit of {MAX_NODES:,} nodes", TooLarge)

    def line(self, event: Any) -> int:
        return int(event.start_mark.line) + self.first_line

    def error(self, event: Any, problem: str, kind: type[UsageError] = UsageError) -> UsageError:
        return kind(f"{self.source}:{self.line(event)}: {problem}.")
