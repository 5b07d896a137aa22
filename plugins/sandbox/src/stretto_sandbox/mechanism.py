"""What bubblewrap, Landlock and Seatbelt each provide."""

import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Protocol

from attrs import frozen

from stretto_sandbox.policy import Rules


@frozen
class Plan:
    rules: Rules
    network: bool
    temporary: Path
    """The run's own folder for temporary files."""
    copies: Mapping[Path, Path]
    """Clean copies of secret files."""
    empty: Path
    """A file to stand in for the others, as some tools stop at a settings file that they cannot open."""
    overlay: Path | None = None
    """A folder whose changes are to be thrown away."""


class Mechanism(Protocol):
    mounts: ClassVar[bool]
    """Whether it can put one file or folder in the place of another."""

    def can_overlay(self, folder: Path) -> bool: ...

    def prefix(self, plan: Plan) -> list[str]:
        """See `Confinement.prefix`."""

    def script(self, plan: Plan) -> list[str]:
        """See `Confinement.script`."""

    def shortcomings(self, plan: Plan) -> list[str]:
        """The promises that it cannot keep here."""


class Missing(Exception):
    """Says why a mechanism cannot be used."""


def trial(*command: str) -> str:
    """Why a program that confines others fails to run `true`, or nothing if it works."""
    try:
        done = subprocess.run(
            [*command, "/bin/sh", "-c", ":"], env={}, input="", capture_output=True, text=True, timeout=20
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (done.stderr.strip() or f"{command[0]} failed") if done.returncode else ""
