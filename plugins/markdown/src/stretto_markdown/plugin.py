from collections.abc import Iterable
from pathlib import Path

from stretto import Agent, Entry, Kind, Project, Toolset, hookimpl, on_use


# Last, so that an entry of `agents.yaml` wins over the bare prompt file that it names.
@hookimpl(trylast=True)
def stretto_agent_sources(project: Project, kind: Kind) -> Iterable[Entry]:
    from stretto_markdown.agents import agent_entries
    from stretto_markdown.microagents import microagent_entries

    return agent_entries(project) if kind == "agent" else microagent_entries(project) if kind == "microagent" else ()


@hookimpl(trylast=True)
def stretto_read_definition(project: Project, kind: Kind, path: Path) -> Agent | None:
    from stretto_markdown.agents import read_agent

    return read_agent(project, path) if kind == "agent" else None


@hookimpl
def stretto_tools() -> list[Toolset]:
    return [Toolset("Skill", on_use("stretto_markdown.skills:skill_tools"), "read", implicit=True)]
