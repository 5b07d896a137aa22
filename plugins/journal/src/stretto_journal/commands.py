"""`stretto resume`, `runs`, `show` and `report`."""

from typing import Any

import click

from stretto import Plugins, Project, RunCommand, attend
from stretto_journal.resuming import resumed
from stretto_journal.store import find


@click.command(cls=RunCommand)
@click.argument("run", required=False)
@click.option("--answer", metavar="TEXT", help="The answer to the run's oldest open question.")
@click.option("--json", "as_json", is_flag=True, help="Print each event as a line of JSON.")
@click.pass_obj
def resume(plugins: Plugins, /, run: str | None, answer: str | None, as_json: bool, **options: Any) -> None:
    """Go on with a paused, interrupted, failed or killed RUN (by default, this project's latest)."""
    with resumed(find(Project(plugins=plugins), run), answer, options, plugins) as started:
        attend(started, as_json)
