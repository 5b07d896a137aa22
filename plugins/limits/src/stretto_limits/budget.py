"""The limits on what a run may spend. The figures are the state's, so they survive a restart."""

import math
from collections.abc import Callable, Iterator

from attrs import frozen
from attrs.validators import ge, gt, optional

from stretto import Paused, Scope, UsageError, setting

DEFAULT_COST = 10.0
DEFAULT_TOKENS = 5_000_000
"""Stands in for the default cost where a price is unknown."""


def _lower(default: float) -> Callable[[float | None, float], float]:
    return lambda current, wanted: min(default if current is None else current, wanted)


@frozen
class LimitSettings:
    # None tells a limit that nobody chose from one that must be kept to the dollar.
    max_cost: float | None = setting(
        None,
        "Pause when the run has cost this much.  [default: 10]",
        option="--max-cost USD",
        project=_lower(DEFAULT_COST),
        validator=optional(ge(0)),
    )
    max_tokens: int | None = setting(
        None,
        "Pause when the run has used this many tokens, in and out.",
        option="--max-tokens N",
        project=_lower(DEFAULT_TOKENS),
        validator=optional(ge(0)),
    )
    max_step_requests: int = setting(
        200,
        "Pause when one step has made this many requests.  [default: 200]",
        option="--max-step-requests N",
        project=min,
        validator=gt(0),
    )


def check_prices(scope: Scope) -> None:
    """An unknown price is not zero: a cost limit that was asked for is refused, and the default one is replaced."""
    limits, unpriced = scope.settings.read(LimitSettings), ", ".join(scope.unpriced)
    if unpriced and limits.max_cost is not None:
        raise UsageError(
            f"The price of {unpriced} is unknown, so --max-cost (the setting max_cost) cannot be kept to. "
            "Use --max-tokens instead, or give the model's price in your settings."
        )
    if unpriced and limits.max_tokens is None:
        scope.notice(
            f"The price of {unpriced} is unknown, so the run pauses after {DEFAULT_TOKENS:,} of its tokens "
            f"instead of at ${DEFAULT_COST:g}. --max-tokens changes that."
        )


def check_spending(scope: Scope) -> None:
    """Names every limit that has been reached, so that one command can raise them all."""
    if reached := list(_reached(scope)):
        raise Paused(" ".join(fact for fact, _, _ in reached), {name: higher for _, name, higher in reached})


def _reached(scope: Scope) -> Iterator[tuple[str, str, int]]:
    state, limits = scope.state, scope.settings.read(LimitSettings)
    # One unknown price makes the total unknown, and must not hide what the other models cost.
    parts = state.spending.copy().values() if state.usage.cost_usd is None else [state.usage]
    cost = sum(part.cost_usd or 0 for part in parts)
    max_cost = DEFAULT_COST if limits.max_cost is None else limits.max_cost
    if round(cost, 9) >= max_cost:
        fact = f"The run has cost ${cost:,.4f}, and its budget (--max-cost) is ${max_cost:g}."
        yield fact, "max_cost", math.ceil(2 * cost) or 1

    tokens, max_tokens = state.usage.tokens, limits.max_tokens
    if max_tokens is None:
        tokens, max_tokens = sum(part.tokens for part in parts if part.cost_usd is None), DEFAULT_TOKENS
    if tokens >= max_tokens:
        fact = f"The run has used {tokens:,} tokens, and its budget (--max-tokens) is {max_tokens:,}."
        yield fact, "max_tokens", 2 * state.usage.tokens or DEFAULT_TOKENS

    execution, most = state.executions.get(scope.path), limits.max_step_requests
    if execution and (made := execution.usage.requests) >= most:
        fact = f"Step '{execution.step}' has made {made:,} requests, and its limit (--max-step-requests) is {most:,}."
        yield fact, "max_step_requests", 2 * made
