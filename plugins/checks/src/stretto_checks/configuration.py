"""The files that decide what a project's tests and checks do."""

import hashlib
import json
import os
import re
import tomllib
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from stretto_checks.keys import Check

NAMES = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|setup\.cfg|\.coveragerc|sitecustomize\.py"
    r"|\.?(mypy\.ini|ruff\.toml)|\.flake8|pyproject\.toml|package\.json|(GNUm|M|m)akefile|[Jj]ustfile|Taskfile\.ya?ml"
    r"|(jest|vitest|vite|playwright|cypress|karma|eslint)\.conf\w*\.\w+|\.(mocharc|eslintrc)(\.\w+)?|tsconfig\.json"
    r"|phpunit\.xml(\.dist)?|\.rspec|\.golangci\.ya?ml|\.pre-commit-config\.yaml"
)
FOLDERS = (".github/workflows/", ".stretto/config.yaml", ".gitlab-ci.yml")
# These files change for many other reasons, such as a new dependency.
TOOLS = ("pytest", "tox", "coverage", "mypy", "pyright", "ruff", "poe")
PACKAGE = ("scripts", "jest", "mocha", "ava", "eslintConfig")
SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".rb", ".mk")
MAX_BYTES = 1 << 20


def digests(root: Path, checks: Iterable[Check], known: Container[str] | None = None) -> dict[str, str]:
    """By path. A script that a check names counts if it was there at the start, which `known` tells later on."""
    words = {os.path.normpath(word) for check in checks for word in re.findall(r"[\w./-]+", check.run)}
    found = {}
    for path in (str(file.relative_to(root)) for one in ("*", "test*/*") for file in root.glob(one)):
        name = path.rpartition("/")[2]
        named = path in words and (path in known if known is not None else _is_script(root / path))
        if named or NAMES.fullmatch(name) or path.startswith(FOLDERS):
            with suppress(OSError):
                if (relevant := _relevant(root / path)) is not None:
                    found[path] = hashlib.sha256(relevant).hexdigest()[:16]
    return found


def _is_script(file: Path) -> bool:
    return not file.name.startswith("test_") and (file.suffix in SCRIPTS or os.access(file, os.X_OK))


def _relevant(file: Path) -> bytes | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        data = stream.read(MAX_BYTES)
    if file.name not in ("pyproject.toml", "package.json"):
        return data
    table, keys = (manifest(file).get("tool"), TOOLS) if file.suffix == ".toml" else (manifest(file), PACKAGE)
    kept = {key: table[key] for key in keys if isinstance(table, dict) and key in table}
    return json.dumps(kept, sort_keys=True, default=str).encode() if kept else None


def manifest(file: Path) -> dict[str, Any]:
    """A TOML or JSON file's top-level table. A missing or broken file has an empty one."""
    try:
        text = file.read_text(encoding="utf-8-sig")
        data = tomllib.loads(text) if file.suffix == ".toml" else json.loads(text)
    except (OSError, ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}
