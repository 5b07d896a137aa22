"""The Bash tool, and a command runner that cannot hang. Other runners build on the names here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stretto_shell.environment import URL_PASSWORD, inherited, is_secret_name
    from stretto_shell.shell import Confinement, KeptShell

__all__ = ["URL_PASSWORD", "Confinement", "KeptShell", "inherited", "is_secret_name"]


def __getattr__(name: str) -> object:
    """Imports on first use, so that a start which runs no command pays nothing."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(
        import_module(f"{__name__}.{'shell' if name in ('Confinement', 'KeptShell') else 'environment'}"), name
    )
