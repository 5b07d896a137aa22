"""What the backends for model providers share. This is a library, not a plugin."""

from importlib import import_module
from typing import TYPE_CHECKING

from stretto_providers.settings import ModelSettings, ProviderSettings

if TYPE_CHECKING:
    from stretto_providers.faults import check_stream, classify
    from stretto_providers.prices import Prices
    from stretto_providers.transcripts import Transcripts, read_arguments

__all__ = ["ModelSettings", "Prices", "ProviderSettings", "Transcripts", "check_stream", "classify", "read_arguments"]

# Every command imports this package for its settings, so the rest waits until a backend asks for it.
_MODULES = {
    "check_stream": "faults",
    "classify": "faults",
    "Prices": "prices",
    "Transcripts": "transcripts",
    "read_arguments": "transcripts",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
