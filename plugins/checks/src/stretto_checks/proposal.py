"""Guesses a project's checks from its files, without running anything."""

import re
from collections.abc import Iterator
from pathlib import Path

from stretto_checks.configuration import manifest, table

BY_FILE = {"Cargo.toml": "cargo test", "go.mod": "go test ./...", "pom.xml": "mvn -q test", "gradlew": "./gradlew test"}
NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}


def propose(root: Path) -> list[str]:
    """The commands that this project most likely uses to test and lint itself."""
    found = [*_python(root), *_node(root), *(command for name, command in BY_FILE.items() if (root / name).exists())]
    makefile = root / "Makefile"
    if not found and makefile.is_file():
        targets = re.findall(rb"^(test|check) *:(?!=)", makefile.read_bytes(), re.MULTILINE)
        found = [f"make {target.decode()}" for target in sorted(targets)[-1:]]
    return found


def _python(root: Path) -> Iterator[str]:
    def has(*patterns: str) -> bool:
        return any(any(root.glob(pattern)) for pattern in patterns)

    tools, runner = table(manifest(root / "pyproject.toml"), "tool"), "uv run " if has("uv.lock") else ""
    tests = ("test_*.py", "*/test_*.py", "test*/*/test_*.py", "test*/*_test.py")
    configured = "pytest" in tools or has("pytest.ini", "pytest.toml", "conftest.py")
    if has("manage.py") and not configured:
        yield f"{runner}python manage.py test"
    elif configured or has(*tests):
        yield f"{runner}pytest -q"
    if "ruff" in tools or has("ruff.toml", ".ruff.toml"):
        yield f"{runner}ruff check"


def _node(root: Path) -> Iterator[str]:
    scripts = table(manifest(root / "package.json"), "scripts")
    manager = next((name for lock, name in NODE_LOCKS.items() if (root / lock).exists()), "npm")
    for name in ("test", "lint", "typecheck"):
        # `npm init` writes a test script that only fails.
        if name in scripts and "no test specified" not in str(scripts[name]):
            yield f"{manager} run {name}"
