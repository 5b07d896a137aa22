"""What a person reads when a run ends. It comes from the run's state, so it covers a resumed run whole."""

import shlex
from collections.abc import Iterator
from unicodedata import east_asian_width

from stretto import FINAL, Scope, State, events, money
from stretto_cli.amounts import abridged
from stretto_cli.screen import Block

COLOURS = {
    **dict.fromkeys(("completed", "done", "approved"), "green"),
    **dict.fromkeys(("paused", "interrupted", "rejected", "blocked"), "yellow"),
    **dict.fromkeys(("failed", "aborted"), "red"),
}
LISTED_FILES = 20


def summary(state: State, end: events.RunFinished, notes: list[Block], commands: str, width: int) -> Iterator[Block]:
    yield Block(f"\nRun {end.outcome}", f"bold {COLOURS[end.outcome]}")
    if end.reason and end.outcome != "interrupted":
        yield Block(end.reason, margin="  ")
    sections = {
        "Result": [Block(end.details.get("shown") or "")],
        "Steps": [Block(" → ".join(f"{one.step} ({one.status})" if one.status else one.step for one in end.steps))],
        "Cost": _costs(state, width - 2) if state.usage.requests else [],
        "Checks": [_check(one["command"], one["passed"]) for one in end.details.get("checks") or ()],
        "Changed": [Block(name) for name in abridged(end.details.get("changed_files") or [], "file", LISTED_FILES)],
        "Branch": [Block(end.details.get("branch") or "", verbatim=True)],
        "Note": notes,
        "Next": [Block(commands, "cyan", verbatim=True)],
    }
    for heading, blocks in sections.items():
        if any(block.text for block in blocks):
            yield Block(heading, "bold")
            yield from (block._replace(margin="  ") for block in blocks)


def _check(command: str, passed: bool) -> Block:
    return Block(f"passed: {command}", "green") if passed else Block(f"FAILED: {command}", "bold red")


def _costs(state: State, width: int) -> list[Block]:
    rows: list[tuple[str, ...]] = [("step", "model", "requests", "tokens in", "cached", "out", "cost")]
    for (step, model), usage in [*state.spending.items(), (("total", ""), state.usage)]:
        numbers = usage.requests, usage.input_tokens, usage.cached_tokens, usage.output_tokens
        rows.append((step, model, *(f"{number:,}" for number in numbers), money(usage.cost_usd)))
    widths = [max(map(_cells, column)) for column in zip(*rows, strict=True)]
    padded = [[*map(_pad, row[:2], widths), *map(str.rjust, row[2:], widths[2:])] for row in rows]
    # A narrow terminal loses the token counts, and then the requests.
    for kept in (6, 3, 2):
        head, *body, total = ("  ".join([*row[:kept], row[-1]]) for row in padded)
        if len(head) <= width:
            break
    return [Block(head, "dim"), *map(Block, body), Block(total, "bold")]


def _cells(text: str) -> int:
    """A Chinese or Japanese character takes two of a terminal's columns."""
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def _pad(text: str, width: int) -> str:
    return text + " " * (width - _cells(text))


def next_commands(scope: Scope, end: events.RunFinished) -> str:
    wanted = {} if end.outcome in FINAL else {"resume": scope.state.resume_options}
    if end.details.get("branch") and end.details.get("changed_files"):
        wanted |= {"diff": [], "apply": []} if end.outcome == "completed" else {"diff": []}
    known = scope.plugins.by_name("stretto_commands")
    return "\n".join(shlex.join(["stretto", name, end.run, *rest]) for name, rest in wanted.items() if name in known)
