"""`stretto doctor`."""

import platform
import shutil
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import click

import stretto
from stretto import (
    Command,
    Plugins,
    Project,
    Prompt,
    ProviderError,
    Request,
    Run,
    RunCommand,
    Scope,
    State,
    Step,
    Workflow,
    events,
    prompt,
    tool,
)
from stretto_cli.amounts import count, spent
from stretto_cli.check import Finding, examine

GUARDS = {
    "checks": "nothing verifies a run's work",
    "git": "runs change your files directly",
    "journal": "runs cannot be resumed",
    "limits": "runs have no budget",
    "sandbox": "commands are not confined",
}
COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


class Trial(Run):
    """A run that is never executed, and so stores nothing."""

    def emit(self, event: events.Event) -> None:
        super().emit(event)
        if isinstance(event, events.Notice) and event.level == "warning":
            _print("warning", "", event.text)


@click.command(cls=RunCommand)
@click.option("--offline", is_flag=True, help="Send the model no request.")
@click.pass_obj
def doctor(plugins: Plugins, /, offline: bool, **options: Any) -> None:
    """Show what is set up and what is not, and with one small request whether the model can call a tool."""
    project = Project(options={**options, "retries": 1}, plugins=plugins)
    sound = _report("plugins", _plugins(plugins))
    # Everything else depends on the settings.
    if not _report("settings", _settings(project)):
        raise SystemExit(1)
    start = events.RunStarted(run="doctor", task="", project=str(project.root), workflow=Workflow(name="", steps=()))
    with Trial(project, State(start), start).scope as scope:
        sound &= _report("project", _project(project))
        sound &= _report("workflows", examine(project))
        sound &= _report("commands", _commands(scope))
        sound &= _report("model", _model(scope, offline))
    raise SystemExit(0 if sound else 1)


def _report(topic: str, findings: Iterator[Finding]) -> bool:
    """Prints each finding as it is made, and says whether all is well."""
    sound = True
    try:
        for level, text in findings:
            _print(level, topic, text)
            sound &= level != "error"
    except Exception as error:
        _print("error", topic, stretto.describe(error))
        return False
    return sound


def _print(level: str, topic: str, text: str) -> None:
    lines = stretto.printable(text).replace("\n", "\n" + " " * 20)
    click.echo(f"{click.style(f'{level:7}', COLOURS[level])}  {topic:9}  {lines}")


def _plugins(plugins: Plugins) -> Iterator[Finding]:
    enabled = [plugin.name for plugin in plugins.installed if not plugin.disabled]
    yield "ok", f"Stretto {version('stretto-core')} on Python {platform.python_version()}, {len(enabled)} plugins"
    yield from (("error", f"{one.name} is broken: {one.error}") for one in plugins.installed if one.error)
    for name, risk in GUARDS.items():
        if name not in enabled:
            yield "warning", f"{name} is {'disabled' if name in plugins.disabled else 'not installed'}, so {risk}"


def _settings(project: Project) -> Iterator[Finding]:
    _ = project.settings
    files = [file for file in (project.home / "config.yaml", project.root / ".stretto/config.yaml") if file.exists()]
    yield "ok", " and ".join(map(str, files)) or f"defaults; yours would go in {project.home / 'config.yaml'}"


def _project(project: Project) -> Iterator[Finding]:
    if not (project.root / ".git").exists():
        yield "warning", f"{project.root} is not a git repository, so runs change its files directly"
    elif shutil.which("git"):
        yield "ok", f"{project.root} is a git repository"
    else:
        yield "error", f"{project.root} is a git repository, but git is not on PATH"
    if checks := project.settings.values.get("checks"):
        yield "ok", f"{count(len(checks), 'check')} in the settings"
    elif project.plugins.manager.has_plugin("checks"):
        yield "warning", "no checks: list your test command under `checks` in .stretto/config.yaml"
    yield "ok", count(len(project.catalog.microagents()), "microagent")


def _commands(scope: Scope) -> Iterator[Finding]:
    with scope.child(Step(name="doctor"), None) as step:
        result = step.command(Command("true", timeout=30))
    runner = scope.project.runner and scope.project.runner.name
    if result.exit_code != 0:
        yield "error", f"a trial command failed: {result.output.strip()}"
    elif runner == "local" or (runner == "sandbox" and scope.settings.values.get("sandbox") is False):
        yield "warning", "they run unconfined"
    else:
        yield "ok", f"a trial command ran in the runner '{runner}'"
    if not shutil.which("rg"):
        yield "warning", "ripgrep (rg) is not on PATH, so searches of a large project are slower"


def _model(scope: Scope, offline: bool) -> Iterator[Finding]:
    name = stretto.choose_model(scope.project)
    if scope.model(name).priced:
        yield "ok", name
    else:
        yield "warning", f"{name} has no known price, so its cost cannot be shown or limited"
    yield ("warning", "not tried, because of --offline") if offline else ("ok", probe(scope, name))


def report_ready(word: str) -> str:
    """Reports that you are ready."""
    return word


def probe(scope: Scope, model: str) -> str:
    """Says what went well, or raises an error that says what did not."""
    spec = tool(report_ready).spec
    reply = scope.complete(Request(model, "You test a connection.", (Prompt(prompt(__file__, "probe")),), (spec,)))
    for call in reply.calls:
        if call.name == spec.name and isinstance(call.arguments, dict) and "word" in call.arguments:
            return f"the model called a tool ({spent(reply.usage)})"
    if reply.calls:
        said = f"{reply.calls[0].name}({reply.calls[0].arguments})"
        problem = "The model made a call, but with the wrong name or arguments. Choose a stronger model."
    elif spec.name in (said := reply.text) and any(sign in said for sign in "{<("):
        problem = (
            "The call came back as plain text, so no tool would ever run. The server is not parsing this model's calls:"
            " give it the tool parser or chat template that matches the model (--enable-auto-tool-choice and"
            " --tool-call-parser in vLLM, --jinja in llama.cpp)."
        )
    elif reply.stop == "cut":
        problem = "The reply reached the output limit before any call. Raise the server's limit."
    else:
        problem = "The model called no tool. It may not support tools, or the server's chat template may drop them."
    raise ProviderError(f"{problem}\nIt replied: {said[:300].strip() or '(nothing)'}")
