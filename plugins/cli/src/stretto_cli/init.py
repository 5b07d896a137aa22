"""`stretto init`. The explorer can only read: its reply is what gets saved."""

import json
import os
import re
from pathlib import Path
from typing import Any

import click

from stretto import Failed, FollowUp, Plugins, Project, Run, RunCommand, Scope, UsageError, attend, prompt
from stretto_cli.progress import Progress
from stretto_cli.solo import in_place, solo

NOTES = Path(".openhands/microagents/repo.md")
MARKER = re.compile(r"^\[[\w-]+:\w+\]\Z", re.MULTILINE)
TASK = "Write the notes that a coding agent needs before it works on this repository."


@click.command(cls=RunCommand)
@click.option("--json", "as_json", is_flag=True, help="Print each event as a line of JSON.")
@click.pass_obj
def init(plugins: Plugins, /, as_json: bool, **options: Any) -> None:
    """Have the explorer write .openhands/microagents/repo.md, and propose checks. Nothing is overwritten."""
    project = in_place(plugins, options)
    if problem := _obstacle(project):
        raise UsageError(problem)
    # Notes are wanted whether or not the project's tests pass today.
    project.settings.values.pop("checks", None)
    attend(Run.new(project, TASK, solo("init", project.catalog.agent("explorer"))), as_json)


def save_notes(scope: Scope, reply: str) -> FollowUp | None:
    # Models like to put a remark before a document, and a fence around it.
    heading = re.match(r"\s*(?:[^#`\s].*\n+)?(`{3,}(?:md|markdown)?\n+)?(?=# )", reply)
    if not heading and "\n" not in reply.strip():
        if scope.conversation.follow_ups["notes"]:
            raise Failed(f"The explorer's reply was not the notes, so {NOTES} was not written.")
        return FollowUp("notes", prompt(__file__, "init_again"))
    notes = reply[heading.end() :] if heading else reply
    notes = notes.rpartition("\n```")[0] or notes if heading and heading[1] else notes
    scope.once("saved", lambda: _write(scope.project, MARKER.sub("", notes.strip()).rstrip()))
    scope.root.resource(Progress).advice = _advice(Project(scope.project.root, plugins=scope.plugins))
    return None


def _advice(project: Project) -> str:
    advice = f"Wrote {NOTES}. Every agent will be sent it, so correct what is wrong, and commit it."
    try:
        from stretto_checks import propose
    except ImportError:
        return advice
    if project.settings.values.get("checks") or not (commands := propose(project.root)):
        return advice
    listed = "".join(f"\n  - {json.dumps(command, ensure_ascii=False)}" for command in commands)
    return f"{advice}\nSo that no run completes while these fail, add to .stretto/config.yaml:\n\nchecks:{listed}"


def _write(project: Project, notes: str) -> bool:
    if problem := _obstacle(project):
        raise Failed(problem)
    (project.root / NOTES).parent.mkdir(parents=True, exist_ok=True)
    with open(project.root / NOTES, "x", encoding="utf-8") as file:
        file.write(f"{notes}\n")
    return True


def _obstacle(project: Project) -> str | None:
    file = project.root / NOTES
    if os.path.lexists(file):
        return f"{file} already exists, and init never overwrites it. Move it away to have a new one written."
    if not Path(os.path.realpath(file)).is_relative_to(project.root):
        return f"{file.parent} leads outside the project, so nothing is written there."
    return None
