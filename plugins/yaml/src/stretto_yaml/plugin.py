from collections.abc import Iterator
from functools import partial
from pathlib import Path

from stretto import Entry, Kind, Project, Workflow, hookimpl
from stretto_markdown import places

SUFFIXES = (".yaml", ".yml")


@hookimpl
def stretto_agent_sources(project: Project, kind: Kind) -> Iterator[Entry]:
    for place in places(project) if kind == "workflow" else ():
        for path in sorted(path for suffix in SUFFIXES for path in place.folder.glob(f"workflows/*{suffix}")):
            # Through the catalog, so that a plugin for another dialect can claim the file.
            yield Entry("workflow", path.stem, str(path), partial(project.catalog.read, "workflow", path), place.rank)


@hookimpl(trylast=True)
def stretto_read_definition(project: Project, kind: Kind, path: Path) -> Workflow | None:
    from stretto_yaml.workflows import WorkflowReader

    return WorkflowReader(project, path).read() if kind == "workflow" and path.suffix.lower() in SUFFIXES else None
