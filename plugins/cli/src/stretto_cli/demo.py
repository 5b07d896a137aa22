"""`stretto demo`."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from stretto import Plugins, Project, Rank, Run, UsageError, attend, fill, install_command, parse_yaml, read_text
from stretto_cli.progress import Progress
from stretto_cli.screen import Block, in_foreground

NEEDED = ("crew", "files", "markdown", "markers", "script", "shell", "yaml")
PREFACE = "The model in this demo is scripted. The tools, tests and routing are real, in a temporary folder."
TASK = "Splitting a bill loses cents. Fix the failing test."
PYTHON = shlex.quote(Path(sys.executable).name)


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print each event as a line of JSON.")
@click.pass_obj
def demo(plugins: Plugins, as_json: bool) -> None:
    """Run the default workflow on a sample project in a temporary folder, with a scripted model and no key."""
    if disabled := [name for name in NEEDED if name in plugins.disabled]:
        raise UsageError(f"Take {', '.join(disabled)} out of STRETTO_DISABLE: the demo cannot do without.")
    if missing := [f"./plugins/{name}" for name in NEEDED if all(one.name != name for one in plugins.installed)]:
        raise UsageError(f"The demo needs more plugins. In a clone of Stretto, run:\n  {install_command(*missing)}")
    # The script is written for the standard agents, which other packs could replace.
    for pack in plugins.packs:
        pack.folder = pack.folder if pack.rank == Rank.STANDARD else None
    checked = plugins.manager.has_plugin("checks")
    with TemporaryDirectory(prefix="stretto-demo-", ignore_cleanup_errors=True) as folder:
        _isolate(Path(folder, "home"))
        root = _sample_project(Path(folder, "bill"), checked)
        # The commands are fixed and harmless, so they run where there is no sandbox too.
        options: dict[str, Any] = {"override_model": "script:demo.json", "runner": "local"}
        options |= {"checks": [f"{PYTHON} -m unittest"]} if checked else {}
        project = Project(root, options, plugins)
        # Where git is missing, a repository around the temporary folder would be taken for the project.
        project.root = project.folder
        run = Run.new(project, TASK)
        progress = run.scope.resource(Progress)
        progress.kept = False
        progress.screen.write(Block(PREFACE, "bold"), Block(f"Task: {TASK}"), Block())
        try:
            attend(run, as_json)
        finally:
            progress.screen.write(
                Block(),
                Block("The sample project is gone now. In a project of your own:", "bold"),
                Block('stretto doctor\nstretto run "fix the failing test"', "cyan", "  ", verbatim=True),
            )


def _isolate(home: Path) -> None:
    """From here on, this process neither reads nor writes anything of the user's."""
    home.mkdir()
    for name in [name for name in os.environ if name.startswith(("STRETTO_", "XDG_", "GIT_", "PYTHON", "VIRTUAL_ENV"))]:
        del os.environ[name]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    os.environ.update(HOME=str(home), PATH=path, PYTHONDONTWRITEBYTECODE="1")


def _sample_project(root: Path, checked: bool) -> Path:
    # A person needs a moment to follow each reply; a log does not.
    pace = 0.2 if in_foreground(sys.stderr) else 0
    script = {
        step: [{**line, "seconds": pace} for line in lines if not line.pop("caught_by_a_check", False) or checked]
        for step, lines in _sample("script.yaml").items()
    }
    for name, text in {**_sample("files.yaml"), "demo.json": json.dumps(script)}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    if shutil.which("git"):
        identity = ["-c", "user.name=Stretto", "-c", "user.email=demo@example.com", "-c", "commit.gpgsign=false"]
        for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Split a bill"]):
            subprocess.run(["git", *arguments], cwd=root, capture_output=True, check=False)
    return root


def _sample(name: str) -> Any:
    file = Path(__file__).parent / "sample" / name
    return parse_yaml(fill(read_text(file), {"python": PYTHON}.get), str(file))
