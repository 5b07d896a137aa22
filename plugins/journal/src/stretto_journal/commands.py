"""`stretto resume`, `runs`, `show` and `report`."""

import json
from pathlib import Path
from typing import Any

import click
from attrs import asdict

from stretto import Plugins, Project, RunCommand, UsageError, attend, money, say, warn
from stretto_journal.resuming import resumed
from stretto_journal.store import Summary, find, journals
from stretto_journal.wording import moment


@click.command(cls=RunCommand)
@click.argument("run", required=False)
@click.option("--answer", metavar="TEXT", help="The answer to the run's oldest open question.")
@click.option("--json", "as_json", is_flag=True, help="Print each event as a line of JSON.")
@click.pass_obj
def resume(plugins: Plugins, /, run: str | None, answer: str | None, as_json: bool, **options: Any) -> None:
    """Go on with a paused, interrupted, failed or killed RUN (by default, this project's latest)."""
    with resumed(find(Project(plugins=plugins), run), answer, options, plugins) as started:
        attend(started, as_json)


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print an array of objects.")
@click.pass_obj
def runs(plugins: Plugins, as_json: bool) -> None:
    """List this project's runs, newest first."""
    rows = []
    for journal in journals(Project(plugins=plugins)):
        try:
            rows.append(_row(journal.summary()))
        except UsageError as error:
            warn(str(error))
    if as_json:
        return click.echo(json.dumps(rows, indent=2))
    if not rows:
        return click.echo("There are no runs in this project yet.", err=True)
    width = max(len(row["run"]) for row in rows)
    for row in rows:
        cost = money(row["usage"]["cost_usd"]) if row["usage"] else ""
        line = f"{row['run']:{width}}  {moment(row['started'])}  {row['state']:11} {cost:>8}  {row['task'][:60]}"
        say(line)


def _row(summary: Summary) -> dict[str, Any]:
    end = summary.finished
    return {
        "run": summary.run,
        "state": summary.state,
        "outcome": end and end.outcome,
        "reason": end and end.reason,
        "task": summary.title,
        "workflow": summary.workflow,
        "started": summary.started,
        "branch": end and end.details.get("branch"),
        "usage": end and asdict(end.usage),
    }


@click.command()
@click.argument("run", required=False)
@click.option("--markdown", is_flag=True, help="Print it as a pull request's body.")
@click.pass_obj
def show(plugins: Plugins, run: str | None, markdown: bool) -> None:
    """Sum up RUN (by default, this project's latest)."""
    from stretto_journal.pages import render
    from stretto_journal.story import Story

    story = Story(find(Project(plugins=plugins), run))
    click.echo(render(__file__, "show.md" if markdown else "show.txt", story=story).strip())


@click.command()
@click.argument("run", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Where to write it; - is standard output.  [default: in $STRETTO_HOME/reports]",
)
@click.pass_obj
def report(plugins: Plugins, run: str | None, output: Path | None) -> None:
    """Write RUN (by default, this project's latest) as one self-contained page of HTML, and print where."""
    from stretto_journal import pages

    project, name = Project(plugins=plugins), "latest"
    # Without a run, another plugin may have a page to offer, through a hook that has no specification.
    offered = getattr(plugins.hook, "stretto_report", None) if run is None else None
    if not (page := offered and next(iter(offered(project=project)), None)):
        journal = find(project, run)
        name, page = journal.id, pages.report(project, journal)
    if output == Path("-"):
        return click.echo(page.encode())
    output = output or project.home / "reports" / f"{name}.html"
    output.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    output.write_text(page, encoding="utf-8")
    say(str(output))
