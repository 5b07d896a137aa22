"""The keys that markers add to agents and steps."""

import re
from typing import Literal

from attrs import field, frozen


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
    status_patterns: dict[str, str] = field(
        factory=dict, validator=_compiles, metadata={"help": "Regular expressions that replace markers, by status."}
    )


@frozen
class StepKeys:
    on_no_status: Literal["complete", "continue", "stay"] | None = field(
        default=None, metadata={"help": "Where to go if the agent reports no status even when asked."}
    )
    status_rules_prompt: str = field(default="", metadata={"help": "Text to append to the instruction."})
    statuses: tuple[str, ...] = field(
        default=(), metadata={"help": "For a step without transitions, the statuses of which it must report one."}
    )
