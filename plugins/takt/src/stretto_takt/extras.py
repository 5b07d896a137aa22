"""What a translated step needs at run time, beyond the keys of the core and of other plugins."""

from typing import Any

from attrs import field, frozen

from stretto import Step, structure
from stretto_takt.dialect import Monitor, Rule
from stretto_takt.plugin import KEY

NOT_NEEDED = "Not needed for this work"
"""The label with which a member of a pool stands aside."""


@frozen
class Extras:
    reports: tuple[str, ...] = ()
    schema: dict[str, Any] | None = None
    guidance: dict[str, str] = field(factory=dict)
    """By topic, the facets that the agent may ask for."""
    attended_tags: str = ""
    """The lines that offer the labels which only a run with a person at the terminal has."""
    rules: tuple[Rule, ...] = ()
    """With the core's conditions, for what a transition cannot say: a question, or a label for the caller."""
    context: dict[str, str] = field(factory=dict)
    """By name, the type of each input of a system step."""
    delay: float = 0
    monitor: Monitor | None = None
    """Set on a loop monitor's judge."""


def extras(step: Step) -> Extras:
    return structure(step.keys.get(KEY, {}), Extras)
