"""Routes on statuses, and makes sure that silence is never success."""

from collections.abc import Generator
from re import Match

from attrs import evolve

from stretto import (
    COMPLETE,
    Agent,
    Condition,
    Failed,
    FollowUp,
    Keys,
    Move,
    Question,
    Scope,
    Step,
    StepResult,
    hookimpl,
    paragraphs,
    prompt,
)
from stretto_markers.keys import AgentKeys, StepKeys
from stretto_markers.reading import BAD_ENDS, read_status, same
from stretto_markers.telling import choices, named_statuses, patterns

UNMARKED = "reply without a status"


@hookimpl
def stretto_keys() -> list[Keys]:
    return [Keys(Agent, AgentKeys), Keys(Step, StepKeys)]


# Last, because any word is a status unless another plugin gives it a meaning.
@hookimpl(trylast=True)
def stretto_conditions() -> list[Condition]:
    return [
        Condition("always", "always", lambda scope, match, result: True),
        Condition('status("TEXT")', r'status\("(.+)"\)', _holds, Match.groups),
        Condition("STATUS", r"([\w-]+)", _holds, Match.groups, _read),
    ]


def _holds(scope: Scope, match: Match[str], result: StepResult) -> bool:
    if result.status is None or not same(result.status, match[1]):
        return False
    # Where a step tells `fixed` from `done`, each takes only its own transition.
    status = result.status.casefold()
    return status == match[1].casefold() or status not in map(str.casefold, named_statuses(scope))


def _read(scope: Scope, text: str) -> str | None:
    return read_status(text, named_statuses(scope), patterns(scope))


@hookimpl(trylast=True)
def stretto_instructions(scope: Scope) -> str:
    explanation = prompt(__file__, "required" if named_statuses(scope) else "optional", choices=choices(scope))
    return paragraphs(explanation, scope.render(scope.step.read(StepKeys).status_rules_prompt).strip())


@hookimpl(tryfirst=True)
def stretto_review(scope: Scope, result: StepResult) -> FollowUp | Question | None:
    keys, named, status = scope.step.read(StepKeys), named_statuses(scope), result.status
    is_named = status is not None and any(same(status, one) for one in named)
    if status and same(status, "blocked") and not is_named:
        return Question(_whole(scope, result.text))
    if is_named or not named or (not keys.statuses and scope.route(result)):
        return None
    if not scope.conversation.follow_ups["status"]:
        scope.record(UNMARKED, result.text)
        return FollowUp("status", prompt(__file__, "missing", choices=choices(scope)))
    if status is None and keys.on_no_status:
        return None
    problem = f"reported '{status}', which it cannot route on" if status else "reported no status"
    raise Failed(f"Step '{result.step}' {problem}, even when asked. It needs one of: {', '.join(named)}.")


def _whole(scope: Scope, text: str) -> str:
    """An agent that is asked for its status often gives just that, and its findings must not be lost."""
    earlier = scope.recall(UNMARKED)
    return paragraphs(earlier, text) if earlier and "\n" not in text.strip() else text


@hookimpl(wrapper=True)
def stretto_run_step(scope: Scope) -> Generator[None, StepResult | None, StepResult | None]:
    if not (result := (yield)):
        return None
    result, keys = evolve(result, text=_whole(scope, result.text)), scope.step.read(StepKeys)
    if not (rule := keys.on_no_status) or result.status is not None:
        return result
    # A step with no transitions needs no status, unless it lists some.
    if scope.route(result) if scope.step.transitions else not keys.statuses:
        return result
    return evolve(result, next_step={"complete": COMPLETE, "continue": scope.following, "stay": result.step}[rule])


@hookimpl(tryfirst=True)
def stretto_authorise(scope: Scope, action: object) -> None:
    if isinstance(action, Move) and not scope.step.transitions:
        for result in (action.result, *action.result.children):
            if result.status and any(same(result.status, bad) for bad in BAD_ENDS):
                said = f"Step '{result.step}' ended as {result.status}, and no transition says where to go then."
                raise Failed(paragraphs(said, result.text))
