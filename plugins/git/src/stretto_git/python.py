"""Mirrors the user's Python environment in a worktree.

A mirror is a small virtual environment. It finds the user's packages on its path, below its own, so that installing
into it alters nothing of theirs. Its editable installs and its scripts are copies that point at the worktree.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlparse

from stretto_git.processes import run

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
# For a Python that has no virtual environment to be mirrored in the same place as.
ELSEWHERE = ".stretto/venv"
ASK = """import json, site, sys, sysconfig
print(json.dumps([sys.executable, [site.getusersitepackages(), *site.getsitepackages()],
                  [site.getuserbase() + "/bin", sysconfig.get_path("scripts")],
                  "python%d.%d" % sys.version_info[:2]]))"""
# Installers write the second form where the interpreter's path is long or has a space.
SHEBANG = re.compile(rb"#!(?:.*/python[\d.]*t?\b.*|/bin/sh\n'''exec' .*python.*\n' ''')\n")
PATH = re.compile(r"^/.*|(?<=')/[^'\n]*|(?<=\")/[^\"\n]*", re.MULTILINE)


def moved(path: str, root: Path, folder: Path) -> str:
    """The same place in the worktree, if this is an absolute path into the checkout."""
    # The installer may have been given the project's folder by way of a link.
    for known in (os.path.normpath(path), os.path.realpath(path)) if os.path.isabs(path) else ():
        if f"{known}/".startswith(f"{root}/") and not f"{known}/".startswith(f"{folder}/"):
            return f"{folder}{known.removeprefix(str(root))}"
    return path


class Installation:
    """A Python interpreter, with its folders of packages and of scripts."""

    def __init__(self, root: Path, python: Path, sites: list[Path], scripts: list[Path], library: str) -> None:
        self.root, self.python, self.scripts, self.library = root, python, scripts, library
        self.sites = [site for site in sites if site.is_dir()]
        self.prefix = python.parent.parent
        self.place = _place(root, self.prefix)
        self.hooks = {file.name: text for site in reversed(self.sites) for file, text in _hooks(site)}
        self.copied = [source for site in self.sites for source in _copied(site, root)]

    @property
    def needed(self) -> bool:
        paths = (path for text in self.hooks.values() for path in PATH.findall(text))
        leads_here = any(moved(path, self.root, self.root / ELSEWHERE) != path for path in paths)
        return self.place != ELSEWHERE or leads_here or bool(self.copied)

    def mirror(self, folder: Path) -> list[str]:
        """Gives the places that the project is imported from, but that the worktree lacks."""
        mirror, missing = folder / self.place, []
        site, scripts = mirror / "lib" / self.library / "site-packages", mirror / "bin"
        site.mkdir(parents=True)
        scripts.mkdir()
        (mirror / ".gitignore").write_text("*\n")
        settings = self.prefix / "pyvenv.cfg"
        (mirror / settings.name).write_bytes(
            settings.read_bytes() if settings.exists() else b"home = " + os.fsencode(self.python.resolve().parent)
        )
        # Path files are read in the order of their names, and later ones may import from these folders.
        first = [*(folder / source.relative_to(self.root) for source in self.copied), *self.sites]
        (site / "00-stretto.pth").write_bytes(b"".join(os.fsencode(path) + b"\n" for path in first))

        def move(found: re.Match[str]) -> str:
            old, new = found[0], moved(found[0], self.root, folder)
            if self.place != ELSEWHERE and Path(new).is_relative_to(mirror):
                return old
            # A finder names a module of one file without its suffix.
            if not os.path.exists(new) and not os.path.exists(f"{new}.py") and os.path.exists(old):
                missing.append(old)
            return new

        for name, text in self.hooks.items():
            (site / name).write_bytes(os.fsencode(PATH.sub(move, text)))
        for name in ("python", "python3", self.library):
            (scripts / name).symlink_to(self.python.resolve())
        for script in (script for place in self.scripts for script in place.glob("*")):
            self._mirror_script(script, scripts / script.name)
        return missing

    def _mirror_script(self, script: Path, copy: Path) -> None:
        if os.path.lexists(copy) or not script.is_file() or not os.access(script, os.R_OK):
            return
        with script.open("rb") as stream:
            start = stream.read(4096)
            if shebang := SHEBANG.match(start):
                python = os.fsencode(shlex.quote(str(copy.parent / "python")))
                launch = b"#!/bin/sh\n'''exec' " + python + b""" "$0" "$@"\n' '''\n"""
                copy.write_bytes(launch + start[shebang.end() :] + stream.read())
                copy.chmod(0o755)
            elif script.name.startswith("activate"):
                copy.write_bytes((start + stream.read()).replace(bytes(self.prefix), bytes(copy.parent.parent)))
            elif (self.prefix / "pyvenv.cfg").exists():
                copy.symlink_to(script)


def _hooks(site: Path) -> Iterator[tuple[Path, str]]:
    """The files that add to the import path: the finders that editable installs load, and `.pth` files."""
    for file in filter(Path.is_file, site.glob("*editable*.py")):
        yield file, os.fsdecode(file.read_bytes())
    for file in filter(Path.is_file, site.glob("*.pth")):
        lines = os.fsdecode(file.read_bytes()).removeprefix("\ufeff").splitlines()
        yield file, "".join(f"{_absolute(site, line)}\n" for line in lines)


def _copied(site: Path, root: Path) -> Iterator[Path]:
    """The project's source folders that were installed by copying, so that the copy would hide the run's edits."""
    for record in site.glob("*.dist-info/direct_url.json"):
        text = record.read_text(errors="replace")
        if (url := re.search(r'"url": *"(file:[^"]+)"', text)) and not re.search(r'"editable": *true', text):
            source = Path(unquote(urlparse(url[1]).path)).resolve()
            if source.is_dir() and source.is_relative_to(root):
                yield source / "src" if (source / "src").is_dir() else source


def _absolute(site: Path, line: str) -> str:
    is_path = line.strip() and not line.startswith(("#", "import ", "import\t"))
    return os.path.normpath(site / line.rstrip()) if is_path else line


def _place(root: Path, prefix: Path) -> str:
    inside = root in prefix.parents and (prefix / "pyvenv.cfg").exists()
    return str(prefix.relative_to(root)) if inside else ELSEWHERE


def _active() -> Path | None:
    """The virtual environment that the user's shell has."""
    python = shutil.which("python") or shutil.which("python3")
    for prefix in (python and Path(python).parent.parent, os.environ.get("VIRTUAL_ENV")):
        if prefix and Path(prefix, "pyvenv.cfg").exists():
            return Path(prefix).parent.resolve() / Path(prefix).name
    return None


