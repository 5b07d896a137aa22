"""Refuses the request, call or move that would take a run past a limit."""

from stretto import Move, Request, Scope, ToolCall, hookimpl
from stretto_limits import budget


@hookimpl
def stretto_settings() -> list[type]:
    return [budget.LimitSettings]


@hookimpl
def stretto_prepare(scope: Scope) -> None:
    scope.run.budgeted = True
    budget.check_prices(scope)


@hookimpl
def stretto_authorise(scope: Scope, action: object) -> str | None:
    from stretto_limits import repeats, stalemate

    match action:
        case Request():
            budget.check_spending(scope)
            return scope.resource(repeats.Repeats).refuse_request() if action.conversation else None
        case ToolCall():
            return scope.resource(repeats.Repeats).refuse_call(action)
        case Move():
            stalemate.check_progress(scope, action)
    return None
