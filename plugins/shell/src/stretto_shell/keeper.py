"""The program that starts a step's commands, and outlives them all to end them.

It forks. The child is confined, and then runs one command or serves requests from the socket on its standard input.
The parent adopts every orphan, and kills them when the child exits or is stopped. The socket closes however Stretto
ends, so nothing is left even after `kill -9`.

It starts for every step, so it imports only what is quick to import, and nothing of Stretto's.
"""

import _thread
import marshal
import os
import select
import struct
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
else:
    import _signal as signal  # The public module adds only enums, which would double the time to start.

REQUEST = struct.Struct("Q")  # The size of a marshalled (line, environment, timeout).
REPLY = struct.Struct("iQQ")  # The exit code, the bytes left out, and the size of the output.
TIMED_OUT = -1
KEPT = 128 * 1024  # Bytes of output, at each end.
LINGER = 0.05  # Seconds to wait for the last output of a shell's children.
# Where it sees signs of ssh, bash would read ~/.bashrc, and with it any key that is exported there.
SHELL = [b"/bin/bash", b"--norc", b"-c"] if os.path.exists("/bin/bash") else [b"/bin/sh", b"-c"]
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
        self.codes: dict[int, int] = {}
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
                    kill(-group)

    def read(self, seconds: float | None) -> dict[int, bytes]:
        """What is ready. Earlier commands' pipes are read too, or a background server would block on its own log."""
        ready = {}
        for descriptor in select.select([0, self.exits, *self.outputs], [], [], seconds)[0]:
            ready[descriptor] = os.read(descriptor, 65536) if descriptor else b""
            if descriptor and not ready[descriptor]:
                self.outputs.remove(descriptor)
                os.close(descriptor)
        if self.exits in ready:
            self.reap()
        return ready

    def reap(self) -> None:
        """Collects shells and, as the first process of a namespace, their orphans too."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                code = os.waitstatus_to_exitcode(ended[1])
                self.codes[ended[0]] = code if code >= 0 else 128 - code
        except ChildProcessError:
            return

    def run(self, line: bytes, environment: dict[bytes, bytes], timeout: float) -> tuple[int, Output]:
        output, (pipe, end) = Output(), os.pipe()
        self.outputs.add(pipe)
        try:
            shell = spawn(line, environment, end)
        except (OSError, ValueError) as error:
            output.add(f"The command could not be started: {error}".encode())
            return 126, output
        finally:
            os.close(end)
        self.groups.add(shell)
        self.codes.clear()

        def collect(seconds: float, finished: "Callable[[], bool]") -> None:
            deadline = time.monotonic() + seconds
            while not finished() and (left := deadline - time.monotonic()) > 0:
                if 0 in (ready := self.read(min(left, 60))):
                    raise EOFError
                output.add(ready.get(pipe, b""))

        collect(timeout, lambda: shell in self.codes)
        if (code := self.codes.get(shell, TIMED_OUT)) == TIMED_OUT:
            kill(-shell)
        collect(LINGER, lambda: pipe not in self.outputs)
        output.add(self.read(0).get(pipe, b""))
        # The number of an empty group may be given to someone else's.
        self.groups = {group for group in self.groups if kill(-group, 0)}
        return code, output


def spawn(line: bytes, environment: dict[bytes, bytes], output: int) -> int:
    """Starts a shell in a group of its own, with no input, and with signals back at their defaults."""
    streams = [(os.POSIX_SPAWN_DUP2, output, 1), (os.POSIX_SPAWN_DUP2, output, 2)]
    actions = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), *streams]
    usual = signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP
    return os.posix_spawn(
        SHELL[0], [*SHELL, line], environment, file_actions=actions, setpgroup=0, setsigmask=(), setsigdef=usual
    )


def kill(process: int, number: int = signal.SIGKILL) -> bool:
    """Whether it could be signalled. A negative number is a group's."""
    try:
        os.kill(process, number)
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


def end_when_unread(child: int) -> None:
    """A lone command has no socket to close. That nobody reads its output any more shows that Stretto has gone."""
    output = select.poll()
    output.register(1, 0)
    output.poll()
    kill(-child)


def watch(child: int) -> int:
    """Waits for the child to exit or stop, kills all that is left, and gives the child's exit code."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: kill(-child))
    while (ended := os.waitpid(-1, os.WUNTRACED))[0] != child:
        pass
    kill(-child)
    # Each death hands over the next generation.
    while orphans := list(filter(kill, children())):
        for orphan in orphans:
            os.waitpid(orphan, 0)
    return os.WEXITSTATUS(ended[1]) if os.WIFEXITED(ended[1]) else 1


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def main(line: str, script: str = "", *options: str) -> int:
    """Runs `line`, or serves requests if that is empty. For the rest, see `Confinement.script`."""
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    # The first process of a namespace needs no watcher: commands cannot kill or stop it, and they end when it does.
    if (line or os.getpid() != 1) and (child := os.fork()):
        if line:
            _thread.start_new_thread(end_when_unread, (child,))
        return watch(child)
    os.setsid()
    if script:
        sys.path.append(os.path.dirname(script))
        __import__(os.path.basename(script).removesuffix(".py")).main(*options)
    if line:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execl(SHELL[0], *SHELL, line)
    # No command can then read this process's memory or take its socket, to answer in its place.
    prctl(PR_SET_DUMPABLE, 0)
    try:
        Server().serve()
    except (EOFError, struct.error, ConnectionError):
        return 0
    return 1
