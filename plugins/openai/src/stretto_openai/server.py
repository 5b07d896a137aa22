"""One model on a server that speaks OpenAI's protocols. The openai SDK would add half a second to every start."""

import json
import os
from collections.abc import Callable, Iterator

import httpx2
from attrs import evolve

from stretto import Model, ProviderError, Reply, Request, Scope, Unavailable, UsageError
from stretto_openai import chat, responses
from stretto_openai.markup import calls_in_text, without_markup
from stretto_providers import (
    Json,
    ModelSettings,
    Prices,
    Transcripts,
    check_stream,
    check_url,
    classify,
    open_client,
    read_key,
)

KEY = "OPENAI_API_KEY"
OPENAI = httpx2.URL("https://api.openai.com/v1")


def connect(scope: Scope, name: str) -> Model:
    key, own = read_key(KEY), ModelSettings.of(scope, f"openai:{name}")
    url = check_url("OPENAI_BASE_URL", os.environ.get("OPENAI_BASE_URL", "").strip() or str(OPENAI))
    if url.host == OPENAI.host and not key:
        raise UsageError(
            "OpenAI needs a key: set OPENAI_API_KEY. A chat subscription is not an API key. "
            "For another server, set OPENAI_BASE_URL."
        )
    headers = {
        "authorization": key and f"Bearer {key}",
        "openai-organization": read_key("OPENAI_ORG_ID"),
        "openai-project": read_key("OPENAI_PROJECT_ID"),
    }
    prices = Prices(own, name, "openai", str(url))
    complete = completer(scope, name, own, prices, url, {name: value for name, value in headers.items() if value})
    return Model(complete, prices.known, prices.context_window)


def completer(
    scope: Scope, name: str, own: ModelSettings, prices: Prices, base: httpx2.URL, headers: dict[str, str]
) -> Callable[[Request, Callable[[str], None]], Reply]:
    client = open_client(scope, base)
    client.headers.update({"content-type": "application/json", **headers})
    # OpenAI's own reasoning models take tools only through the Responses API.
    api = own.api or ("responses" if base.host == OPENAI.host else "chat")
    current = Transcripts(responses if api == "responses" else chat, name, own.parameters)

    def complete(request: Request, progress: Callable[[str], None]) -> Reply:
        nonlocal current
        transcripts = current
        body, protocol = transcripts.body(request), transcripts.protocol
        url, size = base.copy_with(path=base.path.rstrip("/") + protocol.PATH), sum(map(len, body))
        try:
            with client.stream("POST", url, content=body, headers={"content-length": str(size)}) as response:
                reply: Reply = protocol.read_reply(_events(response), progress, prices)
        except (httpx2.RequestError, json.JSONDecodeError) as error:
            raise Unavailable(f"the connection to {url.netloc.decode()} failed: {error}") from error
        except ProviderError as error:
            # That is how those models answer from behind a proxy.
            if protocol is chat and not own.api and "use /v1/responses" in str(error):
                current = Transcripts(responses, name, own.parameters)
                raise Unavailable("this model takes tools through the Responses API") from None
            raise transcripts.recover(request, error) from None
        if not reply.usage.input_tokens:
            # A server that counts nothing must not escape the budget.
            written = len(reply.text) + sum(len(str(call.arguments)) for call in reply.calls)
            reply = evolve(reply, usage=prices.usage(size // 3, written // 3))
        reply = without_markup(reply)
        return (own.calls_in_text and calls_in_text(reply, request.tools)) or reply

    return complete


def _events(response: httpx2.Response) -> Iterator[Json]:
    """Each event's data, with `[DONE]` as `{"done": true}`. Comments, which servers send as pings, are not events."""
    check_stream(response, KEY)
    for event in httpx2.EventSource(response, max_event_size=None):
        if event.data.startswith("[DONE]"):
            yield {"done": True}
        elif event.data.strip() and isinstance(data := json.loads(event.data), dict):
            whole = data.get("response") or data
            if whole.get("error") or "error" in (event.event, data.get("type")):
                raise classify(response, whole, KEY)
            yield data
