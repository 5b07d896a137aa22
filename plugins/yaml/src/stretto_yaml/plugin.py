from collections.abc import Iterator
from functools import partial
from pathlib import Path

from stretto import Entry, Kind, Project, Subcommand, Workflow, hookimpl
from stretto_markdown import places

SUFFIXES = (".yaml", ".yml")


@hookimpl
def stretto_agent_sources(project: Project, kind: Kind) -> Iterator[Entry]:
    for place in places(project):
        if kind == "workflow":
            for path in _yaml_files(place.folder, "workflows/[!.]*"):
                # Through the catalog, so that a plugin for another dialect can claim the file.
                yield Entry(kind, path.stem, str(path), partial(project.catalog.read, kind, path), place.rank)
        elif kind == "agent":
            for path in _yaml_files(place.folder, "agents.*"):
                from stretto_yaml.agents import agent_entries

                yield from agent_entries(project, place, path)


def _yaml_files(folder: Path, pattern: str) -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if path.suffix.lower() in SUFFIXES)


@hookimpl(trylast=True)
def stretto_read_definition(project: Project, kind: Kind, path: Path) -> Workflow | None:
    from stretto_yaml.workflows import WorkflowReader

    return WorkflowReader(project, path).read() if kind == "workflow" and path.suffix.lower() in SUFFIXES else None


@hookimpl
def stretto_commands() -> list[Subcommand]:
    return [
        Subcommand("schema", "Print the JSON Schema of workflow files, for editors.", "stretto_yaml.schema:command")
    ]
