"""The agents that an `agents.yaml` lists."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from stretto import Agent, Entry, Project, Rank, UsageError, locate, structure, warn
from stretto_markdown import AgentFile, Place, build_agent, prompt_of


@frozen
class AgentsFile:
    agents: tuple[Any, ...] = ()


@frozen(kw_only=True)
class AgentEntry(AgentFile):
    name: str
    prompt: str | None = None
    prompt_file: str | None = None


def agent_entries(project: Project, place: Place, path: Path) -> list[Entry]:
    """Each entry is checked only when it is loaded, so that a mistake in one leaves the others usable."""
    try:
        document = project.catalog.document(path) or {}
        listed = structure({"agents": document} if isinstance(document, list) else document, AgentsFile, str(path))
    except UsageError as error:
        warn(str(error))
        # A run that needs one of these must stop, not go on with a namesake that may have other tools.
        load = partial(_refuse, str(error))
        return [Entry("agent", name, str(path), load, place.rank) for name in _apparent_names(project, path)]
    entries: dict[str, Entry] = {}
    for data in listed.agents:
        source = locate(data, default=str(path))
        if not isinstance(data, dict) or not data.get("name"):
            warn(f"{source}: each item under `agents:` needs a name, as in `- name: reviewer`.")
            continue
        name, load = str(data["name"]), partial(_load, project, place, data, source)
        if name in entries:
            load = partial(_refuse, f"{source}: the agent '{name}' is already defined at {entries[name].source}.")
        entries[name] = Entry("agent", name, source, load, place.rank)
    return list(entries.values())


def _apparent_names(project: Project, path: Path) -> set[str]:
    try:
        return set(re.findall(r"""\bname:\s*["']?([\w./-]+)""", project.read(path)))
    except UsageError:
        return set()


def _refuse(message: str) -> Agent:
    raise UsageError(message)


def _load(project: Project, place: Place, data: dict[str, Any], source: str) -> Agent:
    given = structure(data, project.plugins.with_keys(AgentEntry, Agent), source)
    if (given.prompt is None) == (given.prompt_file is None):
        raise UsageError(f"{source}: the agent '{given.name}' needs exactly one of: prompt, prompt_file.")
    text = given.prompt or ""
    if given.prompt_file is not None:
        try:
            text = prompt_of(project, place.base / os.path.expanduser(given.prompt_file.replace("\\", "/")))
        except UsageError as error:
            raise UsageError(f"{locate(data, 'prompt_file')}: prompt_file: {error}") from None
    keys = evolve(given, prompt=None, prompt_file=None)
    return build_agent(project, keys, text.strip(), source, built_in=place.rank == Rank.STANDARD)
