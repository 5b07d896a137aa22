"""What a person reads when a run ends. It comes from the run's state, so it covers a resumed run whole."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from unicodedata import east_asian_width

from stretto import Scope, State, Usage, events, money
from stretto_cli.screen import Block

OUTCOME_STYLES = {"completed": "green", "paused": "yellow", "interrupted": "yellow"}
STATUS_STYLES = {
    **dict.fromkeys(("done", "approved"), "green"),
    **dict.fromkeys(("rejected", "blocked"), "yellow"),
    **dict.fromkeys(("failed", "aborted"), "red"),
}
LISTED = 20


def title(path: str) -> str:
    """A step's path without its visit numbers."""
    return "/".join(part.partition("#")[0] for part in path.split("/"))


def status_style(status: str | None) -> str:
    return STATUS_STYLES.get(status or "", "")


def summary(state: State, end: events.RunFinished, notices: Iterable[events.Notice], width: int) -> Iterator[Block]:
    yield Block()
    yield Block(f"Run {end.outcome}", f"bold {OUTCOME_STYLES.get(end.outcome, 'red')}")
    if end.reason and end.outcome != "interrupted":
        yield Block(end.reason, margin="  ")
    if shown := end.details.get("shown"):
        yield from _section("Result", [Block(shown)])
    if end.steps:
        steps = [f"{one.step} ({one.status})" if one.status else one.step for one in end.steps]
        yield from _section("Steps", [Block(" → ".join(steps))])
    yield from _section("Cost", _costs(state, width - 2))
    if checks := end.details.get("checks"):
        yield from _section("Checks", [_check(one["command"], one["passed"]) for one in checks])
    if files := end.details.get("changed_files"):
        more = [f"… and {len(files) - LISTED:,} more"] if len(files) > LISTED else []
        yield from _section("Changed", [Block(name) for name in [*files[:LISTED], *more]])
    if branch := end.details.get("branch"):
        yield from _section("Branch", [Block(branch, verbatim=True)])
    yield from _section("Note", [_note(notice) for notice in notices])


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first two columns are aligned to the left, and the rest, which hold numbers, to the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(index: int, cell: str) -> str:
        padding = " " * (widths[index] - _width(cell))
        return cell + padding if index < 2 else padding + cell

    return ["  ".join(starmap(padded, enumerate(row))) for row in rows]


def _width(text: str) -> int:
    return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def _section(title: str, blocks: Sequence[Block]) -> Iterator[Block]:
    if blocks:
        yield Block(title, "bold")
        yield from (block._replace(margin="  ") for block in blocks)


def _note(notice: events.Notice) -> Block:
    return Block(f"! {notice.text}", "bold yellow") if notice.level == "warning" else Block(notice.text, "yellow")


def _check(command: str, passed: bool) -> Block:
    return Block(f"passed: {command}", "green") if passed else Block(f"FAILED: {command}", "bold red")


def _costs(state: State, width: int) -> list[Block]:
    if not state.usage.requests:
        return []
    totals: defaultdict[tuple[str, str], Usage] = defaultdict(Usage)
    for (path, model), usage in state.spending.items():
        totals[title(path), model] += usage
    rows: list[tuple[str, ...]] = [("step", "model", "requests", "tokens in", "cached", "out", "cost")]
    for (step, model), usage in [*totals.items(), (("total", ""), state.usage)]:
        numbers = usage.requests, usage.input_tokens, usage.cached_tokens, usage.output_tokens
        rows.append((step, model, *(f"{number:,}" for number in numbers), money(usage.cost_usd)))
    # A narrow terminal loses the token counts, and then the requests.
    for kept in (6, 3, 2):
        head, *body, total = _table([(*row[:kept], row[-1]) for row in rows])
        if len(head) <= width:
            break
    return [Block(head, "dim"), *map(Block, body), Block(total, "bold")]


def next_commands(scope: Scope, end: events.RunFinished) -> Iterator[Block]:
    wanted: dict[str, str] = {}
    if end.outcome not in ("completed", "aborted"):
        wanted["resume"] = " --answer TEXT" if scope.state.questions else ""
    if end.details.get("branch") and end.details.get("changed_files"):
        wanted |= {"diff": "", "apply": ""} if end.outcome == "completed" else {"diff": ""}
    installed = scope.plugins.by_name("stretto_commands")
    lines = [f"stretto {name} {shlex.quote(end.run)}{rest}" for name, rest in wanted.items() if name in installed]
    return _section("Next", [Block(line, "cyan", verbatim=True) for line in lines])
