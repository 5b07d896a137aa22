"""What the backends for model providers share. This is a library, not a plugin."""

from importlib import import_module
from typing import TYPE_CHECKING

from stretto_providers.settings import ModelSettings, ProviderSettings

if TYPE_CHECKING:
    from stretto_providers.connections import check_url, open_client, read_key
    from stretto_providers.faults import check_stream, classify
    from stretto_providers.prices import Prices
    from stretto_providers.transcripts import Json, Transcripts, read_arguments

__all__ = [
    "Json", "ModelSettings", "Prices", "ProviderSettings", "Transcripts",
    "check_stream", "check_url", "classify", "open_client", "read_arguments", "read_key",
]  # fmt: skip


def __getattr__(name: str) -> object:
    """Every command imports this package for its settings, so the rest waits until a backend asks for it."""
    for module in ("connections", "faults", "prices", "transcripts") if name in __all__ else ():
        if name in (names := vars(import_module(f"{__name__}.{module}"))):
            return names[name]
    raise AttributeError(name)
