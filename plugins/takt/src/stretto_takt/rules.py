"""Turns a step's rules into tags for the agent and transitions for the core."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from attrs import evolve

from stretto import ABORT, COMPLETE, Step, Transition, UsageError, locate, paragraphs, prompt, structure
from stretto_takt.dialect import Rule, StepFile, read
from stretto_takt.extras import extras
from stretto_takt.plugin import ATTENDED

WHEN = re.compile(r"(?:(.+?)\s*&&\s*)?when\((.+)\)")
BARE = re.compile(r"true|false|(?:(?:structured|context|effect)\.[\w-]+\.|exists\().+")
AI = re.compile(r'ai\("(.+)"\)')
AGGREGATE = re.compile(r"(?:all|any)\(.+\)")


class Route(NamedTuple):
    rule: Rule
    """With its condition as the core spells it."""
    source: str
    label: str
    expression: str


def split(step: StepFile) -> tuple[tuple[Any, ...], dict[str, tuple[Any, ...]]]:
    """A step that uses a parallel fragment gives its own rules under `self`, and its members' under `parallel`."""
    if not (step.rules and isinstance(both := step.rules[0], dict) and "self" in both):
        return step.rules, {}
    members = structure(both.get("parallel") or {}, dict[str, tuple[Any, ...]], "rules")
    return structure(both["self"], tuple[Any, ...], "rules"), members


def routes(step: StepFile, where: str) -> list[Route]:
    found: list[Route] = []
    spellings: dict[str, str] = {}
    for table in split(step)[0]:
        rule, source = read(table, Rule, where), locate(table, "next", where)
        if bool(rule.condition.strip()) == bool(rule.when.strip()):
            raise UsageError(f"{source}: a rule needs a condition, or else a when.")
        text, expression = " ".join(rule.condition.split()), rule.when.strip()
        if match := WHEN.fullmatch(rule.condition.strip().replace("\n", " ")):
            text, expression = match[1] or "", match[2]
        elif BARE.fullmatch(text):
            text, expression = "", rule.condition.strip()
        label = "" if AGGREGATE.fullmatch(text) else (AI.fullmatch(text) or [text, text])[1]
        label = spellings.setdefault(label.casefold(), label)
        tests = [test for test in (expression, rule.interactive_only and ATTENDED) if test and test != "true"]
        condition = _joined(f'status("{label}")' if label else text, *tests)
        found.append(Route(evolve(rule, condition=condition), source, label, expression))
    return found


def transitions(step: StepFile, found: list[Route], where: str, called: bool) -> Iterator[Transition]:
    for table in step.transitions:
        yield evolve(structure(table, Transition, where), source=locate(table, "next_step", where))
    # With no caller to act on the label, a return is not a success.
    ending = COMPLETE if called else ABORT
    for rule, source, *_ in found:
        if not (target := step.name if rule.requires_user_input else ending if rule.returns else rule.next):
            raise UsageError(f"{source}: a rule needs next or return.")
        yield Transition(rule.condition, target, source)


def tags(step: str, found: list[Route]) -> dict[str, str]:
    """By label. Those that need a person come last, so that the others' numbers are the same without one."""
    ordered = sorted(found, key=lambda route: route.rule.interactive_only)
    labels = dict.fromkeys(route.label for route in ordered if route.label)
    return {label: f"[{step.upper()}:{number}]" for number, label in enumerate(labels, 1)}


def appendices(found: list[Route], tagged: dict[str, str], attended: bool) -> str:
    """What a label asks for besides its tag. Those that need a person are introduced here too."""
    lines = []
    for route in (route for route in found if route.rule.interactive_only == attended):
        tag = tagged.get(route.label, "no marker")
        lines += [f"- {tag}: {route.label}"] if attended and route.label else []
        if route.rule.appendix:
            lines.append(prompt(__file__, "appendix", tag=tag, appendix=route.rule.appendix.strip()))
    return paragraphs(*lines)


def watched(steps: list[Step], judges: list[Step]) -> Iterator[Step]:
    """The steps, with a detour to a monitor's judge before each transition that would begin its cycle again."""
    monitors = [(judge.name, monitor) for judge in judges if (monitor := extras(judge).monitor)]
    for step, following in zip(steps, [*(step.name for step in steps[1:]), COMPLETE], strict=False):
        watching = [(judge, one.cycle[0]) for judge, one in monitors if step.name in (one.cycle[-1], *one.ignore_steps)]
        # The judges come after the last step, which must not run on into them.
        spelled_out = watching or (judges and following == COMPLETE)
        routed = []
        for transition in step.transitions or ([Transition("always", following, step.source)] if spelled_out else []):
            match = WHEN.fullmatch(transition.condition)
            first, tests = (match[1] or "", [match[2]]) if match else (transition.condition, [])
            for judge in (judge for judge, start in watching if start == transition.next_step):
                condition = _joined("" if first == "always" else first, *tests, f"run.looping.{judge}")
                routed.append(Transition(condition, judge, transition.source))
            routed.append(transition)
        yield evolve(step, transitions=tuple(routed))


def _joined(first: str, *tests: str) -> str:
    if not tests:
        return first or "always"
    expression = " && ".join(f"({test})" if "||" in test and len(tests) > 1 else test for test in tests)
    return f"{first} && when({expression})" if first else f"when({expression})"
