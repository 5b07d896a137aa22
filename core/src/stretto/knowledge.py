"""Decides which microagents a conversation gets, and when."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from stretto.contributions import Activation, Cue

if TYPE_CHECKING:
    from stretto.scope import Scope


class Knowledge:
    def __init__(self, scope: "Scope") -> None:
        microagents = scope.state.start.microagents
        firing = [(set(trigger.keys), trigger.fire) for trigger in scope.plugins.triggers.values() if trigger.fire]
        self._watched = [(fire, [one for one in microagents if keys & one.keys.keys()]) for keys, fire in firing]
        waits = {key for keys, _ in firing for key in keys}
        always = (Activation.of(one, "always") for one in microagents if one.always and not waits & one.keys.keys())
        self.always = _new(always, ())

    def fire(self, scope: "Scope", cue: Cue, active: Iterable[Activation]) -> tuple[Activation, ...]:
        """What the cue activates that is not active yet."""
        if not cue.text and not cue.paths:
            return ()
        return _new((one for fire, watched in self._watched if watched for one in fire(scope, cue, watched)), active)


def _new(candidates: Iterable[Activation], active: Iterable[Activation]) -> tuple[Activation, ...]:
    """Each microagent is sent once, and so is one text that two files hold."""
    seen = {mark for one in active for mark in ((one.name, one.source), one.text)}
    found = []
    for one in candidates:
        if (one.name, one.source) not in seen and not (one.text and one.text in seen):
            seen |= {(one.name, one.source), one.text}
            found.append(one)
    return tuple(found)
