"""`stretto new`: a working start for a plugin, a pack or a definition."""

import re
import shlex
import sys
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path
from typing import get_args

import click

from stretto import Kind, Plugins, Project, UsageError, install_command, say

TEMPLATES = Path(__file__).parent / "templates"
PROJECTS = ("pack", "tool", "backend", "trigger", "condition", "source")
DEFINITIONS = {"agent": "md", "microagent": "md", "workflow": "yaml"}
BLANK = re.compile(r"@(\w+)@")


@click.command()
@click.argument("kind", type=click.Choice([*PROJECTS, *DEFINITIONS]))
@click.argument("name")
@click.pass_obj
def new(plugins: Plugins, kind: str, name: str) -> None:
    """Write an installable project with a passing test into ./NAME, or one definition under .stretto/."""
    if not re.fullmatch(r"[A-Za-z]([-_]?[A-Za-z0-9])*", name) or len(name) > 40:
        raise UsageError(f"'{name}' cannot be a name. Use up to 40 letters, digits, - and _, starting with a letter.")
    project, word = Project(plugins=plugins), _word(name)
    group, module = ("stretto.packs", "") if kind == "pack" else ("stretto", ".plugin")
    # The suffix keeps a plugin named `json` or `requests` from hiding that module.
    blanks = {"name": name, "word": word, "kind": kind, "package": f"{word}_stretto", "group": group, "module": module}
    blanks["reviewer"] = name if kind == "pack" else "architect"
    if kind in DEFINITIONS:
        target = project.root / f".stretto/{kind}s/{name}.{DEFINITIONS[kind]}"
        files = [(target, TEMPLATES / f"{kind}.{DEFINITIONS[kind]}")]
    else:
        if word in map(_word, _taken(project, kind)):
            raise UsageError(
                f"Something named '{name}' is installed, and this {kind} would clash with it or replace it."
            )
        target = Path(name).absolute()
        files = list(_project_files(kind, target, blanks))
    if target.exists() or target.is_symlink():
        raise UsageError(f"{target} already exists.")
    for path, template in files:
        path.parent.mkdir(parents=True, exist_ok=True)
        text = BLANK.sub(lambda match: blanks[match[1]], template.read_text(encoding="utf-8"))
        path.write_text(text, encoding="utf-8")
    say(f"Wrote {target}")
    if kind in PROJECTS:
        install = install_command("pytest", editable=[str(target)])
        test = shlex.join([sys.executable, "-m", "pytest", str(target)])
        say(f"Install it beside Stretto, and run its test:\n  {install}\n  {test}")


def _word(name: str) -> str:
    return name.lower().replace("-", "_")


def _taken(project: Project, kind: str) -> Iterator[str]:
    """Installing a project named `click`, say, would replace that library, and so break Stretto."""
    yield from (distribution.name for distribution in distributions())
    yield from (plugin.name for plugin in project.plugins.installed)
    if kind == "pack":
        yield from (entry.name for one in get_args(Kind) for entry in project.catalog.entries(one))
    elif kind != "source":
        yield from project.plugins.by_name(f"stretto_{kind}s")


def _project_files(kind: str, target: Path, blanks: dict[str, str]) -> Iterator[tuple[Path, Path]]:
    package = target / "src" / blanks["package"]
    yield target / "pyproject.toml", TEMPLATES / "pyproject.toml.in"
    yield target / "README.md", TEMPLATES / "README.md"
    yield target / f"tests/test_{blanks['word']}.py", TEMPLATES / f"test_{kind}.py.in"
    if kind == "pack":
        for one, suffix in DEFINITIONS.items():
            yield package / f"{one}s/{blanks['name']}.{suffix}", TEMPLATES / f"{one}.{suffix}"
    else:
        yield package / "plugin.py", TEMPLATES / f"{kind}.py.in"
