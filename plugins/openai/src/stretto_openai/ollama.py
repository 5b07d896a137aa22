"""Ollama: a compatible server that needs no key, costs nothing, and cuts a long prompt without a word."""

import os
import re
from collections.abc import Callable, Sequence

import httpx2
from attrs import evolve

from stretto import Message, Model, ProviderError, Reply, Request, Scope, ToolResult, Unavailable
from stretto_openai.server import completer
from stretto_providers import ModelSettings, Prices, check_url

PORT = 11434
# No tokenizer makes fewer than about one token of a word. Chinese and Japanese have no spaces between theirs.
WORD = re.compile(r"[\u3040-\u9fff]{1,3}|[^\W_]{1,16}")
SLACK = 256


def connect(scope: Scope, name: str) -> Model:
    own = ModelSettings.of(scope, f"ollama:{name}")
    own = evolve(own, input_price=own.input_price or 0.0, output_price=own.output_price or 0.0)
    send = completer(scope, name, own, Prices(own, name, None), address(os.environ.get("OLLAMA_HOST", "")), {})
    reached = False

    def complete(request: Request, progress: Callable[[str], None]) -> Reply:
        nonlocal reached
        try:
            reply, reached = send(request, progress), True
        except Unavailable as error:
            if isinstance(error.__cause__, httpx2.ConnectError) and not reached:
                raise ProviderError(f"{error}. Start Ollama with `ollama serve`, or set OLLAMA_HOST.") from None
            raise
        if (read := reply.usage.input_tokens) < (least := _least_tokens(request)):
            raise ProviderError(
                f"Ollama cut the prompt: it read {read:,} tokens of at least {least:,}. Start it with a larger "
                f"OLLAMA_CONTEXT_LENGTH, and give that number as the context_window of {request.model}."
            )
        return reply

    return Model(complete, priced=True, context_window=own.context_window)


def address(host: str) -> httpx2.URL:
    """`OLLAMA_HOST` is also the address that the server listens on, so any of its parts may be missing."""
    host = host.strip()
    bare = "://" not in host
    url = check_url("OLLAMA_HOST", f"http://{'127.0.0.1' if host[:1] in ':' else ''}{host}" if bare else host)
    if bare and not re.search(r":\d+(/|$)", host):
        url = url.copy_with(port=PORT)
    return url.copy_with(path=f"{url.path.rstrip('/').removesuffix('/v1')}/v1")


def _least_tokens(request: Request) -> int:
    """Within a round of tool calls the prompt only grows. At other times a template may drop earlier reasoning."""
    messages = request.messages
    for index in reversed(range(len(messages))):
        if isinstance(last := messages[index], Reply) and last.model == request.model:
            return last.usage.input_tokens + _words("", messages[index + 1 :]) - SLACK
        if not isinstance(last, ToolResult):
            break
    return _words(request.system, messages)


def _words(system: str, messages: Sequence[Message]) -> int:
    return sum(len(WORD.findall(text)) for text in (system, *(message.text for message in messages))) * 9 // 10
