"""The program that starts a step's commands, and outlives them all to end them.

    python -I -S keeper.py LINE [SCRIPT ARGUMENT...]

It forks. The child runs SCRIPT, which may confine it, and then becomes the shell command LINE or, if that is empty,
serves requests from the socket on its standard input. The parent adopts every orphan, and kills them when the child
exits or is stopped. The socket closes however Stretto ends, so nothing is left even after `kill -9`.

It starts for every step, so it imports only what is quick to import, and nothing of Stretto's.
"""

import marshal
import os
import select
import signal
import struct
import sys
import time

REQUEST = struct.Struct("Q")  # The size of a marshalled (line, environment, timeout).
REPLY = struct.Struct("iQQ")  # The exit code, the bytes left out, and the size of the output.
TIMED_OUT = -1
KEPT = 128 * 1024  # Bytes of output, at each end.
LINGER = 0.05  # Seconds to wait for the last output of a shell's children.
# Where it sees signs of ssh, bash would read ~/.bashrc, and with it any key that is exported there.
SHELL = [b"/bin/bash", b"--norc", b"-c"] if os.path.exists("/bin/bash") else [b"/bin/sh", b"-c"]
LONGEST_ARGUMENT = 100_000
PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 4, 36


class Output:
    """The start and the end of a stream of any length."""

    def __init__(self) -> None:
        self.data, self.omitted = bytearray(), 0

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        if len(self.data) > 3 * KEPT:
            # Where it can, the cut falls between lines, and so not inside a secret that is yet to be masked.
            start = self.data.rfind(b"\n", KEPT // 2, KEPT) + 1 or KEPT
            end = self.data.find(b"\n", -KEPT, -KEPT // 2) + 1 or len(self.data) - KEPT
            del self.data[start:end]
            self.omitted += end - start


class Server:
    def __init__(self) -> None:
        self.groups: set[int] = set()
        self.outputs: set[int] = set()
        self.exits, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        # A command's `pkill -f python` is not meant for this process.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT})

    def serve(self) -> None:
        with open(0, "rb") as requests, open(0, "wb", closefd=False) as replies:
            try:
                while True:
                    while 0 not in self.read(None):
                        pass
                    (size,) = REQUEST.unpack(requests.read(REQUEST.size))
                    code, output = self.run(*marshal.loads(requests.read(size)))
                    replies.write(REPLY.pack(code, output.omitted, len(output.data)) + output.data)
                    replies.flush()
            finally:
                # Only Linux lets the parent adopt orphans; elsewhere this is all the clean-up that there is.
                for group in self.groups:
                    signal_group(group, signal.SIGKILL)

    def read(self, seconds: float | None) -> dict[int, bytes]:
        """What is ready. Earlier commands' pipes are read too, or a background server would block on its own log."""
        ready = {}
        for descriptor in select.select([0, self.exits, *self.outputs], [], [], seconds)[0]:
            ready[descriptor] = os.read(descriptor, 65536) if descriptor else b""
            if descriptor and not ready[descriptor]:
                self.outputs.remove(descriptor)
                os.close(descriptor)
        return ready

    def start(self, line: bytes, environment: dict[bytes, bytes]) -> tuple[int, int]:
        pipe, end = os.pipe()
        self.outputs.add(pipe)
        streams = [(os.POSIX_SPAWN_DUP2, end, 1), (os.POSIX_SPAWN_DUP2, end, 2)]
        try:
            return pipe, os.posix_spawn(
                SHELL[0],
                arguments(line),
                environment,
                file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), *streams],
                setpgroup=0,
                setsigmask=(),
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP),
            )
        finally:
            os.close(end)

    def run(self, line: bytes, environment: dict[bytes, bytes], timeout: float) -> tuple[int, Output]:
        output, code = Output(), None
        try:
            pipe, shell = self.start(line, environment)
        except (OSError, ValueError) as error:
            output.add(f"The command could not be started: {error}".encode())
            return 126, output
        self.groups.add(shell)
        deadline = time.monotonic() + timeout
        while code is None or (pipe in self.outputs and time.monotonic() < deadline):
            ready = self.read(min(max(deadline - time.monotonic(), 0), 60))
            if 0 in ready:
                raise EOFError
            output.add(ready.get(pipe, b""))
            if code is None and (code := exit_code(shell, deadline)) is not None:
                deadline = time.monotonic() + LINGER
        output.add(self.read(0).get(pipe, b""))
        # The number of an empty group may be given to someone else's.
        self.groups = {group for group in self.groups if signal_group(group, 0)}
        return code, output


def arguments(line: bytes) -> list[bytes]:
    if len(line) <= LONGEST_ARGUMENT:
        return [*SHELL, line]
    pieces = [line[start : start + LONGEST_ARGUMENT] for start in range(0, len(line), LONGEST_ARGUMENT)]
    return [*SHELL, b'eval "set --; $(printf %s "$@")"', SHELL[0], *pieces]


def exit_code(shell: int, deadline: float) -> int | None:
    """None while it may go on running."""
    ended, status = os.waitpid(shell, os.WNOHANG)
    if ended:
        code = os.waitstatus_to_exitcode(status)
        return code if code >= 0 else 128 - code
    if time.monotonic() < deadline:
        return None
    signal_group(shell, signal.SIGKILL)
    return TIMED_OUT


def signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        try:
            with open(f"/proc/{name}/stat", "rb", buffering=0) as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def watch(child: int) -> int:
    """Waits for the child to exit or stop, kills all that is left, and gives the child's exit code."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: signal_group(child, signal.SIGKILL))
    while (ended := os.waitpid(-1, os.WUNTRACED))[0] != child:
        pass
    signal_group(child, signal.SIGKILL)
    # Each death hands over the next generation.
    while orphans := children():
        for orphan in orphans:
            os.kill(orphan, signal.SIGKILL)
        for orphan in orphans:
            os.waitpid(orphan, 0)
    return os.WEXITSTATUS(ended[1]) if os.WIFEXITED(ended[1]) else 1


def main(line: str, *script: str) -> int:
    if sys.platform == "linux":
        import ctypes

        prctl = ctypes.CDLL(None).prctl
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        # No command can then read these processes' memory or take their socket, to answer in their place.
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    if child := os.fork():
        return watch(child)
    os.setsid()
    if script:
        sys.argv = list(script)
        with open(script[0], "rb") as source:
            exec(source.read(), {"__name__": "__main__"})
    if line:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execv(SHELL[0], arguments(os.fsencode(line)))
    try:
        Server().serve()
    except (EOFError, struct.error, ConnectionError):
        return 0
    return 1


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
