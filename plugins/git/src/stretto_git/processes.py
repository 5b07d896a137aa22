"""Runs the programs that Stretto itself needs, outside the sandbox."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from stretto import Background, StrettoError

DEADLINE = 30 * 60
Check = Callable[[], None]


def run(
    argv: Sequence[str], folder: Path, env: Mapping[str, str] | None = None, input: str = "", check: Check | None = None
) -> subprocess.CompletedProcess[str]:
    """`check` is called now and then, and raises to end the program. Output keeps every byte, as file names do."""
    pipe = subprocess.PIPE
    # In a session of its own, Ctrl+C cannot stop it half-way through a commit, and it cannot ask for a password.
    process = subprocess.Popen(argv, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)

    def talk() -> tuple[bytes, bytes]:
        return process.communicate(os.fsencode(input), DEADLINE)

    try:
        out, err = Background(talk).result(check) if check else talk()
    except subprocess.TimeoutExpired:
        raise StrettoError(f"{argv[0]} did not finish within {DEADLINE // 60} minutes.") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    # Ctrl+C can still reach it in the moment before it has that session, when it has done nothing yet.
    if process.returncode == -signal.SIGINT:
        return run(argv, folder, env, input, check)
    return subprocess.CompletedProcess(argv, process.returncode, os.fsdecode(out), os.fsdecode(err))
