import gc
import os
import sys

from stretto import Backend, Model, Scope, hookimpl
from stretto_providers import ProviderSettings

ALIASES = {"sonnet": "claude-sonnet-5-6", "opus": "claude-opus-5-6", "haiku": "claude-haiku-5-5"}


@hookimpl
def stretto_settings() -> list[type]:
    return [ProviderSettings]


@hookimpl
def stretto_backends() -> list[Backend]:
    setup = "for Claude, set ANTHROPIC_API_KEY to a key from https://platform.claude.com"
    return [Backend("anthropic", _connect, _default, ALIASES, setup)]


def _default() -> str | None:
    return ALIASES["sonnet"] if os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN") else None


def _connect(scope: Scope, name: str) -> Model:
    # The SDK's 4,000 modules stay for good, yet each search of them for garbage takes a fifth of a second.
    if pause := "anthropic" not in sys.modules and gc.isenabled():
        gc.disable()
    try:
        from stretto_anthropic.claude import connect
    finally:
        if pause:
            gc.freeze()
            gc.enable()
    return connect(scope, ALIASES.get(name, name))
