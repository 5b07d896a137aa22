"""Fires a microagent when a tool touches a file with a matching path and content."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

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
        content = cache(partial(_content, scope.workspace / path))
        for rule in scope.root.resource(_rules):
            one = rule.microagent
            if rule.failed or (conversation and (one.name, one.source) in conversation.active):
                continue
            try:
                if rule.matches(f"/{path}", content):
                    yield Activation.of(one, f"content of {path}" if rule.keys.contains else f"path {path}")
            except Exception as error:  # Each of three libraries has errors of its own.
                rule.failed = True
                scope.notice(f"{one.source}: its pattern failed on {path}, and is given up: {error}.", "warning")


def _rules(scope: Scope) -> "list[Rule]":
    return [Rule(one) for one in scope.state.start.microagents if one.keys.keys() & {"paths", "globs", "contains"}]


def _content(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            with file.open(encoding="utf-8-sig", errors="replace") as stream:
                return stream.read(SEARCHED_CHARACTERS)
    return ""


class Rule:
    def __init__(self, microagent: Microagent) -> None:
        self.microagent, self.keys, self.failed = microagent, microagent.read(TriggerKeys), False

    def matches(self, path: str, content: Callable[[], str]) -> bool:
        matching = [glob for glob in self.globs if glob.matches(path)]
        if not matching or any(glob.negated for glob in matching):
            return False
        return not self.keys.contains or self.contains.search(content(), timeout=SEARCH_SECONDS) is not None

    @cached_property
    def contains(self) -> Any:
        # Unlike `re`, this can give up on a pattern that would never finish.
        import regex

        return regex.compile(self.keys.contains or "", regex.MULTILINE)

    @cached_property
    def globs(self) -> "list[Glob]":
        written = (one.strip("\"' \t") for listed in self.keys.paths + self.keys.globs for one in GLOB.findall(listed))
        globs = [Glob(expanded) for one in written if one for expanded in bracex.iexpand(one, keep_escapes=True)]
        return globs if any(not glob.negated for glob in globs) else [*globs, Glob("/**")]


class Glob:
    """As in `.gitignore`, one without a slash matches at any depth, and a folder stands for all that is below it."""

    def __init__(self, written: str) -> None:
        self.negated, glob = written.startswith("!"), written.removeprefix("!")
        start, end = "/" if "/" in glob.rstrip("/") else "/**/", "**" if glob.endswith("/") else ""
        rooted = start + glob.removeprefix("./").lstrip("/") + end
        self.pattern = ROUTE.sub(lambda folder: folder[0].replace("[", "[[]"), rooted)
        self.literal = max(WILDCARD.split(self.pattern), key=len)

    def matches(self, path: str) -> bool:
        # Compiling is slow, and most globs can be ruled out without it.
        return self.literal in path and self.compiled(path)

    @cached_property
    def compiled(self) -> Callable[[str], bool]:
        from wcmatch import glob

        below = [] if "*" in self.pattern.rpartition("/")[2] else [f"{self.pattern}/**"]
        return glob.compile([self.pattern, *below], flags=glob.GLOBSTAR | glob.DOTGLOB).match
