"""What the backends for model providers share. This is a library, not a plugin."""

from typing import TYPE_CHECKING

from stretto import lazy_names
from stretto_providers.models import ModelSettings, Prices, ProviderSettings

if TYPE_CHECKING:
    from stretto_providers.connections import check_url, open_client, read_key
    from stretto_providers.faults import check_stream, classify
    from stretto_providers.transcripts import Json, Transcripts, read_arguments

__all__ = [
    "Json", "ModelSettings", "Prices", "ProviderSettings", "Transcripts",
    "check_stream", "check_url", "classify", "open_client", "read_arguments", "read_key",
]  # fmt: skip
__getattr__ = lazy_names(__name__, __all__, "transcripts", "connections", "faults")
