"""The Bash tool, and a command runner that cannot hang. Other runners build on the names here."""

from typing import TYPE_CHECKING

from stretto import lazy_names

if TYPE_CHECKING:
    from stretto_shell.environment import KNOWN_KEY, URL_PASSWORD, is_secret_name, passed_on
    from stretto_shell.shell import Confinement, KeptShell, keeper_files

__all__ = ["KNOWN_KEY", "URL_PASSWORD", "Confinement", "KeptShell", "is_secret_name", "keeper_files", "passed_on"]
__getattr__ = lazy_names(__name__, __all__, "environment", "shell")
