"""The files that decide what a project's tests and checks do."""

import hashlib
import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

NAMES = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|setup\.cfg|\.coveragerc|sitecustomize\.py"
    r"|\.?(mypy\.ini|ruff\.toml)|\.flake8|(GNUm|M|m)akefile|[Jj]ustfile|Taskfile\.ya?ml"
    r"|(jest|vitest|vite|playwright|cypress|karma|eslint)\.conf\w*\.\w+|\.(mocharc|eslintrc)(\.\w+)?|tsconfig\.json"
    r"|phpunit\.xml(\.dist)?|\.rspec|\.golangci\.ya?ml|\.pre-commit-config\.yaml"
    r"|\.gitlab-ci\.yml"
)
PLACES = (".github/workflows/", ".stretto/config.yaml")
# These files change for many other reasons, such as a new dependency.
MANIFESTS = ("pyproject.toml", "package.json")
TOOLS = ("pytest", "tox", "coverage", "mypy", "pyright", "ruff", "poe")
PACKAGE = ("scripts", "jest", "mocha", "ava", "eslintConfig")
SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".rb", ".mk")


def watched(root: Path, lines: Iterable[str]) -> dict[str, str]:
    """What the manifests say of testing, and the scripts that the checks name, by path."""
    words = {os.path.relpath(root / word, root) for line in lines for word in re.findall(r"[\w./-]+", line)}
    return {path: _testing(root / path) for path in MANIFESTS} | {word: "" for word in words if _is_script(root / word)}


def changed(root: Path, before: Mapping[str, str], paths: Iterable[str]) -> list[str]:
    """Those of a run's changed files that bear on testing. `before` is what was `watched` at its start."""

    def bears(path: str) -> bool:
        if path in MANIFESTS:
            return _testing(root / path) != before[path]
        return path in before or path.startswith(PLACES) or NAMES.fullmatch(os.path.basename(path)) is not None

    return list(filter(bears, paths))


def _is_script(file: Path) -> bool:
    runs = file.suffix in SCRIPTS or os.access(file, os.X_OK)
    return runs and os.path.isfile(file) and not file.name.startswith("test_")


def _testing(file: Path) -> str:
    found, keys = (table(manifest(file), "tool"), TOOLS) if file.suffix == ".toml" else (manifest(file), PACKAGE)
    return hashlib.sha256(json.dumps([*map(found.get, keys)], sort_keys=True, default=str).encode()).hexdigest()


def table(data: Mapping[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := data.get(key), dict) else {}


def manifest(file: Path) -> dict[str, Any]:
    """A TOML or JSON file's top-level table. A missing or broken file has an empty one."""
    try:
        text = file.read_text(encoding="utf-8-sig") if file.is_file() else ""
        data = tomllib.loads(text) if file.suffix == ".toml" else json.loads(text)
    except (OSError, ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}
