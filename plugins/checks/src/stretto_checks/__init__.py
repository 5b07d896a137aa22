"""Commands that must pass before a step counts."""

from typing import TYPE_CHECKING

from stretto import lazy_names
from stretto_checks.keys import Check, CheckKeys, CheckSettings

if TYPE_CHECKING:
    from stretto_checks.proposal import propose

__all__ = ["Check", "CheckKeys", "CheckSettings", "propose"]
__getattr__ = lazy_names(__name__, __all__, "proposal")