def installations(root: Path, ignored: Iterable[Path]) -> list[Installation]:
    """Those that need a mirror: the project's own, and the one in use if it imports from the checkout."""
    active = _active()
    prefixes = {path for path in ignored if os.path.exists(path / "pyvenv.cfg")} | ({active} if active else set())
    found = [
        Installation(root, prefix / "bin/python", [site], [prefix / "bin"], site.parent.name)
        for prefix in sorted(prefixes)
        for site in sorted(prefix.glob("lib/*/site-packages"))[-1:]
    ]
    python = shutil.which("python") or shutil.which("python3")
    if python and not found and any((root / name).exists() for name in MANIFESTS):
        # Conda's, pyenv's or the system's: only it knows its folders. Without -S it would run their `.pth` files.
        answer = run([python, "-ISc", ASK], root)
        if not answer.returncode:
            executable, sites, scripts, library = json.loads(answer.stdout)
            found.append(Installation(root, Path(executable), [*map(Path, sites)], [*map(Path, scripts)], library))
    return [installation for installation in found if installation.needed]


def activation(root: Path, folder: Path, path: str) -> dict[str, str]:
    """The variables that put the mirror of the user's environment, or else the project's own, in charge."""
    active = _active()
    places = [_place(root, active)] if active else [ELSEWHERE, ".venv", "venv"]
    mirror = next((folder / place for place in places if (folder / place / "pyvenv.cfg").exists()), None)
    variables = {"VIRTUAL_ENV": str(mirror), "PATH": f"{mirror / 'bin'}{os.pathsep}{path}"} if mirror else {}
    # uv sees only what is in the mirror itself, so `uv run` would download everything again.
    if any((folder / ".venv").glob("lib/*/site-packages/00-stretto.pth")):
        variables["UV_NO_SYNC"] = "1"
    if mirror and os.environ.get("UV_PROJECT_ENVIRONMENT"):
        variables |= {"UV_PROJECT_ENVIRONMENT": str(mirror), "UV_NO_SYNC": "1"}
    return variables
