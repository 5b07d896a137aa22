"""A `parallel` step, and the conditions `all(...)` and `any(...)` on its members' statuses."""

import re
from collections import deque
from contextlib import suppress

from attrs import evolve

from stretto import Background, Condition, Interrupted, Paused, Project, Scope, Step, StepResult, paragraphs
from stretto_flow.keys import FlowKeys
from stretto_markers import BAD_ENDS, StepKeys, named_statuses, same

STATUS = r"""(?:"(?:[^"\\]|\\.)+"|'[^']+'|[\w-]+)"""
LIST = rf"\(\s*({STATUS}(?:\s*,\s*{STATUS})*)\s*\)"
# An HTTP client has no more connections than this. Further members would only spend CPU on waiting for one.
CONCURRENCY = 100


def listed(match: re.Match[str]) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", one[1:-1]) if one[0] in "\"'" else one for one in re.findall(STATUS, match[1])]


def _reported(result: StepResult) -> list[str]:
    return [(member.status or "").casefold() for member in result.children]


def _all(scope: Scope, match: re.Match[str], result: StepResult) -> bool:
    """One status is for every member; several are for the members in turn."""
    wanted, reported = [status.casefold() for status in listed(match)], _reported(result)
    return bool(reported) and reported == (wanted * len(reported) if len(wanted) == 1 else wanted)


def _any(scope: Scope, match: re.Match[str], result: StepResult) -> bool:
    return any(status.casefold() in _reported(result) for status in listed(match))


ALL = Condition('all("STATUS")', "all" + LIST, _all, listed)
AGGREGATES = [ALL, Condition('any("STATUS")', "any" + LIST, _any, listed)]


def edits(project: Project, member: Step) -> bool:
    agents = (part.agent for part in project.walk(member) if isinstance(part, Step) and part.agent)
    return any("edit" in project.plugins.access(agent.tools) for agent in agents)


def run_group(scope: Scope, keys: FlowKeys) -> StepResult:
    results: dict[str, StepResult] = {}
    errors: list[Exception] = []
    waiting: deque[Step] = deque()

    def run(member: Step) -> None:
        with scope.child(briefed(scope, member), scope.previous) as child:
            results[member.name] = child.execute()

    def work() -> None:
        with suppress(IndexError):
            while member := waiting.popleft():
                try:
                    run(member)
                except Exception as error:
                    errors.append(error)

    for member in keys.parallel:
        # The others look at what the editor leaves, so they do not start unless it finishes.
        (run if edits(scope.project, member) else waiting.append)(member)
    # This thread is one of the workers, so that a group costs no thread just to wait.
    others = [Background(work) for _ in range(min(len(waiting), keys.concurrency or CONCURRENCY) - 1)]
    work()
    for worker in others:
        # Members notice a cancel by themselves, and must end their commands before the run does.
        worker.result(lambda: None)
    if errors:
        raise _gravest(scope, errors)
    members = tuple(results[member.name] for member in keys.parallel)
    replies = [f"### {one.step}{f' ({one.status})' if one.status else ''}\n{one.text}" for one in members]
    return StepResult(scope.step.name, _status(members), paragraphs(*replies), members)


def briefed(scope: Scope, member: Step) -> Step:
    """The member, with the group's instruction, choices and statuses where it has none of its own."""
    member = evolve(
        member,
        instruction=member.instruction or scope.step.instruction,
        pass_previous_response=member.pass_previous_response and scope.step.pass_previous_response,
        fresh_conversation=member.fresh_conversation or scope.step.fresh_conversation,
    )
    if member.transitions or member.read(StepKeys).statuses or not (statuses := named_statuses(scope)):
        return member
    # Conditions often name only one side of a verdict, and a member must be free to give the other.
    conditions = [scope.plugins.condition(transition.condition)[0] for transition in scope.step.transitions]
    if ALL not in conditions and not any(same(status, good) for status in statuses for good in ("approved", "done")):
        statuses.append("done" if edits(scope.project, member) else "approved")
    elif len(statuses) == 1 and not same(statuses[0], "done"):
        statuses.append("approved" if same(statuses[0], "rejected") else "rejected")
    return evolve(member, keys={**member.keys, "statuses": statuses})


def _status(members: tuple[StepResult, ...]) -> str | None:
    """The status that the members share, or else a bad one, so that an outer group cannot overlook it."""
    statuses = [member.status for member in members]
    if len(set(statuses)) == 1:
        return statuses[0]
    return next((status for status in statuses if status and any(same(status, bad) for bad in BAD_ENDS)), None)


def _gravest(scope: Scope, errors: list[Exception]) -> Exception:
    for error in sorted(errors, key=lambda error: not isinstance(error, Interrupted)):
        if not isinstance(error, Paused):
            return error
    # The oldest question comes first, as it is the one that an answer goes to.
    oldest = [text for (path, _), text in list(scope.state.questions.items()) if path.startswith(f"{scope.path}/")]
    limits = {name: value for one in errors if isinstance(one, Paused) for name, value in one.higher_limits.items()}
    return Paused(paragraphs(*dict.fromkeys([*oldest, *map(str, errors)])), limits)
