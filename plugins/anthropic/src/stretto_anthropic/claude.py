"""One Claude model, reached through the SDK."""

import json
import os
from collections.abc import Callable
from functools import partial

import anthropic
import httpx2

from stretto import Model, ProviderError, Reply, Request, Scope, Unavailable, UsageError
from stretto_anthropic import messages
from stretto_providers import (
    ModelSettings,
    Prices,
    Transcripts,
    check_stream,
    check_url,
    classify,
    open_client,
    read_key,
)

KEY = "ANTHROPIC_API_KEY"


def connect(scope: Scope, name: str) -> Model:
    own, client = ModelSettings.of(scope, f"anthropic:{name}"), scope.resource(_client)
    transcripts, prices = Transcripts(messages, name, own.parameters), Prices(own, name, "anthropic")
    # `messages.stream` would encode the whole conversation again, and build a model class for every event.
    post = partial(client.post, "/v1/messages", cast_to=object, stream=True, stream_cls=anthropic.Stream[object])

    def complete(request: Request, progress: Callable[[str], None]) -> Reply:
        body = transcripts.body(request)
        try:
            with post(content=body, options={"headers": {"content-length": str(sum(map(len, body)))}}) as events:
                check_stream(events.response, KEY)
                return messages.read_reply(events, progress, prices)
        except anthropic.APIStatusError as error:
            raise transcripts.recover(request, classify(error.response, error.body, KEY)) from None
        except (anthropic.APIConnectionError, httpx2.RequestError, json.JSONDecodeError) as error:
            host = client.base_url.netloc.decode()
            raise Unavailable(f"the connection to {host} failed: {error.__cause__ or error}") from None
        except anthropic.AnthropicError as error:
            raise ProviderError(str(error)) from None

    return Model(complete, prices.known, prices.context_window)


def _client(scope: Scope) -> anthropic.Anthropic:
    # Given no key and no address, the SDK goes on to its profiles.
    key, url = read_key(KEY) or read_key("ANTHROPIC_AUTH_TOKEN"), os.environ.get("ANTHROPIC_BASE_URL")
    base = None if url is None else check_url("ANTHROPIC_BASE_URL", url.strip() or "https://api.anthropic.com")
    http = open_client(scope, base, anthropic.DefaultHttpxClient)
    try:
        client = anthropic.Anthropic(api_key=key or None, base_url=base, max_retries=0, http_client=http)
    except anthropic.AnthropicError as error:
        raise UsageError(f"The ANTHROPIC_ variables or profile cannot be used: {error}") from None
    scope.exits.callback(client.close)
    if not (key or client.credentials):
        raise UsageError(
            "Claude needs a key: set ANTHROPIC_API_KEY to one from https://platform.claude.com. "
            "A chat subscription is not an API key."
        )
    return client
