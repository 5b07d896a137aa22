"""Spending, tokens and counts, as a person reads them."""

from stretto import Usage, money


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spent(usage: Usage) -> str:
    return f"{count(usage.requests, 'request')} · {'cost ' if usage.cost_usd is None else ''}{money(usage.cost_usd)}"


def tokens(text: str) -> int:
    """An estimate, at four bytes a token: each provider counts in its own way."""
    return -(-len(text.encode(errors="replace")) // 4)
