"""Makes `stretto` depend on the core and the standard plugins, wherever the installer has to find them.

None of them is on an index. uv finds them through the workspace, and among built wheels they are found by version.
pip knows no workspace and would ask the index, where a stranger may own the name, so it is given their addresses.
"""

import os
import subprocess
import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

EXTRAS = ("temporal",)


class Members(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        root = Path(self.root)
        folders = [
            root / "core",
            root / "microagents",
            *sorted(file.parent for file in root.glob("plugins/*/pyproject.toml")),
        ]
        members = {folder.name: requirement(root, folder) for folder in folders}
        metadata["optional-dependencies"] = {name: [members.pop(name)] for name in EXTRAS if name in members}
        metadata["dependencies"] = list(members.values())


def requirement(root: Path, folder: Path) -> str:
    project = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    if "PIP_BUILD_TRACKER" not in os.environ:
        return f"{project['name']}=={project['version']}"
    # pip deletes its own clone of a repository, but caches the wheel, so the address must outlive the clone.
    if (
        any(part.startswith(("pip-req-build-", "pip-install-")) for part in root.parts[-2:])
        and (root / ".git").exists()
    ):
        origin, commit = git(root, "remote", "get-url", "origin"), git(root, "rev-parse", "HEAD")
        address = f"git+{origin}@{commit}#subdirectory={folder.relative_to(root)}"
    else:
        address = folder.as_uri()
    # Older pips reject a URL without a host.
    return f"{project['name']} @ {address.replace('file:///', 'file://localhost/')}"


def git(root: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=root, text=True).strip()
