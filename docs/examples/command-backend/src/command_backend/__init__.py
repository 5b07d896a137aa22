"""The backend `command:MODEL`, for a model behind a program, such as an organisation's gateway client.

The program reads one request as JSON and prints one reply: {"text": ..., "calls": [{"id", "name", "arguments"}]}.
"""

import json
import os
import subprocess
from collections.abc import Callable

from attrs import evolve, frozen

from stretto import (
    Backend,
    Model,
    ProviderError,
    Reply,
    Request,
    Scope,
    Unavailable,
    Usage,
    UsageError,
    hookimpl,
    setting,
    structure,
    unstructure,
)


@frozen
class CommandSettings:
    # Left at `project=False`: a cloned repository must not choose a program to run.
    model_command: tuple[str, ...] = setting((), "The program that answers requests, and its arguments.")


def connect(scope: Scope, name: str) -> Model:
    command = scope.settings.read(CommandSettings).model_command
    if not command:
        raise UsageError("Set model_command in ~/.stretto/config.yaml.")

    def complete(request: Request, progress: Callable[[str], None]) -> Reply:
        messages = [{"kind": type(message).__name__, **unstructure(message)} for message in request.messages]
        body = {"model": name, "system": request.system, "tools": unstructure(request.tools), "messages": messages}
        done = subprocess.run(command, input=json.dumps(body), capture_output=True, text=True, timeout=280)
        if done.returncode:
            raise (Unavailable if done.returncode == os.EX_TEMPFAIL else ProviderError)(done.stderr)
        reply = structure(json.loads(done.stdout), Reply, command[0])
        progress(reply.text)
        # A price that is not known is None, never zero.
        return evolve(reply, usage=Usage(requests=1, cost_usd=None))

    return Model(complete)


@hookimpl
def stretto_settings() -> list[type]:
    return [CommandSettings]


@hookimpl
def stretto_backends() -> list[Backend]:
    return [Backend("command", connect)]
