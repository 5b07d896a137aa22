"""`stretto chat`: a run of one step, in which each reply is answered by the person."""

from typing import Any

import click

from stretto import (
    MAX_BYTES,
    Plugins,
    Question,
    Run,
    RunCommand,
    Scope,
    UsageError,
    attend,
    choose_model,
    definition_option,
    say,
)
from stretto_cli.editor import edit
from stretto_cli.questions import Keyboard, at_terminal
from stretto_cli.solo import in_place, solo


@click.command(cls=RunCommand)
@definition_option("agent", "The agent; coder if none.", "coder")
@click.option("--json", "as_json", is_flag=True, help="Print each event as a line of JSON.")
@click.pass_obj
def chat(plugins: Plugins, /, agent: str, as_json: bool, **options: Any) -> None:
    """Talk with one agent, which works directly on your files. Without a terminal, each line of input is a message."""
    project = in_place(plugins, options)
    partner = project.catalog.agent(agent)
    # Nobody should type a long message only to learn that there is no model.
    model = choose_model(project, partner.model)
    say(f"Chat with {partner.name} on {model}, in {project.root}. Ctrl+D ends it.", err=True)
    if first := edit() if at_terminal() else _piped_line():
        attend(Run.new(project, first, solo("chat", partner)), as_json)


def next_message(scope: Scope) -> Question | None:
    """The message is read before it is asked for, because the end of input ends a chat well, and a question badly."""
    if not scope.run.attended:
        return None
    keyboard = scope.root.resource(Keyboard)
    if not (message := scope.wait(keyboard.read if at_terminal() else _piped_line)):
        return None
    keyboard.typed.append(message)
    return Question("Your next message?")


def _piped_line() -> str | None:
    # Unbuffered: a thread that is abandoned while it holds a buffer's lock aborts the interpreter's exit.
    with open(0, "rb", buffering=0, closefd=False) as stream:
        while line := stream.readline(MAX_BYTES + 2):
            if len(line.rstrip(b"\r\n")) > MAX_BYTES:
                raise UsageError("A message is larger than the limit of 1 MB. Put it in a file, and name that.")
            if message := line.decode("utf-8-sig", errors="replace").strip():
                return message
    return None
