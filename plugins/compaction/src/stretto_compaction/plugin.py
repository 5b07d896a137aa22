"""Decides when a conversation starts again from a summary."""

from collections.abc import Sequence

from stretto import Failed, Message, Reply, Request, Scope, ToolResult, hookimpl

# The rest of the window is room for the reply, and for the estimate to be wrong.
FULL = 0.8
BYTES_PER_TOKEN = 3
TOKENS_PER_IMAGE = 2000
MAX_IN_A_ROW = 3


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
    from stretto_compaction.summaries import summarise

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
