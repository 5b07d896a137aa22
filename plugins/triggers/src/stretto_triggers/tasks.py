"""Fires a microagent that has `inputs` on `/name`, with its inputs filled in."""

import json
import re
from collections.abc import Iterator, Sequence

from stretto import Activation, Cue, Microagent, Paused, Scope, Step, UsageError, paragraphs
from stretto_triggers.keys import TriggerKeys
from stretto_triggers.keywords import keywords_of, mentioned
from stretto_triggers.plugin import TriggerSettings

PLACEHOLDER = re.compile(r"\$\{([\w.-]+)\}|\{\{ *([\w.-]+) *\}\}")


def fire(scope: Scope, cue: Cue, microagents: Sequence[Microagent]) -> Iterator[Activation]:
    for task, command in _called(cue.text, microagents):
        yield Activation(
            task.name, task.source, f"command '{command}'", _fill(task.body, _values(scope, task, command))
        )


def gather_inputs(scope: Scope, tasks: Sequence[Microagent]) -> None:
    """Asks now for what the run is known to need, rather than pausing for it later."""
    start = scope.state.start
    instructions = (part.instruction for part in scope.project.walk(start.workflow) if isinstance(part, Step))
    for task, command in _called(paragraphs(start.task, *instructions), tasks):
        try:
            _values(scope, task, command)
        except Paused:
            options = " ".join(f"--input {name}=VALUE" for name, value, _ in _inputs(scope, task) if value is None)
            raise UsageError(f"{task.source}: {command} needs input. Add {options}.") from None


def _called(text: str, tasks: Sequence[Microagent]) -> Iterator[tuple[Microagent, str]]:
    if text:
        yield from mentioned(text, [(one, sorted((f"/{one.name}", *keywords_of(one)), key=_is_word)) for one in tasks])


def _is_word(keyword: str) -> bool:
    return not keyword.startswith("/")


def _inputs(scope: Scope, task: Microagent) -> Iterator[tuple[str, str | None, str]]:
    """Each input's name, its value if one is known, and the question to ask if not."""
    given = scope.settings.read(TriggerSettings).inputs
    for one in task.read(TriggerKeys).inputs:
        declared = {"name": one} if isinstance(one, str) else one
        name, about, default = declared["name"], declared.get("description"), declared.get("default")
        if default is None:
            default = "" if declared.get("required") is False else None
        elif not isinstance(default, str):
            default = json.dumps(default, ensure_ascii=False)
        yield name, given.get(name, default), f"/{task.name} needs {name}" + (f": {about}" if about else ".")


def _values(scope: Scope, task: Microagent, command: str) -> dict[str, str]:
    """A word that merely occurs in a text is no reason to stop a run for a question."""
    return {
        name: scope.root.ask(question) if value is None else value
        for name, value, question in _inputs(scope, task)
        if value is not None or not _is_word(command)
    }


def _fill(text: str, values: dict[str, str]) -> str:
    """One pass, so that a value stays as typed. An input that the text does not place is stated after it."""
    placed = {dollar or braces for dollar, braces in PLACEHOLDER.findall(text)}
    filled = PLACEHOLDER.sub(lambda match: values.get(match[1] or match[2], match[0]), text)
    return paragraphs(filled, *(f"{name}: {value}" for name, value in values.items() if value and name not in placed))
