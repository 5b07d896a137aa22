"""Compares what a run has spent with its limits. The figures are the state's, so they survive a restart."""

import math
from collections.abc import Iterator

from stretto import Paused, Scope, UsageError
from stretto_limits.settings import DEFAULT_COST, DEFAULT_TOKENS, LimitSettings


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
