"""Options that several commands have."""

from functools import partial

import click

from stretto import completer

json_option = click.option("--json", "as_json", is_flag=True, help="Print each event as a line of JSON.")
agent_option = partial(click.option, "-a", "--agent", metavar="NAME_OR_FILE", shell_complete=completer("agent"))
