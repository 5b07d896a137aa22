"""Runs a step's commands through keepers, so that confinement is paid for once a step and not once a command."""

import marshal
import os
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from attrs import field, frozen

from stretto import Command, CommandResult, Failed, Interrupted, Launch, Scope
from stretto_shell import keeper
from stretto_shell.environment import inherited

GRACE = 10
"""Seconds that a keeper may be late with its reply."""
# Importing the keeper uses its bytecode. Running it as a script would compile it for every step.
START = "import os, sys; sys.path.append(sys.argv[1]); import keeper; os._exit(keeper.main(*sys.argv[2:]))"
KILLED = "The command killed or stopped the process that runs commands. Its output is lost; background jobs have ended."


def keeper_files() -> list[Path]:
    """The folders that a confinement must leave readable."""
    return [Path(sys.base_prefix).resolve(), Path(keeper.__file__).parent]


@frozen
class Confinement:
    """What a runner puts around commands."""

    folder: Path
    prefix: tuple[str, ...] = ()
    """A program, with its arguments, that confines the program named after them."""
    script: tuple[str, ...] = ()
    """A Python file, and arguments for its `main`, which confines the process that calls it."""
    env: Mapping[str, str] = field(factory=dict)
    release: Callable[[], None] = lambda: None
    """Called when its processes have ended."""

    def argv(self, line: str = "") -> tuple[str, ...]:
        # The real interpreter, as a virtual environment may be in the workspace, where commands could replace it.
        python = os.path.realpath(sys.executable), "-ISB", "-c", START, os.path.dirname(keeper.__file__)
        return *self.prefix, *python, line, *self.script


class Keeper:
    """Our end of one `keeper.py`. It runs one command at a time."""

    def __init__(self, confinement: Confinement, env: Mapping[str, str]) -> None:
        self.confinement = confinement
        self.socket, theirs = socket.socketpair()
        self.errors = TemporaryFile()  # noqa: SIM115
        with theirs:
            self.process = subprocess.Popen(
                confinement.argv(),
                cwd=confinement.folder,
                env=env,
                stdin=theirs.fileno(),
                stdout=self.errors,
                stderr=self.errors,
                start_new_session=True,
            )

    def run(self, command: Command, env: Mapping[str, str]) -> CommandResult:
        """Raises `OSError` or `struct.error` if the keeper is gone, or does not answer in time."""
        encoded = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
        request = marshal.dumps((command.line.encode(errors="replace"), encoded, float(command.timeout)))
        self.socket.settimeout(min(command.timeout + GRACE, threading.TIMEOUT_MAX))
        self.socket.sendall(keeper.REQUEST.pack(len(request)) + request)
        with self.socket.makefile("rb") as reply:
            code, omitted, size = keeper.REPLY.unpack(reply.read(keeper.REPLY.size))
            output = reply.read(size).decode(errors="replace")
        return CommandResult(None if code == keeper.TIMED_OUT else code, output, omitted)

    def close(self) -> str:
        """Ends its processes, and gives what it complained of."""
        with self.socket, self.errors:
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)
                # Its end closes when its last process has ended. Waiting for that is quicker than polling.
                self.socket.settimeout(1)
                while self.socket.recv(65536):
                    pass
            self.process.kill()
            self.process.wait()
            self.confinement.release()
            self.errors.seek(0)
            return self.errors.read(2000).decode(errors="replace").strip()


class KeptShell(AbstractContextManager["KeptShell"]):
    """A step's shell. `confine` is given `Command.writable`; without it, commands run as they are."""

    def __init__(self, scope: Scope, confine: Callable[[bool], Confinement] | None = None) -> None:
        self._scope, self._confine = scope, confine
        self._inherited = scope.root.resource(inherited)
        self._lock = threading.Lock()
        self._closed = False
        self._keepers: set[Keeper] = set()
        self._idle: dict[bool, Keeper] = {}

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
        for one in list(self._keepers):
            self._close(one)

    def run(self, command: Command) -> CommandResult:
        writable = command.writable or not self._confine
        if writable and (stale := self._idle.pop(False, None)):
            self._close(stale)
        one = self._idle.pop(writable, None) or self._start(writable)
        try:
            result = one.run(command, self._env(one.confinement, command))
        except (OSError, struct.error) as error:
            if complaint := self._close(one):
                raise Failed(f"Commands cannot be run: {complaint}") from None
            return CommandResult(None if isinstance(error, TimeoutError) else 137, KILLED)
        # A throwaway view of the files is good for another command only while nothing can change them.
        if writable or (self._scope.step.agent and not self._scope.can_edit):
            self._idle[writable] = one
        else:
            self._close(one)
        return result

    def launch(self, command: Command) -> Launch:
        confinement = self._confinement(command.writable)
        self._scope.exits.callback(confinement.release)
        return Launch(confinement.argv(command.line or ":"), self._env(confinement, command), confinement.folder)

    def _confinement(self, writable: bool) -> Confinement:
        return self._confine(writable) if self._confine else Confinement(self._scope.workspace)

    def _env(self, confinement: Confinement, command: Command) -> dict[str, str]:
        added = self._scope.root.recall("environment", {})
        return {**self._inherited, **added, **confinement.env, "PWD": str(confinement.folder), **command.env}

    def _start(self, writable: bool) -> Keeper:
        confinement = self._confinement(writable)
        with self._lock:
            if self._closed:
                raise Interrupted("The step is over.")
            self._keepers.add(one := Keeper(confinement, self._inherited))
            return one

    def _close(self, one: Keeper) -> str:
        with self._lock:
            if one not in self._keepers:
                return ""
            self._keepers.remove(one)
            return one.close()
