"""Turns a step's rules into tags for the agent and transitions for the core."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from attrs import evolve

from stretto import Step, Transition, UsageError, locate, paragraphs, prompt
from stretto_takt.dialect import Rule, read
from stretto_takt.extras import Monitor
from stretto_takt.plugin import ATTENDED

WHEN = re.compile(r"(?:(.+?)\s*&&\s*)?when\((.+)\)")
BARE = re.compile(r"true|false|(?:(?:structured|context|effect)\.[\w-]+\.|exists\().+")
AI = re.compile(r'ai\("(.+)"\)')
AGGREGATE = re.compile(r"(?:all|any)\(.+\)")


class Route(NamedTuple):
    rule: Rule
    source: str
    label: str
    aggregate: str
    expression: str

    @property
    def condition(self) -> str:
        first = f'status("{self.label}")' if self.label else self.aggregate
        tests = [self.expression, ATTENDED if self.rule.interactive_only else ""]
        return _joined(first, *(test for test in tests if test and test != "true"))


def routes(tables: Iterable[Any], where: str) -> list[Route]:
    found: list[Route] = []
    spellings: dict[str, str] = {}
    for table in tables:
        rule, source = read(table, Rule, where), locate(table, "next", where)
        if bool(rule.condition.strip()) == bool(rule.when.strip()):
            raise UsageError(f"{source}: a rule needs a condition, or else a when.")
        text, expression = " ".join(rule.condition.split()), rule.when.strip()
        if match := WHEN.fullmatch(rule.condition.strip().replace("\n", " ")):
            text, expression = match[1] or "", match[2]
        elif BARE.fullmatch(text):
            text, expression = "", rule.condition.strip()
        aggregate = text if AGGREGATE.fullmatch(text) else ""
        label = "" if aggregate else (AI.fullmatch(text) or [text, text])[1]
        found.append(Route(rule, source, spellings.setdefault(label.casefold(), label), aggregate, expression))
    return found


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


def watched(step: Step, following: str, number: int, monitor: Monitor, judge: str) -> Step:
    """The step with a detour to the monitor's judge before each transition that would begin the cycle again."""

    def detours() -> Iterator[Transition]:
        for transition in step.transitions or [Transition("always", following, step.source)]:
            if transition.next_step == monitor.cycle[0]:
                match = WHEN.fullmatch(transition.condition)
                first, tests = (match[1] or "", [match[2]]) if match else (transition.condition, [])
                condition = _joined("" if first == "always" else first, *tests, f"run.looping.{number}")
                yield Transition(condition, judge, transition.source)
            yield transition

    return evolve(step, transitions=tuple(detours())) if step.name in (monitor.cycle[-1], *monitor.ignored) else step


def _joined(first: str, *tests: str) -> str:
    if not tests:
        return first or "always"
    expression = " && ".join(f"({test})" if "||" in test and len(tests) > 1 else test for test in tests)
    return f"{first} && when({expression})" if first else f"when({expression})"
