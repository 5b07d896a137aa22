"""Starts a conversation again from a summary, which is asked for in a request that is short enough to be taken."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress

from stretto import Failed, Message, Overflow, Prompt, Reply, Request, Scope, ToolResult, hookimpl, paragraphs, prompt

# The rest of the window is room for the reply, and for the estimate to be wrong.
FULL = 0.8
BYTES_PER_TOKEN = 3
TOKENS_PER_IMAGE = 2000
MAX_IN_A_ROW = 3
# Sizes are in characters. Beyond the first, a longer record costs more and improves the summary little.
MOST, LEAST = 400_000, 12_000


class Streak:
    """The summaries in a row that each bought a step only one reply."""

    def __init__(self, scope: Scope) -> None:
        self.length = 0


@hookimpl(trylast=True)
def stretto_compact(scope: Scope, request: Request, overflow: bool) -> str | None:
    used, window = _tokens(request.messages), scope.model(request.model).context_window
    if used is None or not (overflow or (window and used > FULL * window)):
        return None
    replies = [message for message in request.messages if isinstance(message, Reply)]
    again = scope.conversation.replies > len(replies)
    # The last summary shows how small this conversation can get. Another has to free half of what is left.
    if again and not overflow and window and used <= (window + replies[0].usage.input_tokens) / 2:
        return None
    streak = scope.resource(Streak)
    streak.length = streak.length + 1 if again and len(replies) == 1 else 0
    if streak.length >= MAX_IN_A_ROW:
        raise Failed(
            f"Step '{scope.step.name}' fills the context of {request.model} again straight after every summary. "
            "Shorten the task and prompts, or choose a model with a larger context."
        )
    return summarise(scope, request, accepted=replies[-1].usage.input_tokens)


def _tokens(messages: Sequence[Message]) -> int | None:
    """What the provider last counted, plus an estimate of the rest. None if there is nothing to summarise."""
    added = 0
    for message in reversed(messages):
        if isinstance(message, Reply):
            return message.usage.tokens + added
        images = message.images if isinstance(message, ToolResult) else ()
        added += len(message.text.encode(errors="replace")) // BYTES_PER_TOKEN + len(images) * TOKENS_PER_IMAGE
    return None


def summarise(scope: Scope, request: Request, accepted: int) -> str:
    """`accepted` is the size in tokens of a request that the model is known to take."""
    window = scope.model(request.model).context_window
    room = min(MOST, max(LEAST, 2 * accepted), window * 3 // 2 if window else MOST)
    record = _record(request.messages, room)
    if (summary := _ask(scope, request.model, record)) is None:
        room = len(record) // 4
        summary = _ask(scope, request.model, _record(request.messages, room))
    # With no summary, a short record is better than ending the run.
    summary = _shorten(summary, room // 2) if summary else _record(request.messages, min(room, LEAST // 2))
    return paragraphs(summary, _unanswered(scope, request.messages[-1], room // 2))


def _ask(scope: Scope, model: str, record: str) -> str | None:
    asked = Prompt(prompt(__file__, "request", record=record))
    with suppress(Overflow):
        return scope.complete(Request(model, prompt(__file__, "system"), (asked,))).text.strip()
    return None


def _unanswered(scope: Scope, last: Message, room: int) -> str:
    """The model has not seen the last message yet. The core keeps it only if it is an instruction or an answer."""
    if not isinstance(last, Prompt):
        return prompt(__file__, "results")
    pinned = any(last.text.startswith(text) for text in scope.conversation.pinned)
    return "" if pinned else prompt(__file__, "latest", text=_shorten(last.text, room))


def _record(messages: Sequence[Message], room: int) -> str:
    """The conversation as plain text, which has no calls that need results and no reasoning that needs its past."""
    # The first message holds the task, and any earlier summary.
    opening = _shorten(messages[0].text, room // 3)
    entries = [entry for message in messages[1:] for entry in _entries(message)]
    left, each = room - len(opening), 4000
    while each > 250 and sum(min(len(entry), each) for entry in entries) > left:
        each //= 2
    return paragraphs(opening, _shorten(paragraphs(*(_shorten(entry, each) for entry in entries)), left))


def _entries(message: Message) -> Iterator[str]:
    if isinstance(message, Prompt):
        yield f"Told: {message.text}"
    elif isinstance(message, Reply):
        if message.text.strip():
            yield f"Said: {message.text}"
        for call in message.calls:
            yield f"Called {call.name}: {json.dumps(call.arguments, ensure_ascii=False, default=str)}"
    else:
        yield f"{'Error' if message.is_error else 'Result'}: {message.text}"


def _shorten(text: str, size: int) -> str:
    """Keeps more of the end, where the latest work and a command's verdict are."""
    return text if len(text) <= size else f"{text[: size // 3]} [...] {text[len(text) - size * 2 // 3 :]}"
