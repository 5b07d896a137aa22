"""Microagents, skills and repository instructions, from each product's layout."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import attrs
from attrs import frozen

from stretto import Entry, Microagent, Project, Rank, UsageError, structure, warn
from stretto_markdown.files import INSTRUCTIONS, SKILL, markdown_files, nested_instructions
from stretto_markdown.folders import places
from stretto_markdown.header import read_markdown

ROOT_FILES = (".openhands_instructions", *INSTRUCTIONS, ".claude/CLAUDE.md", ".cursorrules")
RULE_FOLDERS = (".cursor/rules", ".claude/rules")
MICROAGENT_FOLDERS = (".openhands/microagents", ".openhands/skills")
SKILL_FOLDERS = (".agents/skills", ".claude/skills")
# Known here too, so that switching off the plugin that watches them never turns a microagent on for good.
FIRING = frozenset({"triggers", "paths", "globs", "contains", "inputs"})
MANUAL = "disable-model-invocation"


@frozen(kw_only=True)
class MicroagentFile:
    name: str = ""
    description: str = ""
    alwaysApply: bool | None = None


def microagent_entries(project: Project) -> list[Entry]:
    root, read, instructions = project.root, Reader(project).read, partial(_instructions, project)
    entries = [
        _entry(read, name, path, rank)
        for folder, rank, skills_only in _folders(project)
        for name, path in markdown_files(project, folder, skills=True)
        if not skills_only or path.name.lower() == SKILL
    ]
    names = dict.fromkeys([*(name for name in ROOT_FILES if os.path.lexists(root / name)), *nested_instructions(root)])
    entries += [_entry(instructions, name, root / name) for name in names]
    entries += [_entry(read, *found) for folder in RULE_FOLDERS for found in markdown_files(project, root / folder)]
    return sorted(entries, key=lambda entry: os.path.basename(entry.source) != "repo.md")


def _folders(project: Project) -> Iterator[tuple[Path, Rank, bool]]:
    """Each folder with its rank, and whether it holds only skills."""
    for place in places(project):
        yield place.folder / "microagents", place.rank, False
        yield place.folder / "skills", place.rank, True
    for base, rank in {project.root: Rank.PROJECT, Path.home(): Rank.USER}.items():
        yield from ((base / name, rank, name in SKILL_FOLDERS) for name in MICROAGENT_FOLDERS + SKILL_FOLDERS)


def _entry(read: Callable[[str, Path], Microagent], name: str, path: Path, rank: Rank | None = None) -> Entry:
    """Read at once, because the frontmatter may name it. One without a rank is a rule, which nothing shadows."""
    try:
        found = read(name, path)
    except UsageError:
        return Entry("microagent", name, str(path), partial(read, name, path), rank or Rank.PROJECT)
    is_rule = rank is None or (found.always and rank == Rank.PROJECT)
    return Entry("microagent", found.name, found.source, lambda: found, rank or Rank.PROJECT, shadowable=not is_rule)


def _instructions(project: Project, name: str, path: Path) -> Microagent:
    """Only its place says when it applies: `bun init`, for one, leaves a Cursor rule's frontmatter in CLAUDE.md."""
    folder = re.sub(r"[^\w/]", r"\\\g<0>", os.path.dirname(name))
    keys = {} if name in ROOT_FILES else {"paths": [f"/{folder}/**"]}
    return Microagent(name=name, source=str(path), keys=keys, body=read_markdown(project, path)[1], always=not keys)


class Reader:
    def __init__(self, project: Project) -> None:
        triggers = project.plugins.triggers.values()
        watched = {key for trigger in triggers for key in trigger.keys}
        self.project, self.kind = project, project.plugins.with_keys(MicroagentFile, Microagent)
        self.declared = attrs.fields_dict(self.kind).keys()
        self.waiting = FIRING | {key for one in triggers if one.fire for key in one.keys} | ({"requires"} - watched)
        self.kept = self.waiting | watched | {"mcp_tools"} | (self.declared - attrs.fields_dict(MicroagentFile).keys())
        self.wanted = self.kept | self.declared | {MANUAL}

    def read(self, name: str, path: Path) -> Microagent:
        head, body = read_markdown(self.project, path, self.wanted)
        is_skill, manual, source = path.name.lower() == SKILL, head.get(MANUAL) is True, str(path)
        _from_other_products(head, is_skill)
        # An empty key is as good as none, but a task may have no inputs.
        keys = {key: value for key, value in head.items() if key in self.kept and value not in (None, "", [], {})}
        keys |= {"inputs": head.get("inputs") or []} if manual or head.get("inputs") == [] else {}
        try:
            given = structure(_only(head, self.declared), self.kind, source)
        except UsageError as error:
            if not is_skill:
                raise
            given = structure(_only(head, {"name", "description"}), self.kind, source)
            keys = {"inputs": []} if manual else {}
            warn(f"{error} The skill is loaded without its triggers.")
        if given.alwaysApply:
            keys = {key: value for key, value in keys.items() if key not in FIRING}
        waits = not self.waiting.isdisjoint(keys)
        # Cursor leaves it to the model to ask for a rule that has no globs and is not always applied.
        if not manual and (is_skill or (given.alwaysApply is False and not waits)):
            keys["skill"] = waits = True
        name = given.name or name
        return Microagent(
            name=name, description=given.description, source=source, keys=keys, body=body, always=not waits
        )


def _from_other_products(head: dict[str, Any], is_skill: bool) -> None:
    """Rewrites or drops the keys that other products spell or mean differently."""
    # There `requires` names programs or a Python to run with, not the project's dependencies.
    required = head.get("requires")
    if is_skill or (isinstance(required, list) and all(re.fullmatch(r"[\w.-]+", str(one)) for one in required)):
        head.pop("requires", None)
    for key in head.keys() & {"triggers", "paths", "globs"}:
        if isinstance(value := _keywords(head[key]), list):
            value = [item for item in map(_keywords, value) if item not in (None, "")]
        head[key] = value


def _keywords(value: object) -> object:
    return value.get("keywords", value.get("keyword", value)) if isinstance(value, dict) else value


def _only(head: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """In place, because a copy would know no line numbers."""
    for key in head.keys() - keys:
        del head[key]
    return head
