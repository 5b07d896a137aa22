"""What every command that starts a run shares: options made from settings, and the attending of the run."""

import json
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, get_origin

import attrs
import click

from stretto import events
from stretto.contributions import Kind
from stretto.documents import MAX_BYTES
from stretto.plugins import Plugins
from stretto.project import Project
from stretto.runs import Run
from stretto.settings import declared
from stretto.text import printable, say

F = TypeVar("F", bound=Callable[..., Any])


class RunCommand(click.Command):
    """Adds each setting that has an option, unless the command has its own or is `without` it.

    The callback takes them as `**options`, None where not given.
    """

    def __init__(self, *arguments: Any, without: tuple[str, ...] = (), **named: Any) -> None:
        super().__init__(*arguments, **named)
        self._without, self._complete = {*without, *(one.name for one in self.params)}, False

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if not self._complete:
            fields = [one for _, one in declared(ctx.ensure_object(Plugins)).values() if one.name not in self._without]
            self.params += [_option(one) for one in fields if one.metadata.get("option")]
            self._complete = True
        return super().get_params(ctx)


def _option(field: "attrs.Attribute[Any]") -> click.Option:
    words = field.metadata["option"].split()
    names, metavar = [word for word in words if word[0] == "-"], next((word for word in words if word[0] != "-"), None)
    container = get_origin(field.type)

    def convert(_: click.Context, parameter: click.Parameter, value: Any) -> Any:
        if metavar is None:
            return not field.default if value else None
        if container is dict:
            if not all(pair.find("=") > 0 for pair in value):
                raise click.BadParameter(f"write it as {metavar}", param=parameter)
            value = dict(pair.split("=", 1) for pair in value)
        return value or None if container in (tuple, dict) else value

    return click.Option(
        [*names, field.name],
        # To click, False means that the value may be left out.
        is_flag=None if metavar else True,
        multiple=container in (tuple, dict),
        metavar=metavar,
        callback=convert,
        help=field.metadata["help"],
    )


def completer(kind: Kind) -> Callable[[click.Context, click.Parameter, str], list[Any]]:
    """Shell completion for a definition's name, or else for a file."""

    def complete(ctx: click.Context, _: click.Parameter, start: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        entries = Project(plugins=ctx.ensure_object(Plugins)).catalog.entries(kind)
        names = sorted({printable(entry.name) for entry in entries if entry.name.startswith(start)})
        return [*names] or [CompletionItem(start, type="file")]

    return complete


def definition_option(kind: Kind, help: str, default: str | None = None) -> Callable[[F], F]:
    """`-w` for a workflow, or `-a` for an agent."""
    names = f"-{kind[0]}", f"--{kind}"
    return click.option(*names, default=default, metavar="NAME_OR_FILE", shell_complete=completer(kind), help=help)


def read_task(argument: str) -> str:
    """`-` is standard input, of which just enough is read to tell that it is too long."""
    return sys.stdin.buffer.read(MAX_BYTES + 4).decode("utf-8-sig", "replace") if argument == "-" else argument


def on_interrupt(stop: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # `nohup` asks for a hang-up to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: stop())


def attend(run: Run, as_json: bool = False) -> NoReturn:
    """Executes a run for the person at the command line, and exits with its code."""
    run.attended = True
    on_interrupt(run.cancel)
    run.listeners.append(run.project.plugins.hook.stretto_display(scope=run.scope) or _print_essentials)
    if as_json:
        run.listeners.append(lambda event: print_json(events.dump_event(event), run.cancel))
    sys.exit(run.execute().exit_code)


def print_json(data: object, stop: Callable[[], None]) -> None:
    """When the reader goes away, as `head` does, that is an interruption and not a failure."""
    try:
        click.echo(json.dumps(data))
    except BrokenPipeError:
        stop()


def _print_essentials(event: events.Event) -> None:
    if isinstance(event, events.Notice):
        say(event.text, err=True)
    elif isinstance(event, events.RunFinished):
        say(f"{event.outcome}. {event.reason}", err=True)
