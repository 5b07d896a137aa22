"""Finds the mistakes in a step's flow keys before anything runs."""

from collections import Counter
from collections.abc import Iterator

from stretto import Project, Step, UsageError, warn
from stretto_flow.group import AGGREGATES, ALL, edits, listed
from stretto_flow.keys import FlowKeys

ENDINGS = {"run": ("done", "failed"), "call": ("done", "aborted")}


def check_step(project: Project, step: Step) -> None:
    members = step.read(FlowKeys).parallel if "parallel" in step.keys else ()
    for problem in _problems(project, step, members):
        raise UsageError(f"{step.source}: step '{step.name}': {problem}")
    for member in members:
        if member.transitions:
            warn(f"{member.source}: a member's next_step is not used. The transitions of '{step.name}' route.")


def _problems(project: Project, step: Step, members: tuple[Step, ...]) -> Iterator[str]:
    for key, kind in (("concurrency", "parallel"), ("edit_in_turn", "parallel"), ("timeout_seconds", "run")):
        if key in step.keys and kind not in step.keys:
            yield f"{key} belongs on a step that has `{kind}`."
    for kind in step.keys.keys() & {"run", "ask", "call"}:
        if not str(step.keys[kind]).strip():
            yield f"`{kind}` is empty."
        if step.instruction:
            yield f"no agent would read the instruction of a step that has `{kind}`."
    for transition in step.transitions:
        condition, match = project.plugins.condition(transition.condition)
        if condition in AGGREGATES and not members:
            yield f"{transition.condition} needs a step that has `parallel`."
        if condition is ALL and len(listed(match)) not in (1, len(members)):
            yield f"{transition.condition} needs one status, or one for each of the {len(members)} members."
        for kind, endings in ENDINGS.items():
            # Only a bare word can be judged here: another plugin may give its own conditions a meaning.
            if kind in step.keys and condition.name == "STATUS" and match[0].lower() not in endings:
                yield f"a `{kind}` step ends as {' or '.join(endings)}, never as '{match[0]}'."
    for name, count in Counter(member.name for member in members).items():
        if count > 1:
            yield f"more than one member is named '{name}'."
    editors = [member.name for member in members if edits(project, member)]
    if len(editors) > 1 and not step.keys.get("edit_in_turn"):
        yield f"at most one member may edit, but {' and '.join(editors)} can. Limit their tools, or set edit_in_turn."
