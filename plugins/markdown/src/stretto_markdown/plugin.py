from collections.abc import Iterator
from functools import partial
from pathlib import Path

from stretto import Agent, Entry, Kind, Project, Rank, hookimpl
from stretto_markdown.agents import read_agent
from stretto_markdown.places import places


@hookimpl
def stretto_agent_sources(project: Project, kind: Kind) -> Iterator[Entry]:
    for place in places(project) if kind == "agent" else ():
        for path in sorted(place.folder.glob("agents/**/*.md")):
            load = partial(read_agent, project, path, built_in=place.rank == Rank.STANDARD)
            yield Entry("agent", path.stem, str(path), load, place.rank)


@hookimpl
def stretto_read_definition(project: Project, kind: Kind, path: Path) -> Agent | None:
    return read_agent(project, path) if kind == "agent" and path.suffix.lower() == ".md" else None
