"""Fires a microagent when a tool touches a file with a matching path and content."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import bracex

from stretto import Activation, Cue, Microagent, Scope
from stretto_triggers.keys import TriggerKeys

GLOB = re.compile(r"(?:\\.|\{(?:[^{}]|\{[^{}]*\})*\}|[^,\n])++")
WILDCARD = re.compile(r"\[.*|\\.|[*?/]")
# A folder such as `[locale]` or `[...slug]`, which web frameworks route by, is a name and not a class of letters.
ROUTE = re.compile(r"(?<=/)\[+[\w.]{2,}\]+(?=/)")
SEARCHED_CHARACTERS = 1 << 20
SEARCH_SECONDS = 1


def fire(scope: Scope, cue: Cue, microagents: Sequence[Microagent]) -> Iterator[Activation]:
    conversation = scope.state.conversations.get(scope.conversation_id)
    for touched in cue.paths:
        path = os.path.relpath(scope.workspace / touched, scope.workspace)
        for rule in scope.root.resource(Rules).matching(path):
            if conversation and (rule.microagent.name, rule.microagent.source) in conversation.active:
                continue
            if not rule.contains:
                yield Activation.of(rule.microagent, f"path {path}")
            elif rule.found_in(scope, scope.workspace / path):
                yield Activation.of(rule.microagent, f"content of {path}")


class Rules:
    def __init__(self, scope: Scope) -> None:
        watched = (one for one in scope.state.start.microagents if one.keys.keys() & {"paths", "globs", "contains"})
        rules = []
        for microagent in watched:
            try:
                rules.append(Rule(microagent))
            except bracex.ExpansionLimitException:
                scope.notice(f"{microagent.source}: its braces expand to more than 1,000 globs.", "warning")
        self.matching = cache(lambda path: [rule for rule in rules if rule.matches(f"/{path}")])


class Rule:
    def __init__(self, microagent: Microagent) -> None:
        keys = microagent.read(TriggerKeys)
        self.microagent, self.contains, self.failed = microagent, keys.contains, False
        globs = [one.strip().strip("\"'") for listed in keys.paths + keys.globs for one in GLOB.findall(listed)]
        self.wanted = _rooted(one for one in globs if one and one[0] != "!") or [Glob("/**")]
        self.unwanted = _rooted(one[1:] for one in globs if one.startswith("!"))

    def matches(self, path: str) -> bool:
        return any(one.matches(path) for one in self.wanted) and not any(one.matches(path) for one in self.unwanted)

    def found_in(self, scope: Scope, file: Path) -> bool:
        # Unlike `re`, this can give up on a pattern that would never finish.
        import regex

        try:
            if self.failed or not self.contains or not file.is_file():
                return False
            with file.open(encoding="utf-8-sig", errors="replace") as stream:
                text = stream.read(SEARCHED_CHARACTERS)
            return regex.search(self.contains, text, regex.MULTILINE, timeout=SEARCH_SECONDS) is not None
        except (TimeoutError, regex.error) as error:
            self.failed = True
            scope.notice(f"{self.microagent.source}: `contains` failed on {file.name}: {error}.", "warning")
        except OSError:
            pass
        return False


class Glob:
    def __init__(self, pattern: str) -> None:
        self.pattern, self.literal = pattern, max(WILDCARD.split(pattern), key=len)

    def matches(self, path: str) -> bool:
        # Compiling is slow, and most globs can be ruled out without it.
        if self.literal not in path:
            return False
        from wcmatch import glob

        return glob.globmatch(path, self.pattern, flags=glob.GLOBSTAR | glob.DOTGLOB)


def _rooted(globs: Iterable[str]) -> list[Glob]:
    """As in `.gitignore`, a glob without a slash matches at any depth, and one that ends in a slash is a folder."""
    rooted = []
    for one in (expanded for written in globs for expanded in bracex.iexpand(written, keep_escapes=True)):
        start = "/" if "/" in one.rstrip("/") else "/**/"
        pattern = start + one.removeprefix("./").lstrip("/") + ("**" if one.endswith("/") else "")
        rooted.append(Glob(ROUTE.sub(lambda folder: folder[0].replace("[", "[[]"), pattern)))
    return rooted
