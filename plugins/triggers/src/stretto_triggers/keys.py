"""The frontmatter keys that triggers watch."""

import re
from typing import Any

from attrs import field, frozen

from stretto_triggers.ranges import is_range


def _compiles(_: object, __: object, pattern: str | None) -> None:
    try:
        re.compile(pattern or "")
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"contains: not a regular expression: {error}.") from None


def _named(_: object, __: object, inputs: tuple[str | dict[str, Any], ...]) -> None:
    if not all(isinstance(one, str) or isinstance(one.get("name"), str) for one in inputs):
        raise ValueError("inputs: each needs a name, as in `- name: TARGET`.")


def _ranges(_: object, __: object, requires: dict[str, str]) -> None:
    for text in requires.values():
        if not is_range(text):
            raise ValueError(f"requires: '{text}' is not a range of versions, such as '>=5', '>=4.2,<5' or '^18'.")


@frozen
class TriggerKeys:
    triggers: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    globs: tuple[str, ...] = ()
    contains: str | None = field(default=None, validator=_compiles)
    inputs: tuple[str | dict[str, Any], ...] = field(default=(), validator=_named)
    requires: dict[str, str] = field(factory=dict, validator=_ranges)
