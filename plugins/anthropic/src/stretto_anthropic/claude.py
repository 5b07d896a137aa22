"""One Claude model, reached through the SDK."""

import json
from collections.abc import Callable
from functools import partial

import anthropic
import httpx2

from stretto import CoreSettings, ProviderError, Reply, Request, Scope, Unavailable, UsageError
from stretto_anthropic import requests
from stretto_anthropic.replies import read_reply
from stretto_providers import ModelSettings, Prices, Transcripts, check_stream, classify


class Claude:
    def __init__(self, scope: Scope, name: str) -> None:
        own = ModelSettings.of(scope, f"anthropic:{name}")
        self._client = scope.resource(_client)
        self._transcripts = Transcripts(partial(requests.head, name, own.parameters), requests.reply, requests.turn)
        self.prices = Prices(own, name, "anthropic")

    def complete(self, request: Request, progress: Callable[[str], None]) -> Reply:
        # `messages.stream` would encode the whole conversation again, and build a model class for every event.
        body = self._transcripts.body(request)
        try:
            with self._client.post(
                "/v1/messages", cast_to=object, content=body, stream=True, stream_cls=anthropic.Stream[object]
            ) as events:
                check_stream(events.response)
                return read_reply(events, progress, self.prices)
        except anthropic.APIStatusError as error:
            fault = classify(error.response, error.body, "ANTHROPIC_API_KEY")
            raise self._transcripts.recover(request, fault) from None
        except (anthropic.APIConnectionError, httpx2.RequestError, json.JSONDecodeError) as error:
            host = self._client.base_url.netloc.decode()
            raise Unavailable(f"the connection to {host} failed: {error.__cause__ or error}") from None
        except anthropic.AnthropicError as error:
            raise ProviderError(str(error)) from None


def _client(scope: Scope) -> anthropic.Anthropic:
    # The core decides when silence has lasted too long. This only ends the request that it has abandoned.
    timeout = httpx2.Timeout(scope.settings.read(CoreSettings).idle_timeout + 5, connect=30)
    try:
        client = scope.exits.enter_context(anthropic.Anthropic(max_retries=0, timeout=timeout))
    except (anthropic.AnthropicError, httpx2.InvalidURL) as error:
        raise UsageError(f"The ANTHROPIC_ variables or profile cannot be used: {error}") from None
    if not (client.api_key or client.auth_token or client.credentials):
        raise UsageError(
            "Claude needs a key: set ANTHROPIC_API_KEY to one from https://platform.claude.com. "
            "A chat subscription is not an API key."
        )
    return client
