"""Keys, addresses and deadlines, checked before a run starts."""

import os
from contextlib import suppress

import httpx2

from stretto import CoreSettings, Scope, UsageError


def read_key(variable: str) -> str:
    """Left to the HTTP client, a stray character would be reported along with the whole key."""
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a character that no key has. Copy the key again.")
    return key


def check_url(variable: str, text: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        if (url := httpx2.URL(text)).scheme in ("http", "https") and url.host:
            return url
    raise UsageError(f"{variable} must be an address that starts with http:// or https://.")


def timeout(scope: Scope) -> httpx2.Timeout:
    """The core decides when silence has lasted too long. This only ends a request that it has abandoned."""
    return httpx2.Timeout(scope.settings.read(CoreSettings).idle_timeout + 5, connect=30)
