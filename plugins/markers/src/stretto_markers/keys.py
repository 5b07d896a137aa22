"""The keys that markers add to agents and steps."""

import re
from typing import Literal

from attrs import frozen

from stretto import setting

Fallback = Literal["complete", "continue", "stay"]


def _compiles(_: object, __: object, patterns: dict[str, str]) -> None:
    for status, pattern in patterns.items():
        try:
            matches_nothing = re.fullmatch(pattern, "")
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"the pattern for '{status}' is not a regular expression: {error}.") from None
        if matches_nothing:
            raise ValueError(f"the pattern for '{status}' matches an empty reply, which would make silence a status.")
        if re.fullmatch(r"\[[\w-]+:[\w-]+\]", pattern):
            raise ValueError(
                f"the pattern for '{status}' matches any one of its letters. Escape the brackets: \\[...\\]"
            )


@frozen
class AgentKeys:
    status_patterns: dict[str, str] = setting({}, "Expressions that replace markers, by status.", validator=_compiles)


@frozen
class StepKeys:
    on_no_status: Fallback | None = setting(None, "Where to go if the agent reports no status even when asked.")
    status_rules_prompt: str = setting("", "Text to append to the instruction.")
    statuses: tuple[str, ...] = setting((), "For a step without transitions, the statuses of which it must report one.")
