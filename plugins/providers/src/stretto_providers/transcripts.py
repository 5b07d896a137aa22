"""Request bodies in which each message is encoded once, so that turn 500 costs what turn 5 does."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from types import ModuleType
from typing import Any

from attrs import evolve

from stretto import AccountError, Message, Overflow, ProviderError, Reply, Request, ToolResult, Unavailable, prompt

Json = dict[str, Any]
BLOCK = 1 << 20
ABOUT_IMAGES = re.compile("image|multi-?modal|vision", re.IGNORECASE)


class Transcripts:
    """Speaks a protocol through three functions of its module.

    `head` gives the body without the conversation, which goes on the end of the list that is its last value.
    `reply` gives the items of that list for a reply, and `turn` those for all that comes between two replies.
    """

    def __init__(self, protocol: ModuleType, model: str, parameters: Mapping[str, Any]) -> None:
        self.protocol, self._model, self._parameters = protocol, model, parameters
        self._known: dict[str | None, tuple[Sequence[Message], list[bytes]]] = {}
        self._unseen: set[ToolResult] = set()

    def body(self, request: Request) -> list[bytes]:
        """In blocks: a fresh copy of the whole for each request would leave memory full of holes."""
        known, blocks = self._known.get(request.conversation, ((), []))
        if _continues(request.messages, known):
            added = b"".join(b"," + _encode(item) for item in self._messages(request, len(known)))
            blocks = [*blocks[:-1], blocks[-1] + added] if len(blocks[-1]) < BLOCK else [*blocks, added]
        else:
            head = self.protocol.head(self._model, self._parameters, request)
            key, first = head.popitem()
            blocks = [_encode({**head, key: [*first, *self._messages(request, 0)]}).removesuffix(b"]}")]
        if request.conversation is not None:
            self._known[request.conversation] = request.messages, blocks
        return [*blocks, b"]}"]

    def recover(self, request: Request, error: ProviderError) -> ProviderError:
        """An image that the model does not take would fail every request after it, so the next try leaves it out."""
        shown = {one for one in request.messages if isinstance(one, ToolResult) and one.images} - self._unseen
        if not shown or isinstance(error, AccountError | Overflow) or not ABOUT_IMAGES.search(str(error)):
            return error
        # The newest go first: the provider took the others, and signed reasoning depends on them.
        newest = takewhile(lambda one: not isinstance(one, Reply), reversed(request.messages))
        self._unseen |= shown.intersection(newest) or shown
        self._known.pop(request.conversation, None)
        return Unavailable(f"{error} (leaving the image out)")

    def _messages(self, request: Request, start: int) -> Iterator[Json]:
        turn: list[Message] = []
        ids: dict[str, str] = {}
        for position, message in enumerate(request.messages[start:], start):
            if isinstance(message, Reply):
                yield from self.protocol.turn(turn) if turn else ()
                # Anthropic sorts out which reasoning a model may read. Behind `openai:`, each may be another maker's.
                own = all(one.startswith("anthropic:") for one in (message.model, request.model))
                sent = _sendable(message if own or message.model == request.model else _translated(message, position))
                turn, ids = [], {old.id: new.id for old, new in zip(message.calls, sent.calls, strict=True)}
                yield from self.protocol.reply(sent)
                continue
            if isinstance(message, ToolResult):
                if message.images and message in self._unseen:
                    message = evolve(message, images=(), text=prompt(__file__, "no_image", text=message.text))
                message = evolve(message, call_id=ids.get(message.call_id, message.call_id))
            turn.append(message)
        yield from self.protocol.turn(turn) if turn else ()


def read_arguments(text: str) -> Any:
    """A call's arguments as a mapping. Anything else stays text, and the model is told of its mistake."""
    try:
        value = json.loads(text.strip() or "{}", strict=False)
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, dict) else text


def _continues(messages: Sequence[Message], known: Sequence[Message]) -> bool:
    """Conversations only grow, or start again with a new first message, so both ends tell all."""
    count = len(known)
    return (
        0 < count <= len(messages)
        and messages[0] is known[0]
        and messages[count - 1] is known[-1]
        and (count == len(messages) or isinstance(messages[count], Reply))
    )


def _translated(reply: Reply, position: int) -> Reply:
    """Another model's reply, without its private data, and with ids that are unique and that any provider takes."""
    calls = tuple(evolve(call, id=f"{position:06}{number:03}") for number, call in enumerate(reply.calls))
    return evolve(reply, calls=calls, provider_data=None)


def _sendable(reply: Reply) -> Reply:
    """Providers refuse an empty message, and arguments that are not an object."""
    return evolve(
        reply,
        text=reply.text if reply.text.strip() else "" if reply.calls else prompt(__file__, "empty"),
        calls=tuple(one if isinstance(one.arguments, Mapping) else evolve(one, arguments={}) for one in reply.calls),
    )


def _encode(value: Json) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
