"""`all(...)` and `any(...)`, over the statuses of a group's members."""

import re

from stretto import Condition, Scope, StepResult

STATUS = r"""(?:"(?:[^"\\]|\\.)+"|'[^']+'|[\w-]+)"""
LIST = rf"\(\s*({STATUS}(?:\s*,\s*{STATUS})*)\s*\)"


def listed(match: re.Match[str]) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", one[1:-1]) if one[0] in "\"'" else one for one in re.findall(STATUS, match[1])]


def _reported(result: StepResult) -> list[str]:
    return [(member.status or "").casefold() for member in result.children]


def _all(scope: Scope, match: re.Match[str], result: StepResult) -> bool:
    """One status is for every member; several are for the members in turn."""
    wanted, reported = [status.casefold() for status in listed(match)], _reported(result)
    return bool(reported) and reported == (wanted * len(reported) if len(wanted) == 1 else wanted)


def _any(scope: Scope, match: re.Match[str], result: StepResult) -> bool:
    return any(status.casefold() in _reported(result) for status in listed(match))


ALL = Condition('all("STATUS")', "all" + LIST, _all, listed)
AGGREGATES = [ALL, Condition('any("STATUS")', "any" + LIST, _any, listed)]
