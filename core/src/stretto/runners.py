"""How plugins run commands without knowing what confines them."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from attrs import field, frozen

if TYPE_CHECKING:
    from stretto.scope import Scope


@frozen
class Command:
    line: str
    timeout: float = 120
    env: Mapping[str, str] = field(factory=dict)
    writable: bool = True
    """Whether what it writes in the workspace may reach the files."""


@frozen
class CommandResult:
    exit_code: int | None
    """None after a timeout."""
    output: str
    omitted: int = 0
    """How much a runner dropped from the middle of a very long output."""


@frozen(eq=False)
class Launch:
    """How to start a command for a caller that needs its pipes, such as a server's client."""

    argv: tuple[str, ...]
    env: Mapping[str, str]
    folder: Path


class Shell(Protocol):
    def run(self, command: Command) -> CommandResult: ...

    def launch(self, command: Command) -> Launch: ...


@frozen(eq=False)
class Runner:
    name: str
    open: "Callable[[Scope], AbstractContextManager[Shell]]"
    """Entered at a step's first command. Leaving it, from any thread, ends every process that it started."""
