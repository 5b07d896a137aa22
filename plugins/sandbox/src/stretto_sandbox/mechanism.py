"""What bubblewrap, Landlock and Seatbelt each provide."""

import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from attrs import frozen

from stretto_sandbox.policy import Rules
from stretto_shell import Confinement

NOTHING = "/bin/sh", "-c", ":"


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
    folder: Path
    """Where commands start."""
    overlay: bool = False
    """Whether changes to that folder are to be thrown away."""


class Mechanism(Protocol):
    """Making one raises `UsageError`, with the reason, if it cannot work here."""

    mounts: bool = False
    """Whether it can put one file or folder in the place of another."""

    def can_overlay(self, folder: Path) -> bool:
        return False

    def confine(self, plan: Plan) -> Confinement: ...

    def shortcomings(self, plan: Plan) -> list[str]:
        """The promises that it cannot keep here."""


def trial(*command: str) -> str:
    """Why a command fails, or nothing if it works."""
    try:
        done = subprocess.run(command, env={}, input="", capture_output=True, text=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (done.stderr.strip() or f"{command[0]} failed") if done.returncode else ""
