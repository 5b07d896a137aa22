"""The tool through which a model sees what skills there are, and reads one."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from attrs import evolve

from stretto import RESULT_LIMIT, Scope, Tool, ToolError, prompt, tool, unknown
from stretto_markdown.files import SKILL

MAX_DESCRIPTION = 1024
MAX_LISTED_FILES = 100


def skill_tools(scope: Scope, _: str) -> list[Tool]:
    skills = {one.name: one for one in reversed(scope.state.start.microagents) if one.keys.get("skill")}
    if not skills:
        return []

    def read(name: str, file: str = "", offset: int = 0) -> str:
        if name not in skills:
            raise ToolError(unknown("skill", name, skills))
        folder = _folder(scope, Path(skills[name].source))
        text = _file(scope, folder, file) if file else skills[name].body + _about(scope, folder)
        end = (start := max(offset, 0)) + RESULT_LIMIT
        return text[start:end] + (f"\n[There is more: call again with offset={end}.]" if len(text) > end else "")

    listing = (f"- {name}: {' '.join(skills[name].description.split())[:MAX_DESCRIPTION]}" for name in sorted(skills))
    made = tool(read, name="Skill", access="read")
    return [evolve(made, spec=evolve(made.spec, description=prompt(__file__, "skills", listing="\n".join(listing))))]


def _folder(scope: Scope, source: Path) -> Path | None:
    project = scope.state.start.project
    if source.name.lower() != SKILL:
        return None
    if source.exists() or not source.is_relative_to(project):
        return source.parent
    # A run that has moved to another machine has only its workspace, where an agent can make links.
    copy = scope.workspace / source.parent.relative_to(project)
    return copy if Path(os.path.realpath(copy)).is_relative_to(scope.workspace.resolve()) else None


def _about(scope: Scope, folder: Path | None) -> str:
    if not folder or not (files := list(islice(_files(folder), MAX_LISTED_FILES))):
        return ""
    # A project's scripts are to be run from the workspace's copy, not the checkout's.
    roots = (root for root in (scope.workspace, scope.project.root) if folder.is_relative_to(root))
    shown = next(map(folder.relative_to, roots), folder)
    return "\n\n" + prompt(__file__, "files", folder=shown, files=", ".join(files))


def _files(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        names = (name for name in sorted(files) if not name.startswith(".") and name.lower() != SKILL)
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in names)


def _file(scope: Scope, folder: Path | None, name: str) -> str:
    if folder:
        real, inside = Path(os.path.realpath(folder / name)), Path(os.path.realpath(folder))
        # Hidden files are where a skill's scripts keep their credentials.
        if real.is_relative_to(inside) and "/." not in f"/{real.relative_to(inside)}" and real.is_file():
            return scope.project.read(folder / name)
    raise ToolError(unknown("file", name, islice(_files(folder), MAX_LISTED_FILES) if folder else ()))
