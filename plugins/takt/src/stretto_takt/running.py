"""The little that a translated step needs while it runs."""

import json
import re
from collections.abc import Generator
from typing import Any

from attrs import evolve

from stretto import (
    ABORT,
    COMPLETE,
    Failed,
    FollowUp,
    ProviderError,
    Question,
    Scope,
    StepResult,
    ToolError,
    prompt,
    tool,
    unknown,
)
from stretto_takt import reports
from stretto_takt.dialect import Rule
from stretto_takt.expressions import parts
from stretto_takt.extras import NOT_NEEDED, extras
from stretto_takt.facts import attended, json_in, look_up

RETRIES = 2
ON_ERROR = r'(all|any)\(.*"error"'


def run_step(scope: Scope) -> Generator[None, StepResult | None, StepResult | None]:
    own, step = extras(scope.step), scope.step
    scope.sleep(own.delay)
    reports.note_versions(scope)
    try:
        result = yield
    except (Failed, ProviderError) as error:
        group = scope.parent.step.transitions if scope.parent and "parallel" in scope.parent.step.keys else ()
        if not (own.monitor or any(re.match(ON_ERROR, transition.condition) for transition in group)):
            raise
        scope.notice(f"Step '{step.name}' failed, which its workflow allows for: {error}", "warning")
        # Without a judgement, the loop goes on as it would have.
        target = own.monitor.cycle[0] if own.monitor else None
        return StepResult(step.name, None if own.monitor else "error", str(error), next_step=target)
    result = result or StepResult(step.name, text=scope.previous.text if scope.previous else "")
    if "call" in step.keys and (step.transitions or "statuses" in step.keys):
        result = evolve(result, status=scope.recall("returned", COMPLETE if result.status == "done" else ABORT))
    elif label := scope.recall("returned"):
        raise Failed(f"Step '{step.name}' returned '{label}', and has no rules to take it.")
    result = evolve(result, children=tuple(one for one in result.children if one.status != NOT_NEEDED))
    if scope.parent and (label := _matched(scope, result).returns):
        scope.parent.record("returned", label)
    return result


def _matched(scope: Scope, result: StepResult) -> Rule:
    for rule in extras(scope.step).rules:
        condition, match = scope.plugins.condition(rule.condition)
        if condition.holds(scope, match, result):
            return rule
    return Rule()


def read_guidance(scope: Scope, topic: str) -> str:
    """Gives the guidance on one of the topics that your instructions list."""
    if topic not in (guidance := extras(scope.step).guidance):
        raise ToolError(unknown("topic", topic, guidance))
    return guidance[topic]


TOOLS = {"reports": reports.TOOL, "guidance": tool(read_guidance, name="ReadGuidance", access="read")}


def review(scope: Scope, result: StepResult) -> FollowUp | Question | None:
    own = extras(scope.step)
    if _matched(scope, result).requires_user_input:
        return Question(result.text)
    if own.schema is not None and (problem := _schema_problem(own.schema, result.text)):
        if scope.conversation.follow_ups["json"] >= RETRIES:
            raise Failed(f"Step '{result.step}' gave no valid structured output, even when asked: {problem}")
        return FollowUp("json", prompt(__file__, "invalid", problem=problem))
    reports.fill_in(scope, result.text)
    return None


def _schema_problem(schema: dict[str, Any], text: str) -> str | None:
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if (given := json_in(text)) is None:
        return "it holds no JSON object"
    try:
        # An empty registry keeps a schema's `$ref` from fetching anything.
        error = best_match(validator_for(schema)(schema, registry=Registry()).iter_errors(given))
    except Unresolvable as unresolved:
        raise Failed(f"The schema's $ref '{unresolved.ref}' cannot be resolved. Keep a schema in one file.") from None
    return f"{error.json_path}: {error.message[:500]}" if error else None


def variable(scope: Scope, name: str) -> str | None:
    match name.split(":", 1):
        case ["report", file]:
            return reports.read(scope, file)
        case ["structured" | "context" as root, path]:
            value = look_up(scope, [root, *parts(path)])
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        case ["takt", "reports"]:
            return reports.listing(scope)
        case ["takt", "attended_tags"]:
            return extras(scope.step).attended_tags if attended(scope) else ""
    return None
