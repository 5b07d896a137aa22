"""Puts questions to the person at the terminal, one at a time."""

import sys
import termios
import threading

from stretto import Scope
from stretto_cli.screen import Block, in_foreground, open_screen


def at_terminal() -> bool:
    return in_foreground(sys.stdin) and in_foreground(sys.stderr)


class Keyboard:
    def __init__(self, scope: Scope) -> None:
        self._run, self._screen = scope.run, scope.resource(open_screen)
        self._turn, self._closed = threading.RLock(), False
        self.typed: list[str] = []
        """Answers that were read ahead of their questions."""
        scope.exits.callback(self.close)

    def ask(self, scope: Scope, question: str) -> str | None:
        if self.typed:
            return self.typed.pop()
        if not at_terminal():
            return None
        with self._turn:
            if self._closed:
                return None
            title = f"? {scope.step.name or 'Stretto'} asks"
            hint = Block(f"Type an answer. Ctrl+D {'pauses the run' if scope.path else 'gives up'}.", "dim")
            self._screen.write(Block(), Block(title, "bold yellow"), Block(question, margin="  "), hint)
            # What was typed before the question appeared is no answer to it.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
            return self.read()

    def read(self) -> str | None:
        from stretto_cli.editor import edit

        with self._turn, self._screen.lent():
            if self._closed:
                return None
            try:
                answer = edit([*self._run.state.answers.values()], lambda: self._closed or self._run.cancelled)
            except KeyboardInterrupt:
                answer = None
                self._run.cancel()
            # One Ctrl+D is meant for all of the questions that are waiting.
            self._closed |= answer is None
        self._run.scope.check_cancelled()
        return answer

    def close(self) -> None:
        """Waits until a prompt on an abandoned thread has put the terminal back as it was."""
        self._closed = True
        with self._turn:
            pass
