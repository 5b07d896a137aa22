"""What a translated step needs at run time, beyond the keys of the core and of other plugins."""

from typing import Any

from attrs import field, frozen

from stretto import Step, structure
from stretto_takt.plugin import KEY


@frozen
class Monitor:
    cycle: tuple[str, ...]
    threshold: int
    ignored: tuple[str, ...] = ()


@frozen
class Extras:
    reports: tuple[str, ...] = ()
    schema: dict[str, Any] | None = None
    questions: tuple[str, ...] = ()
    """The labels that put the reply to a person."""
    attended_tags: str = ""
    """The lines that offer the labels which only a run with a person at the terminal has."""
    returns: dict[str, str] = field(factory=dict)
    """By condition, the label that the workflow gives its caller."""
    context: tuple[str, ...] = ()
    """The names under which a system step offers the task."""
    delay: float = 0
    error_label: str | None = None
    monitor: Monitor | None = None
    """Set on a loop monitor's judge."""


def extras(step: Step) -> Extras:
    return structure(step.keys.get(KEY, {}), Extras)
