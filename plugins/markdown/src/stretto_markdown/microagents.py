"""Microagents, skills and repository instructions, from each product's layout."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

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
    reader, root = Reader(project), project.root
    entries = [
        reader.entry(name, path, rank)
        for folder, rank, skills_only in _folders(project)
        for name, path in markdown_files(project, folder, skills=True)
        if not skills_only or path.name.lower() == SKILL
    ]
    rules = [(name, root / name) for name in ROOT_FILES if os.path.lexists(root / name)]
    rules += [found for folder in RULE_FOLDERS for found in markdown_files(project, root / folder)]
    entries += [reader.entry(name, path, rule=True) for name, path in rules]
    nested = (name for name in nested_instructions(root) if name not in ROOT_FILES)
    entries += [reader.entry(name, root / name, rule=True, within=os.path.dirname(name)) for name in nested]
    return sorted(entries, key=lambda entry: os.path.basename(entry.source) != "repo.md")


def _folders(project: Project) -> Iterator[tuple[Path, Rank, bool]]:
    """Each folder with its rank, and whether it holds only skills."""
    for place in places(project):
        yield place.folder / "microagents", place.rank, False
        yield place.folder / "skills", place.rank, True
    for base, rank in {project.root: Rank.PROJECT, Path.home(): Rank.USER}.items():
        yield from ((base / name, rank, name in SKILL_FOLDERS) for name in MICROAGENT_FOLDERS + SKILL_FOLDERS)


class Reader:
    def __init__(self, project: Project) -> None:
        triggers = project.plugins.triggers.values()
        watched = {key for trigger in triggers for key in trigger.keys}
        self.project, self.kind = project, project.plugins.with_keys(MicroagentFile, Microagent)
        self.declared = set(attrs.fields_dict(self.kind))
        self.waiting = FIRING | {key for one in triggers if one.fire for key in one.keys} | {"requires"} - watched
        self.kept = self.waiting | watched | {"mcp_tools"} | self.declared - attrs.fields_dict(MicroagentFile).keys()
        self.wanted = self.kept | self.declared | {MANUAL}

    def entry(self, name: str, path: Path, rank: Rank = Rank.PROJECT, rule: bool = False, within: str = "") -> Entry:
        """A file is read at once, because its frontmatter may name it."""
        try:
            found = self.read(name, path, within)
        except UsageError as error:
            return Entry("microagent", name, str(path), partial(_raise, error), rank)
        instructions = rule or (found.always and rank == Rank.PROJECT)
        return Entry("microagent", found.name, found.source, lambda: found, rank, shadowable=not instructions)

    def read(self, name: str, path: Path, within: str) -> Microagent:
        head, body = read_markdown(self.project, path, self.wanted)
        is_skill, manual, source = path.name.lower() == SKILL, head.get(MANUAL) is True, str(path)
        # An empty key is as good as none, but a task may have no inputs.
        keys = {key: value for key, value in head.items() if key in self.kept and value not in (None, "", [], {})}
        keys |= {"inputs": []} if head.get("inputs") == [] else {}
        try:
            given = structure(_only(head, self.declared), self.kind, source)
        except UsageError as error:
            if not is_skill:
                raise
            # Other products give words such as `requires` their own meanings, and a skill is of use without them.
            given, keys = structure(_only(head, {"name", "description"}), self.kind, source), {}
            warn(f"{error} The skill is listed, but has no triggers.")
        name = given.name or name
        if given.alwaysApply:
            keys = {key: value for key, value in keys.items() if key not in FIRING}
        if within:
            keys["paths"] = ["/" + re.sub(r"[^\w/]", r"\\\g<0>", within) + "/**"]
        if manual:
            keys.setdefault("inputs", [])
        waits = bool(self.waiting & keys.keys())
        # Cursor leaves it to the model to ask for a rule that has no globs and is not always applied.
        on_demand = not manual and (is_skill or (given.alwaysApply is False and not waits))
        if on_demand:
            keys["skill"] = True
        always = not waits and not on_demand
        return Microagent(name=name, description=given.description, source=source, keys=keys, body=body, always=always)


def _only(head: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    """In place, because a copy would know no line numbers."""
    for key in head.keys() - keys:
        del head[key]
    return head


def _raise(error: UsageError) -> NoReturn:
    raise error
