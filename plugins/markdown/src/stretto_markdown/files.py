"""Finds definition files."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from stretto import Project, warn

SKILL = "skill.md"
INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md")
NEVER_WALKED = (".*/", "node_modules/", "site-packages/")


def markdown_files(project: Project, folder: Path, skills: bool = False) -> Iterator[tuple[str, Path]]:
    """Each definition below a folder, with its name there. With `skills`, a skill's folder counts as one."""
    seen: set[str] = set()
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_report):
        here, real = Path(parent), os.path.realpath(parent)
        prefix = "".join(f"{part}/" for part in here.relative_to(folder).parts)
        below, folders[:] = sorted(name for name in folders if not name.startswith(".")), []
        if real in seen:
            continue
        seen.add(real)
        if here.is_relative_to(project.root) and project.root != Path.home() and project.root not in Path(real).parents:
            warn(f"{here}: a link to somewhere outside the project is not read.")
        elif skills and prefix and (skill := next((name for name in files if name.lower() == SKILL), None)):
            yield here.name, here / skill
        else:
            folders += below
            for name in sorted(files):
                stem, suffix = os.path.splitext(name)
                # Editors and macOS leave hidden files beside the real ones.
                if suffix.lower() in (".md", ".mdc") and stem.lower() != "readme" and not name.startswith("."):
                    yield prefix + stem, here / name


def _report(error: OSError) -> None:
    if isinstance(error, PermissionError):
        warn(f"{error.filename}: {error.strerror}.")


def nested_instructions(root: Path) -> list[str]:
    """The instruction files in subfolders, outermost first. Git finds them, since it never enters an ignored folder."""
    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listing += [*(f"--exclude={name}" for name in NEVER_WALKED), *(f"*/{name}" for name in INSTRUCTIONS)]
    try:
        if (root / ".git").exists():
            listed = _git(root, root / ".git", *listing)
        else:
            with TemporaryDirectory(prefix="stretto-") as empty:
                _git(root, empty, "init", "--template=")
                listed = _git(root, empty, *listing)
    except (OSError, subprocess.SubprocessError):
        warn(f"{root}: git could not list the files here, so any AGENTS.md in a subfolder is left out.")
        return []
    names = set(os.fsdecode(listed).split("\0"))
    return sorted((name for name in names if (root / name).is_file()), key=lambda name: (name.count("/"), name))


def _git(root: Path, repository: Path | str, *arguments: str) -> bytes:
    command = ["git", "-c", "core.fsmonitor=false", f"--work-tree={root}", f"--git-dir={repository}", *arguments]
    return subprocess.run(command, cwd=root, capture_output=True, timeout=5, check=True).stdout
