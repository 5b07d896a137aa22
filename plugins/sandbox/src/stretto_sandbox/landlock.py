"""Confines commands with the kernel's Landlock, which needs nothing installed but can only grant, never hide."""

import os
import socket
import sys
from functools import cached_property
from pathlib import Path

from stretto import UsageError, some
from stretto_sandbox import restrict
from stretto_sandbox.mechanism import Mechanism, Plan, trial
from stretto_sandbox.policy import Access, Rules, access
from stretto_shell import Confinement

DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
LETTERS = {Access.READ: "r", Access.WRITE: "w"}


class Landlock(Mechanism):
    def __init__(self) -> None:
        self._version = restrict.version()
        if self._version < restrict.TRUNCATE_SINCE or os.uname().machine not in restrict.ARCHITECTURES:
            raise UsageError("Landlock needs Linux 6.2 or newer, with it switched on, on x86-64 or ARM64")

    @cached_property
    def _can_unshare(self) -> bool:
        """Containers, and some distributions, refuse a process a network of its own."""
        return not trial(os.path.realpath(sys.executable), "-IS", restrict.__file__, "n:")

    def confine(self, plan: Plan) -> Confinement:
        rules = {**plan.rules, Path("/dev"): Access.SHARED, **{Path("/dev", name): Access.WRITE for name in DEVICES}}
        words = [f"{LETTERS.get(granted, 'h')}:{path}" for path, granted in rules.items()]
        if not plan.network:
            words += ["n:"] if self._can_unshare else [f"s:{socket.AF_INET}", f"s:{socket.AF_INET6}"]
        if self._version < restrict.SOCKETS_SINCE:
            words.append(f"s:{socket.AF_UNIX}")
        return Confinement(plan.folder, script=(restrict.__file__, *words))

    def shortcomings(self, plan: Plan) -> list[str]:
        limits = ["change the mode and times of your files outside the workspace", "use /dev/shm and your terminals"]
        if paths := _unprotected(plan.rules):
            limits.append(f"read and change {some([*map(str, paths)], 5)}")
        limits += ["signal your other processes"] if self._version < restrict.SCOPES_SINCE else []
        losses = ["write to /tmp (they have $TMPDIR)"]
        losses += ["use Unix sockets of their own"] if self._version < restrict.SOCKETS_SINCE else []
        losses += [] if plan.network or self._can_unshare else ["use loopback"]
        return [
            f"Landlock confines commands, so they can {'; '.join(limits)}; and they cannot {' or '.join(losses)}. "
            "Install bubblewrap to cure this."
        ]


def _unprotected(rules: Rules) -> list[Path]:
    """Nothing can be taken back inside a writable folder. A worktree's `.git` file is never trusted anyway."""
    inside = [path for path in rules if rules[path] < Access.WRITE and access(rules, path.parent) is Access.WRITE]
    return [path for path in inside if path.name != ".git" or path.is_dir()]
