"""Waits that can be cancelled, whatever the code being waited for is doing."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
TICK = 0.05


class Background(Generic[T]):
    """A call on a daemon thread, which can be abandoned without keeping the process alive."""

    def __init__(self, function: Callable[[], T]) -> None:
        self._error: BaseException | None = None
        self._running = threading.Lock()
        self._running.acquire()
        threading.Thread(target=self._call, args=(function,), daemon=True).start()

    def _call(self, function: Callable[[], T]) -> None:
        try:
            self._value = function()
        except BaseException as error:
            self._error = error
        self._running.release()

    def result(self, check: Callable[[], None]) -> T:
        """Waits, calling `check` now and then; it raises to give up. Polling lets a signal handler just set a flag."""
        while not self._running.acquire(timeout=TICK):
            check()
        self._running.release()
        if self._error:
            raise self._error
        return self._value
