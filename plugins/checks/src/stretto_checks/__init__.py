"""Commands that must pass before a step counts."""

from typing import TYPE_CHECKING, Any

from stretto_checks.keys import Check, CheckKeys, CheckSettings

if TYPE_CHECKING:
    from stretto_checks.proposal import propose

__all__ = ["Check", "CheckKeys", "CheckSettings", "propose"]


def __getattr__(name: str) -> Any:
    """This module is imported at every start, and only `stretto init` needs a proposal."""
    if name != "propose":
        raise AttributeError(name)
    from stretto_checks.proposal import propose

    return propose
