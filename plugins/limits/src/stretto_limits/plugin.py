"""Refuses the request, call or move that would take a run past a limit."""

from stretto import Move, Request, Scope, ToolCall, events, hookimpl
from stretto_limits.settings import LimitSettings


@hookimpl
def stretto_settings() -> list[type]:
    return [LimitSettings]


@hookimpl
def stretto_prepare(scope: Scope) -> None:
    from stretto_limits.budget import check_prices

    scope.run.budgeted = True
    check_prices(scope)


@hookimpl
def stretto_event(scope: Scope, event: events.Event) -> None:
    if not isinstance(event, events.Streamed):
        from stretto_limits.repeats import Repeats

        scope.resource(Repeats).observe(event)


@hookimpl
def stretto_authorise(scope: Scope, action: object) -> str | None:
    from stretto_limits import budget, repeats

    match action:
        case Request():
            return budget.exhausted(scope) or repeats.stuck(scope)
        case ToolCall():
            return repeats.refusal(scope, action)
        case Move():
            from stretto_limits.stalemate import check_progress

            check_progress(scope, action)
    return None
