"""Tells an agent which statuses its step can report, and how."""

import re

from stretto import Scope
from stretto_markers.keys import AgentKeys, StepKeys
from stretto_markers.reading import same

MEANINGS = {
    "done": "the work is finished",
    "approved": "you approve",
    "rejected": "you reject it; give your findings above the marker",
    "blocked": "you cannot go on without a person; put your question above the marker",
}
SPELLINGS = {"approved": "APPROVE", "rejected": "REJECT"}
LITERAL = re.compile(r"\^?((?:\\[^\w]|[^\\.^$*+?{}\[\]|()])+)\$?")


def named_statuses(scope: Scope) -> list[str]:
    conditions = [scope.plugins.condition(transition.condition) for transition in scope.step.transitions]
    named = [status for condition, match in conditions for status in condition.statuses(match)]
    return list(dict.fromkeys([*named, *scope.step.read(StepKeys).statuses]))


def patterns(scope: Scope) -> dict[str, str]:
    return scope.step.agent.read(AgentKeys).status_patterns if scope.step.agent else {}


def choices(scope: Scope) -> str:
    """A line for each status. Being blocked is always one, so that an agent never has to pretend."""
    named, own = named_statuses(scope), patterns(scope)
    statuses = named if any(same(status, "blocked") for status in named) else [*named, "blocked"]
    return "\n".join(f"- {_marker(scope, status, own)}: {MEANINGS.get(status.lower(), status)}" for status in statuses)


def _marker(scope: Scope, status: str, own: dict[str, str]) -> str:
    if pattern := own.get(status) or next((own[name] for name in own if same(name, status)), None):
        literal = LITERAL.fullmatch(pattern)
        return re.sub(r"\\(.)", r"\1", literal[1]) if literal else "the line that your instructions give for this"
    role = re.sub(r"\W+", "_", scope.step.agent.name if scope.step.agent else "").strip("_")[:60] or "agent"
    return f"[{role}:{SPELLINGS.get(status.lower(), status)}]".upper()
