"""Plays a YAML file of replies."""

import os
import re
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from attrs import field, frozen

from stretto import Model, ProviderError, Reply, Request, Scope, ToolCall, Usage, parse_yaml, read_text, structure


@frozen
class Call:
    tool: str
    arguments: dict[str, Any] = field(factory=dict)


@frozen
class Line:
    say: str = ""
    calls: tuple[Call, ...] = ()
    seconds: float = 0


def connect(scope: Scope, file: str) -> Model:
    return Model(Player(scope, file).complete, priced=True)


class Player:
    """Its place in the script comes from the run's state, so a resumed run goes on from the right line."""

    def __init__(self, scope: Scope, file: str) -> None:
        # Resumed and queued runs have the project's root for their folder, wherever the command was typed.
        places = [folder / os.path.expanduser(file) for folder in (scope.project.folder, Path.cwd())]
        self.scope, self.path = scope, next(filter(Path.exists, places), places[0])
        data = parse_yaml(read_text(self.path), str(self.path))
        kind: Any = dict[str, tuple[str | Line, ...]] if isinstance(data, dict) else tuple[str | Line, ...]
        self.script = structure(data, kind, str(self.path))
        # Other steps' models take no lines from it.
        own = (usage for (_, model), usage in scope.state.spending.items() if model == f"script:{file}")
        self.place = count(sum(usage.requests for usage in own))

    def complete(self, request: Request, progress: Callable[[str], None]) -> Reply:
        state, step = self.scope.state, request.conversation or ""
        if isinstance(self.script, dict):
            lines, played = self.script.get(step, ()), state.conversations[step].replies if step else 0
        else:
            lines, played = self.script, next(self.place)
        if played >= len(lines):
            raise ProviderError(f"{self.path} has no reply left for '{step}'.")
        line = Line(lines[played]) if isinstance(lines[played], str) else lines[played]
        pieces = re.findall(r"\S+\s*|\s+", line.say) or [""]
        for piece in pieces:
            self.scope.sleep(line.seconds / len(pieces))
            progress(piece)
        calls = tuple(
            ToolCall(f"call_{played}_{index}", one.tool, one.arguments) for index, one in enumerate(line.calls)
        )
        return Reply(line.say, calls, usage=Usage(requests=1))
