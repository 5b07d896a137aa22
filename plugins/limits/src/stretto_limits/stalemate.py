"""Pauses a loop that keeps coming round to the same files."""

from collections.abc import Iterator

from stretto import Move, Paused, Scope, clip, paragraphs

LAPS = 2
KEY = "lap"


def check_progress(scope: Scope, move: Move) -> None:
    """Every cycle has a move to a step that is no later in its file, so only those are looked at."""
    names = [step.name for step in scope.workflow.steps]
    if move.target not in names[: names.index(scope.step.name) + 1]:
        return
    state = scope.state
    # Being here again with the question open means that a person has read it, and resumed.
    if (scope.path, KEY) in state.questions or (scope.path, KEY) in state.answers:
        return
    from stretto_files import fingerprint

    files = scope.wait(lambda: fingerprint(scope.workspace, state.start.time))
    # A person's answer is progress too.
    lap = {"position": [move.target, files, len(state.answers)], "requests": state.usage.requests}
    scope.record(KEY, lap)
    step, _, visit = scope.path.rpartition("#")
    earlier = {f"{step}#{n}": state.values.get((f"{step}#{n}", KEY), {}) for n in range(1, int(visit))}
    same = [path for path, past in earlier.items() if past.get("position") == lap["position"]]
    # A loop that calls no model is polling for something: it costs nothing, and max_iterations ends it.
    if len(same) < LAPS or earlier[same[-1]]["requests"] == lap["requests"]:
        return
    problem = f"The loop from '{scope.step.name}' back to '{move.target}' has come round {len(same)} times"
    question = paragraphs(
        f"{problem} with no change to the files. The open findings:",
        clip(paragraphs(*_findings(scope, same[-1])) or move.result.text),
        "How should it go on?",
    )
    try:
        scope.ask(question, KEY)
    except Paused:
        advice = f'Say so with stretto resume {scope.run.id} --answer "...", or resume without one for another round.'
        raise Paused(f"{question} {advice}") from None


def _findings(scope: Scope, since: str) -> Iterator[str]:
    """What the steps that cannot edit have said since that execution."""
    executions, steps = scope.state.executions, {step.name: step for step in scope.workflow.steps}
    paths = list(executions)
    for one in (executions[path] for path in paths[paths.index(since) + 1 :]):
        if one.parent == executions[since].parent and one.result and not scope.child(steps[one.step], None).can_edit:
            yield f"{one.step} ({one.result.status or 'no status'}):\n{one.result.text}"
