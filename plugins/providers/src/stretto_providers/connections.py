"""Keys, addresses and HTTP clients, checked before a run starts."""

import os
import ssl
from contextlib import suppress
from functools import cache

import httpx2

from stretto import CoreSettings, Scope, UsageError

THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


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


def open_client(scope: Scope, url: httpx2.URL | None, kind: type[httpx2.Client] = httpx2.Client) -> httpx2.Client:
    """A client that lasts as long as the scope. A server on this machine is never reached through a proxy."""
    # The core decides when silence has lasted too long. This only ends a request that it has abandoned.
    timeout = httpx2.Timeout(scope.settings.read(CoreSettings).idle_timeout + 5, connect=30)
    try:
        trusted = _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        client = kind(verify=trusted, timeout=timeout, trust_env=not (url and url.host in THIS_MACHINE))
    except OSError as error:
        raise UsageError(f"The certificates in SSL_CERT_FILE or SSL_CERT_DIR cannot be read: {error}") from None
    except (ValueError, ImportError, httpx2.InvalidURL) as error:
        raise UsageError(f"HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY cannot be used: {error}") from None
    return scope.exits.enter_context(client)


@cache
def _certificates(*places: str | None) -> ssl.SSLContext:
    """Reading them costs more than all the rest of a short run, so runs that name the same places share them."""
    return httpx2.create_ssl_context()
