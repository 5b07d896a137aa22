"""Chooses a step's model, and makes requests to it until one succeeds."""

import random
import time
from itertools import count
from typing import TYPE_CHECKING

from attrs import evolve

from stretto import events
from stretto.errors import AccountError, Failed, Paused, Unavailable, UsageError, unknown
from stretto.messages import Reply, Request
from stretto.settings import CoreSettings
from stretto.text import encodable
from stretto.waiting import Background

if TYPE_CHECKING:
    from stretto.project import Project
    from stretto.scope import Scope


def choose_model(project: "Project", own: str | None = None) -> str:
    """The full `provider:model` for a step whose own choice, or whose agent's, is `own`."""
    settings, backends = project.settings.read(CoreSettings), project.plugins.backends
    if not backends:
        raise UsageError(
            "No model backend is installed. Install one, such as plugins/anthropic in Stretto's repository."
        )
    name = settings.override_model or own or settings.model
    name = name or next((f"{one.name}:{model}" for one in backends.values() if (model := one.default())), None)
    if not name:
        ways = "".join(f"\n  {backend.setup}" for backend in backends.values() if backend.setup)
        raise UsageError(f"No model is set up. Do one of these:{ways}\nA chat subscription is not an API key.")
    aliases = {alias: f"{one.name}:{model}" for one in backends.values() for alias, model in one.aliases.items()}
    for table in (settings.aliases, aliases):
        name = table.get(name, name)
    provider, _, model = name.partition(":")
    if not model:
        raise UsageError(f"{unknown('model', name, [*aliases, *settings.aliases])} Or write it as provider:model.")
    if provider not in backends:
        raise UsageError(f"{name}: {unknown('backend', provider, backends)}")
    return name


def complete(scope: "Scope", request: Request) -> Reply:
    settings = scope.settings.read(CoreSettings)
    for attempt in count():
        scope.check_cancelled()
        if reason := scope.plugins.hook.stretto_authorise(scope=scope, action=request):
            raise Paused(reason)
        try:
            reply = _attempt(scope, request, settings.idle_timeout)
            break
        except AccountError as error:
            error.model = request.model
            raise
        except Unavailable as error:
            if attempt >= settings.retries:
                lasting = AccountError(f"{request.model} failed {attempt + 1} times in a row: {error}")
                lasting.model = request.model
                raise lasting from None
            seconds = max(error.retry_after or 0, min(0.25 * 2**attempt, 60) * random.uniform(1, 1.25))
            scope.emit(
                events.Retrying(
                    model=request.model, reason=str(error), seconds=seconds, rate_limited=error.rate_limited
                )
            )
            scope.sleep(seconds)
    reply = evolve(reply, model=request.model, text=encodable(reply.text))
    scope.emit(events.Replied(reply=reply, conversation=request.conversation))
    if reply.stop == "refused":
        raise Failed(f"{request.model} declined to answer. {reply.text}".strip())
    return reply


def _attempt(scope: "Scope", request: Request, patience: float) -> Reply:
    model, heard, abandoned = scope.model(request.model), time.monotonic(), False

    def progress(text: str) -> None:
        nonlocal heard
        if abandoned:
            raise Unavailable("abandoned")
        heard = time.monotonic()
        if text and request.conversation is not None:
            scope.emit(events.Streamed(text=text))

    def check() -> None:
        scope.check_cancelled()
        if time.monotonic() - heard > patience:
            raise Unavailable(f"nothing arrived for {patience:g} seconds")

    try:
        return Background(lambda: model.complete(request, progress)).result(check)
    finally:
        abandoned = True
