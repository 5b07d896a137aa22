"""A run's state is what its events say. Live and resumed runs both get it from `State.apply`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from attrs import evolve

from stretto import events
from stretto.contributions import Activation
from stretto.definitions import StepResult
from stretto.messages import Message, Prompt, ToolCall, ToolSpec, Usage
from stretto.text import paragraphs, prompt


def step_id(path: str) -> str:
    """`reviews#2/speed` is one visit to `reviews/speed`."""
    return re.sub(r"#\d+", "", path)


def with_knowledge(text: str, activations: Iterable[Activation]) -> str:
    known = (prompt(__file__, "knowledge", name=one.name, text=one.text) for one in activations if one.text)
    return paragraphs(text, *known)


class Conversation:
    """Append-only, until compaction starts its messages again."""

    def __init__(self, start: events.ConversationStarted) -> None:
        self.system = with_knowledge(start.system, start.activations)
        self.started_by = start.path
        self.prompted_by: str | None = None
        self.tools: tuple[ToolSpec, ...] | None = None
        self.messages: list[Message] = []
        self.replies = 0
        self.active = {(one.name, one.source): one for one in start.activations}
        self.triggered: list[Activation] = []
        self.pinned: list[str] = []
        self.touched: set[str] = set()
        self.pending: dict[str, ToolCall] = {}
        self.in_flight: set[str] = set()
        self.follow_ups: Counter[str] = Counter()
        """By topic, since the step began or a person last stepped in."""

    def apply(self, event: events.ConversationEvent) -> None:
        self.active.update({(one.name, one.source): one for one in event.activations})
        self.triggered += event.activations
        match event:
            case events.ToolsOffered():
                self.tools = event.tools
            case events.Prompted():
                self.messages.append(Prompt(with_knowledge(event.text, event.activations)))
                self.follow_ups[event.author] += 1
                if event.author == "step":
                    self.prompted_by, self.pinned = event.path, []
                if event.author in ("step", "person"):
                    self.pinned.append(event.text)
                    self.follow_ups.clear()
            case events.ToolStarted():
                self.in_flight.add(event.call.id)
            case events.ToolFinished(result=result):
                self.messages.append(evolve(result, text=with_knowledge(result.text, event.activations)))
                self.touched.update(result.paths)
                self.in_flight.discard(result.call_id)
                del self.pending[result.call_id]
            case events.Compacted():
                self.messages = [Prompt(event.text)]


class Execution:
    """One time that a step ran."""

    def __init__(self, start: events.StepStarted, iteration: int) -> None:
        self.step, self.parent, self.step_iteration = start.step, start.parent, start.step_iteration
        self.iteration = iteration
        self.usage = Usage()
        self.result: StepResult | None = None
        self.target: str | None = None


class State:
    def __init__(self, start: events.RunStarted) -> None:
        self.start = start
        self.settings = start.settings
        self.workspace = Path(start.project)
        self.executions: dict[str, Execution] = {}
        self.iterations = 0
        self.conversations: dict[str, Conversation] = {}
        self.usage = Usage()
        self.spending: defaultdict[tuple[str, str], Usage] = defaultdict(Usage)
        """By `step_id` and model."""
        self.values: dict[tuple[str, str], Any] = {}
        self.questions: dict[tuple[str, str], str] = {}
        """Those still open, oldest first, by path and key."""
        self.answers: dict[tuple[str, str], str] = {}
        self.finished: events.RunFinished | None = None

    @classmethod
    def replay(cls, history: Iterable[events.Event]) -> "State":
        remaining = iter(history)
        start = next(remaining, None)
        if not isinstance(start, events.RunStarted):
            raise ValueError("a run's history begins with RunStarted")
        state = cls(start)
        for event in remaining:
            state.apply(event)
        return state

    def apply(self, event: events.Event) -> None:
        match event:
            case events.ConversationStarted():
                self.conversations[event.conversation] = Conversation(event)
            case events.ConversationEvent():
                self.conversations[event.conversation].apply(event)
            case events.Replied():
                self._replied(event)
            case events.Recorded():
                self.values[event.path, event.key] = event.value
            case events.StepStarted():
                self.iterations += event.counted
                self.executions[event.path] = Execution(event, self.iterations)
            case events.StepFinished():
                self.executions[event.path].result = event.result
                self._drop_questions(event.path)
            case events.Routed():
                self.executions[event.path].target = event.target
                self._drop_questions(event.path)
            case events.Asked():
                self.questions[event.path, event.key] = event.question
            case events.Answered():
                self.questions.pop((event.path, event.key), None)
                self.answers[event.path, event.key] = event.answer
            case events.WorkspaceOpened():
                self.workspace = Path(event.folder)
            case events.RunResumed():
                self.settings, self.finished = event.settings, None
            case events.RunFinished():
                self.finished = event
                # Whoever resumes a run that gave up wants it to try again.
                for conversation in self.conversations.values() if event.outcome != "interrupted" else ():
                    conversation.follow_ups.clear()

    @property
    def resume_options(self) -> list[str]:
        """What a stopped run needs in order to go on, as words of a command."""
        limits = self.finished.higher_limits if self.finished else {}
        words = [word for name, value in limits.items() for word in (f"--{name.replace('_', '-')}", str(value))]
        return [*words, "--answer", "TEXT"] if self.questions else words

    def _replied(self, event: events.Replied) -> None:
        reply = event.reply
        self.usage += reply.usage
        self.spending[step_id(event.path), reply.model] += reply.usage
        if execution := self.executions.get(event.path):
            execution.usage += reply.usage
        if event.conversation is not None and reply.stop != "refused":
            conversation = self.conversations[event.conversation]
            conversation.messages.append(reply)
            conversation.replies += 1
            conversation.pending = {call.id: call for call in reply.calls}

    def _drop_questions(self, path: str) -> None:
        self.questions = {key: text for key, text in self.questions.items() if key[0] != path}
