"""Notices an agent that repeats a failing call: it is told so, and then stopped.

The counts are not stored, so a person who resumes the run gives the agent a fresh start.
"""

import json
import re
from collections import Counter, defaultdict

from stretto import Scope, ToolCall, ToolResult, events, prompt

FAILURES = 3
# This searches JSON, where a line break is the two characters \n.
WAITS = re.compile(r"(?:\b|\\n)(?:sleep|wait)\b", re.IGNORECASE)
DURATION = re.compile(r"\d+\.\d+|\d+ ?ms\b")


class Streak:
    """One step's failed calls, since it last did something that could change their results."""

    def __init__(self) -> None:
        self.started: dict[str, ToolCall] = {}
        self.errors: dict[str, int] = {}
        """How each call failed last, as a hash. These outlast progress, so that a familiar failure is not news."""
        self.failures: Counter[str] = Counter()
        self.warned: dict[str, int] = {}
        """The reply whose call was first refused. Only a later one can have read the warning."""
        self.stuck: str | None = None

    def refusal(self, call: ToolCall, reply: int) -> str | None:
        if self.failures[key := _key(call)] < FAILURES:
            return None
        if self.warned.setdefault(key, reply) < reply:
            self.stuck = key
        return prompt(__file__, "repeated", count=self.failures[key])

    def note(self, call: ToolCall, result: ToolResult, access: str) -> None:
        if (key := _key(call)) in self.warned:
            return
        error = hash(DURATION.sub("", result.text)) if result.is_error else None
        familiar = error is not None and self.errors.get(key) == error
        waited = access == "execute" and WAITS.search(key)
        if waited or (access != "read" and not familiar):
            self.failures, self.warned, self.stuck = Counter(), {}, None
        self.failures[key] = self.failures[key] + 1 if familiar else int(result.is_error)
        if error is not None:
            self.errors[key] = error
        # Arguments that cannot be read never come to be refused, and each such result is a warning already.
        if isinstance(call.arguments, str) and self.failures[key] > FAILURES:
            self.stuck = key


class Repeats:
    """A run's streaks, by the path of their step."""

    def __init__(self, scope: Scope) -> None:
        self.tools = scope.plugins.tools
        self.streaks: defaultdict[str, Streak] = defaultdict(Streak)

    def observe(self, event: events.Event) -> None:
        match event:
            case events.ToolStarted(call=call):
                self.streaks[event.path].started[call.id] = call
            case events.ToolFinished(result=result):
                streak = self.streaks[event.path]
                if started := streak.started.pop(result.call_id, None):
                    tool = self.tools.get(started.name)
                    streak.note(started, result, tool.access if tool else "edit")
            case events.Prompted(author="person") | events.StepFinished():
                self.streaks.pop(event.path, None)


def refusal(scope: Scope, call: ToolCall) -> str | None:
    return scope.root.resource(Repeats).streaks[scope.path].refusal(call, scope.conversation.replies)


def stuck(scope: Scope) -> str | None:
    if (call := scope.root.resource(Repeats).streaks[scope.path].stuck) is None:
        return None
    return (
        f"Step '{scope.step.name}' keeps repeating a call that fails, even when told so: {call[:300]}\n"
        f"Remove the cause in {scope.workspace}, or choose another model with -m. "
        f"To go on: stretto resume {scope.run.id}"
    )


def _key(call: ToolCall) -> str:
    return f"{call.name} {json.dumps(call.arguments, sort_keys=True, ensure_ascii=False)}"
