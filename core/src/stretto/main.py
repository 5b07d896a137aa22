"""The `stretto` command, and `stretto run`."""

import gc
import io
import os
import sys
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any, cast

import click

from stretto.contributions import Subcommand
from stretto.errors import Interrupted, StrettoError, UsageError
from stretto.events import EXIT_CODES
from stretto.listing import list_command
from stretto.options import RunCommand, attend, definition_option, read_task
from stretto.plugins import Plugins
from stretto.project import Project
from stretto.runs import Run
from stretto.text import printable

M_ARENA_MAX = -8


class Root(click.Group):
    """Lists plugins' commands from their declarations, and imports one only to call it."""

    def _declared(self, ctx: click.Context) -> dict[str, Subcommand]:
        return ctx.ensure_object(Plugins).by_name("stretto_commands")

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *self._declared(ctx)})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        ctx.ensure_object(Plugins)
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        declared = self._declared(ctx).get(cmd_name)
        return cast("click.Command", resolve_name(declared.target)) if declared else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        helps = {name: command.help for name, command in self._declared(ctx).items()}
        helps |= {name: command.get_short_help_str(80) for name, command in self.commands.items()}
        with formatter.section("Commands"):
            formatter.write_dl(sorted(helps.items()))


@click.command("run", cls=RunCommand)
@click.argument("task")
@definition_option("workflow", "The workflow to run.")
@definition_option("agent", "One agent to run instead.")
@click.option("--json", "as_json", is_flag=True, help="Print each event as a line of JSON.")
@click.pass_obj
def run_command(
    plugins: Plugins, /, task: str, workflow: str | None, agent: str | None, as_json: bool, **options: Any
) -> None:
    """Run a workflow, or one agent, on TASK (- reads standard input)."""
    attend(Run.new(Project(options=options, plugins=plugins), read_task(task), workflow, agent), as_json)


@click.group(
    "stretto", cls=Root, commands=[run_command, list_command], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="stretto-core", prog_name="stretto")
def root() -> None:
    """Runs coding agents through workflows: implement, review, fix, verify."""
    import ctypes

    # glibc reserves 64 MB for each thread's own heap, so under `ulimit -v` few could start. Other C libraries do not.
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Most of what is allocated lives to the end, so looking for garbage often, or on the way out, is wasted time.
    gc.set_threshold(20_000)
    code = _exit_code()
    gc.freeze()
    with suppress(OSError):
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        if code != EXIT_CODES["interrupted"]:
            sys.exit(code)
    # Python would put its own code in place of ours for a closed pipe, and wait for the threads of an abandoned call.
    os._exit(code or 0)


def _exit_code() -> Any:
    try:
        return root.main(prog_name="stretto", standalone_mode=False)
    except SystemExit as exit:
        return exit.code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, Interrupted):
        return EXIT_CODES["interrupted"]
    except (StrettoError, OSError) as error:
        click.echo(f"error: {printable(str(error))}", err=True)
        return 2 if isinstance(error, UsageError) else 1
