"""How figures and other people's text are put into pages. Each public function is a filter in the templates."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from stretto import duration, money

TONES = {
    "good": ("completed", "done", "approved", "complete"),
    "wary": ("paused", "interrupted", "rejected", "blocked", "unfinished", "waiting", "skipped"),
    "bad": ("failed", "aborted", "killed", "abort"),
}


class FileDiff(NamedTuple):
    name: str
    lines: list[str]
    added: int
    removed: int


def tone(status: str) -> str:
    return next((tone for tone, statuses in TONES.items() if status.lower() in statuses), "plain")


def number(value: int) -> str:
    return f"{value:,}"


def moment(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(timestamp))


def gist(text: str) -> str:
    return text.strip().partition("\n")[0][:200]


def arguments(value: Any) -> str:
    """Text arguments as they are: escaped as JSON, a file's content is unreadable."""
    if not isinstance(value, Mapping):
        return str(value)
    return "\n".join(f"{key}: {one if isinstance(one, str) else json.dumps(one)}" for key, one in value.items())


def files(diff: str) -> Iterator[FileDiff]:
    for part in filter(str.strip, re.split(r"^(?=diff --git )", diff, flags=re.MULTILINE)):
        head, *hunks = re.split(r"^(?=@@ )", part, maxsplit=1, flags=re.MULTILINE)
        names = re.findall(r'^(?:--- "?a/|\+\+\+ "?b/|rename to |diff --git .* "?b/)(.+?)"?\t?$', head, re.MULTILINE)
        lines = (hunks[0] if hunks else head).removesuffix("\n").split("\n")
        added, removed = (sum(line.startswith(sign) for line in lines) if hunks else 0 for sign in "+-")
        yield FileDiff(names[-1] if names else gist(head), lines, added, removed)


def code(text: str) -> str:
    """Markdown that shows the text as it is, on one line."""
    ticks = _ticks(text, 1)
    return f"{ticks} {' '.join(text.split())} {ticks}" if "`" in text else f"`{' '.join(text.split())}`"


def fenced(text: str) -> str:
    """Markdown that shows the text as it is."""
    ticks = _ticks(text, 3)
    return f"{ticks}text\n{text.strip()}\n{ticks}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


FILTERS = {one.__name__: one for one in (tone, money, number, duration, moment, gist, arguments, files, code, fenced)}
