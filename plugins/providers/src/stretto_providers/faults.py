"""Tells the errors that time, a shorter conversation or a mended account will cure from the rest."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from stretto import AccountError, Overflow, ProviderError, Unavailable
from stretto_providers.connections import read_key

# An error inside a stream follows a 200, so its type has to stand in for the status.
STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
OUT_OF_CREDIT = re.compile("billing_error|insufficient_quota|spend_limit_reached")
# Anthropic, vLLM and several others give an overflow no code, so the server's own wording has to do.
TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) is too long|maximum (model|prompt) length"
    r"|input token count|reduce the length|too many tokens|request_too_large",
    re.IGNORECASE,
)


def classify(response: httpx2.Response, body: object, key: str) -> ProviderError:
    """The error that `body` reports, as the whole response or as an event in it. `key` is the key's variable."""
    error = _error(body)
    details = error.get("details")
    code = details.get("error_code") if isinstance(details, dict) else None
    kinds = [str(kind) for kind in (code, error.get("code"), error.get("type")) if kind]
    status = response.status_code
    if response.is_success:
        status = next((STATUSES.get(kind) or int(kind) for kind in kinds if kind in STATUSES or kind.isdecimal()), 500)
    # Some servers quote the key that they refuse. A short one is a placeholder, and may be part of any word.
    said, secret = " ".join(str(error.get("message") or "").split()), read_key(key)
    said = (said.replace(secret, key) if len(secret) >= 8 else said)[:500]
    message = f"{response.url.netloc.decode()} answered {status}: {said or ' '.join(kinds) or 'no reason given'}"
    wait = _retry_after(response.headers)
    if status == 413 or (status in (400, 422, 500) and TOO_LONG.search(" ".join([*kinds, said]))):
        return Overflow(message)
    if status == 401:
        return AccountError(f"{message.rstrip('.')}. Check {key}.")
    if status == 404 or response.is_redirect:
        return ProviderError(f"{message.rstrip('.')}. Check the model's name, and the address {response.url.path}.")
    # Anthropic gives a low balance the status and type of any bad request.
    unpaid = any(map(OUT_OF_CREDIT.search, kinds)) or (status == 400 and "credit balance is too low" in said)
    hopeless = unpaid or response.headers.get("x-should-retry") == "false"
    if (status in (408, 409, 429) or status >= 500) and (wait or not hopeless):
        return Unavailable(message, wait, rate_limited=status == 429)
    return AccountError(message) if unpaid or status in (402, 403) else ProviderError(message)


def check_stream(response: httpx2.Response, key: str) -> None:
    """Raises the error that a response stands for, unless it is a stream of events."""
    kind = response.headers.get("content-type", "nothing")
    if response.is_success and kind.lower().startswith("text/event-stream"):
        return
    try:
        body = json.loads(response.read())
    except ValueError:
        body = response.text
    if not response.is_success or (isinstance(body, dict) and body.get("error")):
        raise classify(response, body, key)
    # A wrong address often answers with a web page, which asking again would not change.
    place = f"{response.url.netloc.decode()}{response.url.path}"
    raise ProviderError(f"{place} answered with {kind}, not a stream of events. Check the server's address.")


def _error(body: object) -> Mapping[str, Any]:
    if isinstance(body, list) and body:
        return _error(body[0])
    if not isinstance(body, dict):
        return {"message": body}
    return _error(body["error"]) if body.get("error") else {"message": body.get("detail"), **body}


def _retry_after(headers: httpx2.Headers) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return seconds
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
