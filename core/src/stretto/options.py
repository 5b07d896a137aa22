"""What every command that starts a run shares: options made from settings, and the attending of the run."""

import json
import signal
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn, get_origin

import attrs
import click

from stretto import events
from stretto.contributions import Kind
from stretto.documents import MAX_BYTES
from stretto.plugins import Plugins
from stretto.project import Project
from stretto.runs import Run
from stretto.settings import declared
from stretto.text import printable


class RunCommand(click.Command):
    """Adds each setting that has an option. The callback takes them as `**options`, None where not given."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if not self._settings:
            fields = [field for _, field in declared(ctx.ensure_object(Plugins)).values()]
            self._settings += [_option(field) for field in fields if field.metadata.get("option")]
        own = super().get_params(ctx)
        return [*own[: len(self.params)], *self._settings, *own[len(self.params) :]]

    @cached_property
    def _settings(self) -> list[click.Parameter]:
        return []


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
        click.echo(printable(event.text), err=True)
    elif isinstance(event, events.RunFinished):
        click.echo(printable(f"{event.outcome}. {event.reason}"), err=True)
