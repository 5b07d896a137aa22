"""Confines commands with the kernel's Landlock, which needs nothing installed but can only grant, never hide."""

import os
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from stretto_sandbox import restrict
from stretto_sandbox.mechanism import Missing, Plan
from stretto_sandbox.policy import Access, Rules, access

DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


class Landlock:
    mounts: ClassVar[bool] = False

    def __init__(self, checkout: Path) -> None:
        self._version = restrict.version()
        if self._version < restrict.TRUNCATE_SINCE or os.uname().machine not in restrict.ARCHITECTURES:
            raise Missing("Landlock needs Linux 6.2 or newer, with it switched on, on x86-64 or ARM64")

    def can_overlay(self, folder: Path) -> bool:
        return False

    def prefix(self, plan: Plan) -> list[str]:
        return []

    def script(self, plan: Plan) -> list[str]:
        rules = {**plan.rules, Path("/dev"): Access.SHARED, **{Path("/dev", name): Access.WRITE for name in DEVICES}}
        hidden = [path for path, granted in rules.items() if granted < Access.READ]
        on_the_way = {str(folder) for path in hidden for folder in path.parents}
        listed = set(map(str, rules))

        def readable(path: str) -> Iterator[str]:
            """A folder that holds something hidden is granted entry by entry."""
            if path not in on_the_way:
                yield path
            elif os.access(path, os.R_OK):
                for entry in list(os.scandir(path)):
                    if entry.path not in listed and not entry.is_symlink():
                        yield from readable(entry.path)

        families = [] if plan.network else [socket.AF_INET, socket.AF_INET6]
        families += [socket.AF_UNIX] if self._version < restrict.SOCKETS_SINCE else []
        return [
            restrict.__file__,
            *(f"r:{one}" for path in rules if rules[path] is Access.READ for one in readable(str(path))),
            *(f"w:{path}" for path in rules if rules[path] is Access.WRITE),
            *(f"s:{family.value}" for family in families),
        ]

    def shortcomings(self, plan: Plan) -> list[str]:
        limits = ["change the mode and times of your files outside the workspace"]
        limits += [f"read and change {path}" for path in _unprotected(plan.rules)]
        limits += ["signal your other processes"] if self._version < restrict.SCOPES_SINCE else []
        losses = ["write to /tmp (they have $TMPDIR)"]
        losses += ["use Unix sockets of their own"] if self._version < restrict.SOCKETS_SINCE else []
        losses += [] if plan.network else ["use loopback"]
        return [
            f"Landlock confines commands, so they can {', '.join(limits)}; and they cannot {' or '.join(losses)}. "
            "Install bubblewrap to cure this."
        ]


def _unprotected(rules: Rules) -> list[Path]:
    """Nothing can be taken back inside a writable folder. A worktree's `.git` file is never trusted anyway."""
    inside = [path for path in rules if rules[path] < Access.WRITE and access(rules, path.parent) is Access.WRITE]
    return [path for path in inside if path.name != ".git" or path.is_dir()]
