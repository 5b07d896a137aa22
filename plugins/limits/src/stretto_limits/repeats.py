"""Notices an agent that repeats a failing call: it is told so, and then stopped."""

import json
import re
from collections import Counter

from stretto import Reply, Scope, ToolCall, ToolResult, prompt

FAILURES = 3
# This searches JSON, where a line break is the two characters \n.
WAITS = re.compile(r"(?:\b|\\n)(?:sleep|wait)\b", re.IGNORECASE)
DURATION = re.compile(r"\d+\.\d+|\d+ ?ms\b")


class Repeats:
    """A step's failed calls, since it last did or was told something that could change their results.

    It counts from where it finds the conversation, so a person who resumes the run gives the agent a fresh start.
    """

    def __init__(self, scope: Scope) -> None:
        self.scope, self.read, self.calls = scope, len(scope.conversation.messages), dict[str, ToolCall]()
        self.errors: dict[str, int] = {}
        """How each call failed last, as a hash. These outlast progress, so that a familiar failure is not news."""
        self.failures: Counter[str] = Counter()
        self.warned: dict[str, int] = {}
        """The reply whose call was first refused. Only a later one can have read the warning."""
        self.stuck: str | None = None

    def refuse_call(self, call: ToolCall) -> str | None:
        self._catch_up()
        if self.failures[key := _key(call)] < FAILURES:
            return None
        if self.warned.setdefault(key, self.scope.conversation.replies) < self.scope.conversation.replies:
            self.stuck = key
        return prompt(__file__, "repeated", count=self.failures[key])

    def refuse_request(self) -> str | None:
        self._catch_up()
        return self.stuck and (
            f"Step '{self.scope.step.name}' keeps repeating a call that fails, even when told so: {self.stuck[:300]}\n"
            f"Remove the cause in {self.scope.workspace}, or choose another model with -m. "
            f"To go on: stretto resume {self.scope.run.id}"
        )

    def _catch_up(self) -> None:
        messages = self.scope.conversation.messages
        for message in messages[self.read :]:
            if isinstance(message, Reply):
                self.calls = {call.id: call for call in message.calls}
            elif not isinstance(message, ToolResult):
                self.failures, self.warned, self.stuck = Counter(), {}, None
            elif (call := self.calls.get(message.call_id)) and _key(call) not in self.warned:
                self._note(call, message)
        self.read = len(messages)

    def _note(self, call: ToolCall, result: ToolResult) -> None:
        key, access = _key(call), tool.access if (tool := self.scope.plugins.tools.get(call.name)) else "edit"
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


def _key(call: ToolCall) -> str:
    return f"{call.name} {json.dumps(call.arguments, sort_keys=True, ensure_ascii=False)}"
