"""Errors that speak to the user. Anything else that escapes is a bug."""

from collections.abc import Iterable, Mapping
from typing import ClassVar, Literal

Outcome = Literal["completed", "aborted", "failed", "paused", "interrupted"]
FINAL = ("completed", "aborted")
"""The outcomes that cannot be resumed."""


class StrettoError(Exception):
    """Says what went wrong, where, and what to do."""


class UsageError(StrettoError):
    """Bad usage, settings or definitions."""


class TooLarge(UsageError):
    """Input past one of the stated limits."""


class ToolError(StrettoError):
    """Becomes an error result for the model; the run goes on."""


class ProviderError(StrettoError):
    """A request failed in a way that trying again will not cure."""


class Unavailable(ProviderError):
    """A request failed, but may succeed later."""

    def __init__(self, message: str, retry_after: float | None = None, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.rate_limited = rate_limited


class AccountError(ProviderError):
    """A bad key, an empty account or a lasting outage, which every other request would meet too."""

    model = ""
    """`provider:model`, filled in by the core."""


class Overflow(ProviderError):
    """The conversation does not fit the model's context."""


class Stop(StrettoError):
    """Ends the run from anywhere, leaving it resumable. The message is the run's reason."""

    outcome: ClassVar[Outcome]


class Failed(Stop):
    outcome = "failed"


class Paused(Stop):
    """`higher_limits` are the settings, with their values, that would let the run go on."""

    outcome = "paused"

    def __init__(self, reason: str, higher_limits: Mapping[str, int] | None = None) -> None:
        super().__init__(reason)
        self.higher_limits = dict(higher_limits or {})


class Interrupted(Stop):
    outcome = "interrupted"


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest that does."""
    import difflib

    names = {candidate.lower(): candidate for candidate in sorted(known)}
    message = f"unknown {kind} '{name}'."
    if nearest := difflib.get_close_matches(name.lower(), names, n=1):
        return f"{message} Did you mean '{names[nearest[0]]}'?"
    return f"{message} Choose from: {', '.join(list(names.values())[:40])}." if names else message


def describe(error: BaseException) -> str:
    """One line for any error. An unexpected one is given with the place that raised it."""
    if isinstance(error, StrettoError | OSError):
        return str(error)
    import traceback

    places = [f" ({frame.filename}:{frame.lineno})" for frame in traceback.extract_tb(error.__traceback__)]
    return f"{type(error).__name__}: {error}{''.join(places[-1:])}"
