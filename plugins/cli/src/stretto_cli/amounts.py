"""Spending, counts and long lists, as a person reads them."""

from stretto import Usage, money


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spent(usage: Usage) -> str:
    return f"{count(usage.requests, 'request')} · {'cost ' if usage.cost_usd is None else ''}{money(usage.cost_usd)}"


def abridged(items: list[str], noun: str, first: int, last: int = 0) -> list[str]:
    hidden = len(items) - first - last
    return items if hidden < 2 else [*items[:first], f"… {count(hidden, f'more {noun}')}", *items[first + hidden :]]
