"""`stretto doctor`."""

import platform
import shutil
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any, Literal, NamedTuple

import click

from stretto import (
    Command,
    CoreSettings,
    Failed,
    Plugins,
    Project,
    Run,
    RunCommand,
    Scope,
    State,
    Step,
    UsageError,
    Workflow,
    choose_model,
    describe,
    events,
    printable,
)
from stretto_cli.amounts import count
from stretto_cli.check import examine, known_workflows
from stretto_cli.installation import absent
from stretto_cli.probe import probe

GUARDS = {
    "checks": "nothing verifies a run's work",
    "git": "runs change your files directly",
    "journal": "runs cannot be resumed",
    "limits": "runs have no budget",
    "sandbox": "commands are not confined",
}
COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}


class Finding(NamedTuple):
    level: Literal["ok", "note", "FAIL"]
    text: str


class Trial(Run):
    """A run that is never executed, and so stores nothing."""

    def __init__(self, project: Project) -> None:
        start = events.RunStarted(
            run="doctor", task="", project=str(project.root), workflow=Workflow(name="", steps=())
        )
        super().__init__(project, State(start), start)
        self._warned: list[str] = []

    def emit(self, event: events.Event) -> None:
        super().emit(event)
        if isinstance(event, events.Notice) and event.level == "warning":
            self._warned.append(event.text)

    def warnings(self) -> Iterator[Finding]:
        """Those that plugins have given since the last call."""
        while self._warned:
            yield Finding("note", self._warned.pop(0))


@click.command(cls=RunCommand)
@click.option("--offline", is_flag=True, help="Send the model no request.")
@click.pass_obj
def doctor(plugins: Plugins, /, offline: bool, **options: Any) -> None:
    """Show what is set up and what is not, and with one small request whether the model can call a tool."""
    project = Project(options={**options, "retries": 1}, plugins=plugins)
    sound = _report("plugins", lambda: _plugins(plugins))
    # Everything else depends on the settings.
    if not _report("settings", lambda: _settings(project)):
        raise SystemExit(1)
    trial = Trial(project)
    with trial.scope as scope:
        sound &= _report("project", lambda: _project(project))
        sound &= _report("workflows", lambda: _workflows(project))
        sound &= _report("commands", lambda: _commands(scope))
        _report("commands", trial.warnings)
        sound &= _report("model", lambda: _model(scope, offline))
        _report("model", trial.warnings)
    raise SystemExit(0 if sound else 1)


def _report(topic: str, findings: Callable[[], Iterator[Finding]]) -> bool:
    """Prints each finding as it is made, and says whether all is well."""

    def guarded() -> Iterator[Finding]:
        try:
            yield from findings()
        except Exception as error:
            yield Finding("FAIL", describe(error))

    sound = True
    for level, text in guarded():
        sound &= level != "FAIL"
        lines = printable(text).replace("\n", "\n" + " " * 17)
        click.echo(f"{click.style(f'{level:4}', COLOURS[level])}  {topic:9}  {lines}")
    return sound


def _plugins(plugins: Plugins) -> Iterator[Finding]:
    working = [plugin for plugin in plugins.installed if not plugin.disabled and not plugin.error]
    versions = f"Stretto {version('stretto-core')} on Python {platform.python_version()}"
    yield Finding("ok", f"{versions}, with {len(working)} plugins and packs")
    yield from (Finding("FAIL", f"{one.name} is broken: {one.error}") for one in plugins.installed if one.error)
    for name in absent(plugins, GUARDS):
        yield Finding(
            "note", f"{name} is {'disabled' if name in plugins.disabled else 'not installed'}, so {GUARDS[name]}"
        )


def _settings(project: Project) -> Iterator[Finding]:
    _ = project.settings
    files = [file for file in (project.home / "config.yaml", project.root / ".stretto/config.yaml") if file.exists()]
    yield Finding("ok", " and ".join(map(str, files)) or f"defaults; yours would go in {project.home / 'config.yaml'}")


def _project(project: Project) -> Iterator[Finding]:
    if not (project.root / ".git").exists():
        yield Finding("note", f"{project.root} is not a git repository, so runs change its files directly")
    elif shutil.which("git"):
        yield Finding("ok", f"{project.root} is a git repository")
    else:
        yield Finding("FAIL", f"{project.root} is a git repository, but git is not on PATH")
    if checks := project.settings.values.get("checks"):
        yield Finding("ok", f"{count(len(checks), 'check')} in the settings")
    elif not absent(project.plugins, ["checks"]):
        yield Finding("note", "no checks: list your test command under `checks` in .stretto/config.yaml")
    yield Finding("ok", f"{count(len(project.catalog.microagents()), 'microagent')}")


def _workflows(project: Project) -> Iterator[Finding]:
    sound = []
    for name, must_work in (names := known_workflows(project)).items():
        try:
            yield from (Finding("note", doubt) for doubt in examine(project, project.catalog.workflow(name)))
            sound.append(name)
        except UsageError as error:
            yield Finding("FAIL" if must_work else "note", str(error))
    if sound or not names:
        yield Finding("ok", ", ".join(sound)) if sound else Finding("FAIL", "none is installed")


def _commands(scope: Scope) -> Iterator[Finding]:
    with scope.child(Step(name="doctor"), None) as step:
        result = step.command(Command("true", timeout=30))
    if result.exit_code != 0:
        raise Failed(f"a trial command failed: {result.output.strip()}")
    chosen = scope.settings.read(CoreSettings).runner
    runner = chosen or ("sandbox" if "sandbox" in scope.plugins.by_name("stretto_runners") else "local")
    if runner == "local" or (runner == "sandbox" and scope.settings.values.get("sandbox") is False):
        yield Finding("note", "they run unconfined")
    else:
        yield Finding("ok", f"a trial command ran in the runner '{runner}'")
    if not shutil.which("rg"):
        yield Finding("note", "ripgrep (rg) is not on PATH, so searches of a large project are slower")


def _model(scope: Scope, offline: bool) -> Iterator[Finding]:
    name = choose_model(scope.project)
    if scope.model(name).priced:
        yield Finding("ok", name)
    else:
        yield Finding("note", f"{name} has no known price, so its cost cannot be shown or limited")
    yield Finding("note", "not tried, because of --offline") if offline else Finding("ok", probe(scope, name))
