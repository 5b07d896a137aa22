"""Fires a microagent that has `inputs` on `/name`, with its inputs filled in."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from stretto import Activation, Cue, Microagent, Paused, Scope, Step, UsageError, paragraphs
from stretto_triggers.keys import TriggerKeys
from stretto_triggers.keywords import keywords_of, mentioned
from stretto_triggers.plugin import TriggerSettings

PLACEHOLDER = re.compile(r"\$\{([\w.-]+)\}|\{\{ *([\w.-]+) *\}\}")


def fire(scope: Scope, cue: Cue, microagents: Sequence[Microagent]) -> Iterator[Activation]:
    for task, command in _called(cue.text, microagents):
        values = {one["name"]: _value(scope, task, one) for one in _inputs(task)}
        yield Activation(task.name, task.source, f"command '{command}'", _fill(task.body, values))


def gather_inputs(scope: Scope, tasks: Sequence[Microagent]) -> None:
    """Asks now for what the run is known to need, rather than pausing for it later."""
    start = scope.state.start
    instructions = (part.instruction for part in scope.project.walk(start.workflow) if isinstance(part, Step))
    for task, command in _called(paragraphs(start.task, *instructions), tasks):
        try:
            for declared in _inputs(task):
                _value(scope, task, declared)
        except Paused:
            given = scope.settings.read(TriggerSettings).inputs
            missing = (one["name"] for one in _inputs(task) if one["name"] not in given and _default(one) is None)
            options = " ".join(f"--input {name}=VALUE" for name in missing)
            raise UsageError(f"{task.source}: {command} needs input. Add {options}.") from None


def _called(text: str, tasks: Sequence[Microagent]) -> Iterator[tuple[Microagent, str]]:
    if text:
        yield from mentioned(text, [(one, (f"/{one.name}", *keywords_of(one))) for one in tasks])


def _inputs(task: Microagent) -> list[dict[str, Any]]:
    return [{"name": one} if isinstance(one, str) else one for one in task.read(TriggerKeys).inputs]


def _default(declared: dict[str, Any]) -> str | None:
    if (default := declared.get("default")) is not None:
        return str(default).lower() if isinstance(default, bool) else str(default)
    return "" if declared.get("required") is False else None


def _value(scope: Scope, task: Microagent, declared: dict[str, Any]) -> str:
    name, about = declared["name"], declared.get("description")
    if (value := scope.settings.read(TriggerSettings).inputs.get(name, _default(declared))) is not None:
        return value
    return scope.root.ask(f"/{task.name} needs {name}" + (f": {about}" if about else "."))


def _fill(text: str, values: dict[str, str]) -> str:
    """One pass, so that a value stays as typed. An input that the text does not place is stated after it."""
    placed = {dollar or braces for dollar, braces in PLACEHOLDER.findall(text)}
    filled = PLACEHOLDER.sub(lambda match: values.get(match[1] or match[2], match[0]), text)
    return paragraphs(filled, *(f"{name}: {value}" for name, value in values.items() if value and name not in placed))
