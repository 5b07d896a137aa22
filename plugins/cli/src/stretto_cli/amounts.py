"""Money, time, tokens and counts, as a person reads them."""

from stretto import Usage


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def money(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return f"${usd:,.2f}" if usd >= 0.1 or not usd else f"${usd:.4f}" if usd >= 0.0001 else "<$0.0001"


def spent(usage: Usage) -> str:
    return f"{count(usage.requests, 'request')} · {'cost ' if usage.cost_usd is None else ''}{money(usage.cost_usd)}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s" if rest else f"{seconds:.1f}s"


def tokens(text: str) -> int:
    """An estimate, at four bytes a token: each provider counts in its own way."""
    return -(-len(text.encode(errors="replace")) // 4)
