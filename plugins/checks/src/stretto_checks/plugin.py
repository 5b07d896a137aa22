"""Runs checks at the end of a step and before a run completes, and says what they found."""

from collections.abc import Callable, Generator
from re import Match
from typing import TYPE_CHECKING, Any

from stretto import COMPLETE, Condition, FollowUp, Keys, Move, Scope, Step, StepResult, hookimpl, on_use
from stretto_checks.keys import PASSES, CheckKeys, CheckSettings

if TYPE_CHECKING:
    from stretto_checks.gates import Gates


_open: "Callable[[Scope], Gates]" = on_use("stretto_checks.gates:Gates")


def _gates(scope: Scope) -> "Gates":
    return scope.root.resource(_open)


@hookimpl
def stretto_settings() -> list[type]:
    return [CheckSettings]


@hookimpl
def stretto_keys() -> list[Keys]:
    return [Keys(Step, CheckKeys)]


@hookimpl
def stretto_conditions() -> list[Condition]:
    def holds(scope: Scope, match: Match[str], result: StepResult) -> bool:
        return _gates(scope).passes(scope, match[2].strip())

    return [Condition('passes("CMD")', PASSES, holds)]


@hookimpl
def stretto_prepare(scope: Scope) -> None:
    _gates(scope)


# Last, so that the workspace is set up.
@hookimpl(trylast=True)
def stretto_start(scope: Scope) -> None:
    _gates(scope).start()


@hookimpl
def stretto_instructions(scope: Scope) -> str:
    return _gates(scope).tell(scope)


# Last, because the other objections cost less to find.
@hookimpl(trylast=True)
def stretto_review(scope: Scope, result: StepResult) -> FollowUp | None:
    return _gates(scope).review(scope, result)


@hookimpl(wrapper=True)
def stretto_run_step(scope: Scope) -> Generator[None, StepResult | None, StepResult | None]:
    _gates(scope).before_step(scope)
    result = yield
    if result and not scope.step.agent:
        _gates(scope).after_step(scope, result)
    return result


@hookimpl(trylast=True)
def stretto_authorise(scope: Scope, action: object) -> str | None:
    completes = isinstance(action, Move) and action.target == COMPLETE and scope.parent is scope.root
    return _gates(scope).before_completing(scope) if completes else None


# Last, so that the workspace's plugin has recorded which files changed.
@hookimpl(trylast=True)
def stretto_finish(scope: Scope) -> dict[str, Any]:
    return _gates(scope).finish()
