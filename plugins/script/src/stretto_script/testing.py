"""Pytest fixtures for plugin authors: a scripted model, and a scratch project to run it in."""

import os
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path
from typing import Any

import pytest
from attrs import evolve

import stretto
from stretto import Backend, Model, Plugins, Reply, Request, Run, ToolCall, ToolResult, Usage, events, hookimpl

Answer = str | ToolCall | Reply | Exception
_ids = count(1)


def call(tool: str, /, **arguments: object) -> ToolCall:
    return ToolCall(f"call_{next(_ids)}", tool, arguments)


def told(request: Request) -> str:
    """Everything that the model reads in a request, tool definitions aside."""
    return "\n".join([request.system, *(message.text for message in request.messages)])


class ScriptedModel:
    """The backend `test`. It answers with `script(...)` in order, or with `respond`, and keeps the `requests`."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.answers: list[Answer] = []
        self.respond: Callable[[Request], Answer] = self._next
        self.priced = True
        self.context_window: int | None = None

    def script(self, *answers: Answer) -> None:
        """Text is a final message, a `call(...)` is a tool call, and an exception is raised."""
        self.answers += answers

    @hookimpl
    def stretto_backends(self) -> list[Backend]:
        return [Backend("test", lambda scope, name: Model(self._complete, self.priced, self.context_window))]

    def _next(self, request: Request) -> Answer:
        if not self.answers:
            raise stretto.ProviderError(f"No reply is scripted for: {request.messages[-1].text}")
        return self.answers.pop(0)

    def _complete(self, request: Request, progress: Callable[[str], None]) -> Reply:
        self.requests.append(request)
        answer = self.respond(request)
        if isinstance(answer, Exception):
            raise answer
        if not isinstance(answer, Reply):
            reply = Reply(answer) if isinstance(answer, str) else Reply(calls=(answer,))
            answer = evolve(reply, usage=Usage(requests=1, cost_usd=0.0 if self.priced else None))
        progress(answer.text)
        return answer


class Scratch:
    """An empty project with a home folder of its own. Every installed plugin takes part, and so do `plugins`."""

    def __init__(self, base: Path, model: ScriptedModel) -> None:
        self.root, self.home, self.model = base / "project", base / "home", model
        self.root.mkdir()
        self.home.mkdir()
        self.plugins: list[object] = []
        self.events: list[events.Event] = []

    def write(self, path: str, content: str | bytes = "") -> Path:
        """Text is dedented. A path that starts with `~/` is in the home folder."""
        file = self.home / path[2:] if path.startswith("~/") else self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return file

    def git(self, *arguments: str) -> str:
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.root, text=True)

    def commit(self) -> None:
        """Makes the project a git repository, and commits all of its files."""
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Start")

    def project(self, **options: Any) -> stretto.Project:
        return stretto.Project(self.root, options, Plugins(self.model, *self.plugins))

    def run(self, task: str = "Do the work", *, flow: str = "", **options: Any) -> events.RunFinished:
        """Takes the arguments of `stretto.run`. `flow` is the text of a workflow file."""
        if flow:
            options["workflow"] = str(self.write("~/flow.yaml", flow))
        self.events = []
        plugins = [self.model, *self.plugins]
        return stretto.run(task, folder=self.root, plugins=plugins, on_event=self.events.append, **options)

    def resume(self, answer: str | None = None, **options: Any) -> events.RunFinished:
        """Goes on from `events`, after a trip through their stored form."""
        history = [events.load_event(events.dump_event(event)) for event in self.events]
        run = Run.resume(history, answer, options, Plugins(self.model, *self.plugins))
        run.listeners.append(self.events.append)
        return run.execute()

    def use(self, *calls: ToolCall, tools: Iterable[str] | None = None, **options: Any) -> list[ToolResult]:
        """What the model gets when an agent with these tools (by default, those called) makes the calls."""
        agent = stretto.Agent(name="user", tools=tuple(dict.fromkeys(tools or (one.name for one in calls))))
        self.model.script(*calls, "Done.")
        workflow = stretto.Workflow(name="use", steps=(stretto.Step(name="use", agent=agent),))
        finished = self.run(workflow=workflow, **options)
        assert finished.outcome == "completed", finished.reason
        return [message for message in self.model.requests[-1].messages if isinstance(message, ToolResult)]

    def stretto(self, *arguments: str, input: str = "") -> subprocess.CompletedProcess[str]:
        """Runs the real command. It cannot see the scripted model: give it `-m script:FILE`."""
        command = [sys.executable, "-m", "stretto", *arguments]
        done = subprocess.run(command, cwd=self.root, input=input, capture_output=True, text=True, timeout=300)
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        return done


@pytest.fixture
def scripted_model() -> ScriptedModel:
    return ScriptedModel()


@pytest.fixture
def scratch(tmp_path: Path, scripted_model: ScriptedModel, monkeypatch: pytest.MonkeyPatch) -> Scratch:
    project = Scratch(tmp_path.resolve(), scripted_model)
    # No test may reach a real provider, or a user's own settings, by accident.
    for name in list(os.environ):
        if name.startswith(("STRETTO_", "ANTHROPIC_", "OPENAI_", "OLLAMA_", "XDG_", "GIT_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(project.home))
    monkeypatch.setenv("STRETTO_MODEL", "test:model")
    monkeypatch.chdir(project.root)
    return project
