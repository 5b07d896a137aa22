"""Compares what a run has spent with its limits. The figures are the state's, so they survive a restart."""

import math
from collections.abc import Iterable, Iterator

from stretto import Scope, Usage, UsageError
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


def exhausted(scope: Scope) -> str | None:
    """Every limit that has been reached, with one command that raises them all."""
    if not (reached := list(_reached(scope))):
        return None
    facts, options = zip(*reached, strict=True)
    return f"{' '.join(facts)} To go on: stretto resume {scope.run.id} {' '.join(options)}"


def _reached(scope: Scope) -> Iterator[tuple[str, str]]:
    state, limits = scope.state, scope.settings.read(LimitSettings)
    # One unknown price makes the total unknown, and must not hide what the other models cost.
    parts = state.spending.copy().values() if state.usage.cost_usd is None else [state.usage]
    cost = sum(part.cost_usd or 0 for part in parts)
    max_cost = DEFAULT_COST if limits.max_cost is None else limits.max_cost
    if round(cost, 9) >= max_cost:
        fact = f"The run has cost ${cost:,.4f}, and its budget is ${max_cost:g}."
        yield fact, f"--max-cost {math.ceil(2 * cost) or 1}"

    total = _tokens([state.usage])
    tokens, max_tokens = total, limits.max_tokens
    if max_tokens is None:
        tokens, max_tokens = _tokens(part for part in parts if part.cost_usd is None), DEFAULT_TOKENS
    if tokens >= max_tokens:
        fact = f"The run has used {tokens:,} tokens, and its budget is {max_tokens:,}."
        yield fact, f"--max-tokens {2 * total or DEFAULT_TOKENS}"

    execution = state.executions.get(scope.path)
    if execution and (requests := execution.usage.requests) >= limits.max_step_requests:
        fact = f"Step '{execution.step}' has made {requests:,} requests, and its limit is {limits.max_step_requests:,}."
        yield fact, f"--max-step-requests {2 * requests}"


def _tokens(parts: Iterable[Usage]) -> int:
    return sum(part.input_tokens + part.output_tokens for part in parts)
