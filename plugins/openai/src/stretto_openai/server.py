"""One model on a server that speaks OpenAI's protocols. The openai SDK would add half a second to every start."""

import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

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
    read_key,
    timeout,
)

OPENAI = httpx2.URL("https://api.openai.com/v1")


def connect(scope: Scope, name: str) -> Model:
    key, own = read_key("OPENAI_API_KEY"), ModelSettings.of(scope, f"openai:{name}")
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
    server = Server(scope, name, own, prices, url, {name: value for name, value in headers.items() if value})
    return Model(server.complete, prices.known, prices.context_window)


class Server:
    def __init__(
        self, scope: Scope, name: str, own: ModelSettings, prices: Prices, url: httpx2.URL, headers: dict[str, str]
    ) -> None:
        self._scope, self._name, self._own, self._prices, self._url = scope, name, own, prices, url
        headers = {"content-type": "application/json", **headers}
        self._client = scope.exits.enter_context(httpx2.Client(headers=headers, timeout=timeout(scope)))
        self._warned = False
        # OpenAI's own reasoning models take tools only through the Responses API.
        self._speak(responses if own.api == "responses" or (url.host == OPENAI.host and not own.api) else chat)

    def _speak(self, protocol: ModuleType) -> None:
        head = partial(protocol.head, self._name, self._own.parameters)
        self._dialect = protocol, Transcripts(head, protocol.reply, protocol.turn)

    def complete(self, request: Request, progress: Callable[[str], None]) -> Reply:
        protocol, transcripts = self._dialect
        body, url = transcripts.body(request), self._url.copy_with(path=self._url.path.rstrip("/") + protocol.PATH)
        try:
            with self._client.stream("POST", url, content=body) as response:
                reply: Reply = protocol.read_reply(_events(response), progress, self._prices)
        except (httpx2.RequestError, json.JSONDecodeError) as error:
            raise Unavailable(f"the connection to {url.netloc.decode()} failed: {error}") from error
        except ProviderError as error:
            # That is how those models answer from behind a proxy.
            if protocol is chat and not self._own.api and "use /v1/responses" in str(error):
                self._speak(responses)
                raise Unavailable("this model takes tools through the Responses API") from None
            raise transcripts.recover(request, error) from None
        if not reply.usage.input_tokens:
            # A server that counts nothing must not escape the budget.
            written = len(reply.text) + sum(len(str(call.arguments)) for call in reply.calls)
            reply = evolve(reply, usage=self._prices.usage(len(body) // 3, written // 3))
        return self._read_markup(request, without_markup(reply))

    def _read_markup(self, request: Request, reply: Reply) -> Reply:
        if (understood := calls_in_text(reply, request.tools)) is None:
            return reply
        if self._own.calls_in_text:
            return understood
        if not self._warned:
            self._warned = True
            self._scope.notice(
                f"{request.model} wrote a call to {understood.calls[0].name} as text, so it was not run. Give the "
                "server the model's own chat template and tool-call parser, or set calls_in_text for this model.",
                "warning",
            )
        return reply


def _events(response: httpx2.Response) -> Iterator[Json]:
    """Each event's data, with `[DONE]` as `{"done": true}`. Comments, which servers send as pings, are not events."""
    if not response.is_success:
        raise classify(response, _error_body(response), "OPENAI_API_KEY")
    check_stream(response)
    for event in httpx2.EventSource(response, max_event_size=None):
        if event.data.startswith("[DONE]"):
            yield {"done": True}
        elif event.data.strip():
            data = json.loads(event.data)
            whole = data.get("response") or data
            if whole.get("error") or "error" in (event.event, data.get("type")):
                raise classify(response, whole, "OPENAI_API_KEY")
            yield data


def _error_body(response: httpx2.Response) -> Any:
    response.read()
    try:
        return response.json()
    except ValueError:
        return response.text
