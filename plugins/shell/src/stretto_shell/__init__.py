"""The Bash tool, and a command runner that cannot hang. Other runners build on the names here."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stretto_shell.environment import URL_PASSWORD, is_secret_name, passed_on
    from stretto_shell.shell import Confinement, KeptShell, keeper_files

__all__ = ["URL_PASSWORD", "Confinement", "KeptShell", "is_secret_name", "keeper_files", "passed_on"]


def __getattr__(name: str) -> object:
    """Imports on first use, so that a start which runs no command pays nothing."""
    if name not in __all__:
        raise AttributeError(name)
    from stretto_shell import environment, shell

    return getattr(environment if hasattr(environment, name) else shell, name)
