"""The folders that hold `agents/`, `agents.yaml`, `microagents/` and `workflows/`."""

from pathlib import Path
from typing import NamedTuple

from stretto import Project, Rank


class Place(NamedTuple):
    folder: Path
    rank: Rank
    base: Path
    """Where the relative paths in its files start."""


def places(project: Project) -> list[Place]:
    root, home = project.root, Path.home()
    found = [
        Place(root / ".stretto", Rank.PROJECT, root),
        Place(root / ".takt", Rank.PROJECT, root),
        Place(project.home, Rank.USER, home),
        Place(home / ".takt", Rank.USER, home),
        *(Place(pack.folder, pack.rank, pack.folder) for pack in project.plugins.packs if pack.folder),
    ]
    return list({place.folder: place for place in found if place.folder.is_dir()}.values())
