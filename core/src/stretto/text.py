"""Templates, and text on its way to a model or a terminal."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import click

RESULT_LIMIT = 30_000
PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w.:/-]*)\}")
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def fill(template: str, lookup: Callable[[str], str | None]) -> str:
    """Replaces each `{name}` in one pass, so that braces in the values, and unknown names, stay as typed."""
    return PLACEHOLDER.sub(lambda match: match[0] if (value := lookup(match[1])) is None else value, template)


def prompt(beside: str, name: str, /, **values: object) -> str:
    """The file `prompts/NAME.md` next to the module file `beside`, filled in."""
    return fill(_template(beside, name), {key: str(value) for key, value in values.items()}.get)


@cache
def _template(beside: str, name: str) -> str:
    return (Path(beside).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(part for part in parts if part and not part.isspace())


def clip(text: str, limit: int = RESULT_LIMIT, omitted: int = 0) -> str:
    """Drops the middle of a long text and says so. `omitted` counts what is already gone from there."""
    if len(text) <= limit:
        return text
    advice = "To see them, ask for less at a time, or send the output to a file and search it"
    head, tail = text[: limit // 2], text[-(limit // 2) :]
    return f"{head}\n[{len(text) - limit + omitted:,} characters left out here. {advice}.]\n{tail}"


def encodable(text: str) -> str:
    """Without lone surrogates, which undecodable file names bring and no provider accepts."""
    return text.encode(errors="replace").decode()


def printable(text: str) -> str:
    """Without the characters that a terminal would obey instead of show."""
    return CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def money(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return f"${usd:,.2f}" if usd >= 0.1 or not usd else f"${usd:.4f}" if usd >= 0.0001 else "<$0.0001"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s" if rest else f"{seconds:.1f}s"


def some(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def say(text: str, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def warn(text: str) -> None:
    say(f"warning: {text}", err=True)
