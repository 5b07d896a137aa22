"""Admits a microagent only to projects that depend on the versions that it `requires`."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from stretto import Microagent, Project, warn
from stretto_triggers.keys import TriggerKeys
from stretto_triggers.ranges import Version, allows, lowest

Pairs = Iterable[tuple[str, str]]
REQUIREMENT = r"""([A-Za-z0-9][\w.-]*+) *+(?:\[[\w ,.-]*\])?[ (]*+([<>=!~][^;#\n\\"']*)"""
_requirements = re.compile(rf"(?m)^[ \t]*{REQUIREMENT}?").findall


def admits(found: dict[str, list[Version | None]], microagent: Microagent) -> bool:
    required = microagent.read(TriggerKeys).requires
    return all(any(allows(text, one) for one in found.get(_canonical(name), ())) for name, text in required.items())


def dependencies(project: Project) -> dict[str, list[Version | None]]:
    """Each package's version: the locked one, or else the oldest that the manifests allow."""
    found: dict[str, list[Version | None]] = {}
    for folder in {project.root, project.folder}:
        for manifests, locks in (PYTHON, NPM):
            declared, locked = _read(project, folder, manifests), _read(project, folder, locks)
            for name in declared.keys() | locked.keys():
                floor = max(filter(None, map(lowest, declared.get(name, ()))), default=None)
                # A lock may hold other versions too, for the sake of other packages.
                pinned = (one for one in map(lowest, locked.get(name, ())) if one and one >= (floor or ()))
                found.setdefault(name, []).append(min(pinned, default=floor))
    return found


def _read(project: Project, folder: Path, readers: dict[str, Callable[[str], Pairs]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for pattern, reader in readers.items():
        for path in folder.glob(pattern):
            try:
                # Lock files outgrow the limit on definitions, so `project.read` is no use here.
                if path.is_file() and path.resolve().is_relative_to(project.root):
                    for name, text in reader(path.read_text(encoding="utf-8-sig")):
                        found.setdefault(_canonical(name), []).append(text)
            except (OSError, ValueError, AttributeError, TypeError, RecursionError) as error:
                warn(f"{path}: its versions could not be read: {error}")
    return found


def _canonical(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


def _pyproject(text: str) -> Pairs:
    data = tomllib.loads(text)
    project, poetry = data.get("project", {}), data.get("tool", {}).get("poetry", {})
    groups = [*project.get("optional-dependencies", {}).values(), *data.get("dependency-groups", {}).values()]
    for group in [project.get("dependencies", []), *groups]:
        yield from _requirements("\n".join(line for line in group if isinstance(line, str)))
    for group in [poetry, *poetry.get("group", {}).values()]:
        yield from _table(group, "dependencies", "dev-dependencies")


def _table(data: Any, *sections: str) -> Pairs:
    for section in sections:
        for name, value in (data.get(section) or {}).items():
            text = str(value.get("version", "") if isinstance(value, dict) else value)
            # A path or an address may hold digits, but no version.
            yield name, "" if "/" in text or ":" in text else text


def _package_lock(text: str) -> Pairs:
    data = json.loads(text)
    installed = _table(data, "packages" if "packages" in data else "dependencies")
    return ((name.removeprefix("node_modules/"), number) for name, number in installed)


# Programs write lock files in a fixed layout, and a search is far quicker than parsing one.
_toml_lock = re.compile(r"""\nname = ["']([^"'\n]+)["']\nversion = ["']([^"'\n]+)""").findall
PYTHON: tuple[dict[str, Callable[[str], Pairs]], ...] = (
    {
        "pyproject.toml": _pyproject,
        "*requirements*.txt": _requirements,
        "requirements/*.txt": _requirements,
        "setup.cfg": re.compile(rf"\n[ \t]+{REQUIREMENT}?").findall,
        "setup.py": re.compile(f"[\"']{REQUIREMENT}").findall,
        "Pipfile": lambda text: _table(tomllib.loads(text), "packages", "dev-packages"),
    },
    dict.fromkeys(("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"), _toml_lock)
    | {"Pipfile.lock": lambda text: _table(json.loads(text), "default", "develop")},
)
NPM: tuple[dict[str, Callable[[str], Pairs]], ...] = (
    {"package.json": lambda text: _table(json.loads(text), "dependencies", "devDependencies", "peerDependencies")},
    {
        "package-lock.json": _package_lock,
        "pnpm-lock.yaml": re.compile(r"\n  '?/?(@?[\w./-]+)@(\d[\d.]*)").findall,
        "yarn.lock": re.compile(r'\n"?(@?[\w./-]+)@.*:\n  version:? "?(\d[\d.]*)').findall,
    },
)
