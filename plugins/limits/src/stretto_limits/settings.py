"""The limits, and their defaults."""

from collections.abc import Callable

from attrs import frozen
from attrs.validators import ge, gt, optional

from stretto import setting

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
