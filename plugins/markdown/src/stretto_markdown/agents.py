"""An agent from a prompt and the keys that go with it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import attrs
from attrs import frozen

from stretto import Agent, Project, Rank, UsageError, added_keys, parse_yaml, structure

LOOKING = ("Read", "Glob", "Grep")


@frozen(kw_only=True)
class AgentFile:
    name: str = ""
    description: str = ""
    allowed_tools: tuple[str, ...] | None = None
    tools: tuple[str, ...] | None = None
    model: str | None = None


def tool_names(listed: Iterable[str]) -> tuple[str, ...]:
    return tuple(name.strip() for entry in listed for name in entry.split(",") if name.strip())


def split(project: Project, path: Path) -> tuple[dict[str, Any], str]:
    text = project.read(path)
    if not text.startswith("---\n"):
        return {}, text.strip()
    head, _, body = text[3:].partition("\n---\n")
    return parse_yaml(head, str(path)) or {}, body.strip()


def prompt_of(project: Project, path: Path) -> str:
    if path.suffix.lower() != ".md":
        raise UsageError(f"{path}: a prompt file must be Markdown (.md).")
    return split(project, path)[1]


def read_agent(project: Project, path: Path, built_in: bool = False) -> Agent:
    head, body = split(project, path)
    kind = project.plugins.with_keys(AgentFile, Agent)
    keys = structure({key: head[key] for key in head if key in attrs.fields_dict(kind)}, kind, str(path))
    return build_agent(project, attrs.evolve(keys, name=keys.name or path.stem), body, str(path), built_in)


def build_agent(project: Project, keys: AgentFile, prompt: str, source: str, built_in: bool = False) -> Agent:
    listed = keys.tools if keys.allowed_tools is None else keys.allowed_tools
    tools = _usual_tools(project, keys.name, source) if listed is None else tool_names(listed)
    if built_in or listed is None:
        tools = tuple(name for name in tools if project.plugins.tool(name))
    return Agent(
        name=keys.name,
        description=keys.description,
        source=source,
        keys=added_keys(keys, AgentFile),
        prompt=prompt,
        tools=tools,
        model=keys.model,
    )


def _usual_tools(project: Project, name: str, source: str) -> tuple[str, ...]:
    for entry in project.catalog.entries("agent"):
        if entry.rank == Rank.STANDARD and entry.name == name and entry.source != source:
            return cast("Agent", entry.load()).tools
    return LOOKING
