"""Which processes are working on a queue. Each holds a lock on a file, which ends with it, however it ends."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stretto import UsageError

CLUSTER = "cluster"
"""The owner of tasks that are with other machines."""


class Owners:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def join(self) -> Iterator[str]:
        """Gives a name to own tasks by."""
        path = self._folder / f"{os.urandom(6).hex()}.lock"
        with path.with_suffix(".new").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            os.rename(file.name, path)
            try:
                yield path.name
            finally:
                path.unlink()

    @contextmanager
    def shift(self, alone: bool) -> Iterator[None]:
        """A cluster keeps the ledger itself, so whoever follows it must have the queue alone."""
        with (self._folder / "shifts").open("w") as file:
            try:
                fcntl.flock(file, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError("Another `queue run` is going, and with --temporal there can be only one.") from None
            yield

    @property
    def present(self) -> bool:
        return any(self.lives(lock.name) for lock in self._folder.glob("*.lock"))

    def lives(self, owner: str) -> bool:
        try:
            with suppress(FileNotFoundError), (self._folder / owner).open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                os.unlink(file.name)
        except BlockingIOError:
            return True
        return owner == CLUSTER
