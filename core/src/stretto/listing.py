"""`stretto list`."""

import json
from collections.abc import Iterator
from typing import Any, cast

import click

from stretto.contributions import Kind
from stretto.errors import UsageError
from stretto.plugins import Plugins
from stretto.project import Project
from stretto.text import say, warn
from stretto.tools import Tool

Row = dict[str, Any]
NAMED = ("tools", "backends", "triggers", "conditions", "commands", "runners", "workspaces")


@click.command("list")
@click.argument("kind", type=click.Choice(["agents", "microagents", "workflows", "tools", "backends", "plugins"]))
@click.option("--json", "as_json", is_flag=True, help="Print an array of objects.")
@click.pass_obj
def list_command(plugins: Plugins, kind: str, as_json: bool) -> None:
    """List agents, microagents, workflows, tools, backends or plugins."""
    if kind == "plugins":
        rows = list(_plugins(plugins))
    elif kind in NAMED:
        rows = list(_contributions(plugins, kind))
    else:
        rows = list(_definitions(Project(plugins=plugins), cast("Kind", kind.removesuffix("s"))))
    if as_json:
        return click.echo(json.dumps(rows, indent=2))
    width = max((len(row["name"]) for row in rows), default=0)
    for row in rows:
        notes = [f"{key.replace('_', ' ')}: {row[key]}" for key in ("shadowed_by", "error") if row.get(key)]
        about = "; ".join(notes) or row["description"].strip().partition("\n")[0]
        if len(about) > 100 and not notes and kind != "plugins":
            about = f"{about[:99]}…"
        say(f"{row['name']:{width}}  {row['source']} {row.get('version', '')}".rstrip())
        if about:
            say(f"{'':{width}}    {about}")


def _definitions(project: Project, kind: Kind) -> Iterator[Row]:
    # A microagent that is unreadable, or for another version of a library, shadows nothing.
    in_use = {one.source for one in project.catalog.microagents()} if kind == "microagent" else ()
    winners = project.catalog.winners(kind)
    for entry in sorted(project.catalog.entries(kind), key=lambda one: one.name):
        try:
            description = entry.load().description
        except UsageError as error:
            if kind != "microagent":  # Those were reported above.
                warn(str(error))
            continue
        winner = winners[entry.name]
        shadowed_by = winner.source if winner is not entry and entry.shadowable and entry.source not in in_use else None
        yield {"name": entry.name, "source": entry.source, "description": description, "shadowed_by": shadowed_by}


def _contributions(plugins: Plugins, kind: str) -> Iterator[Row]:
    for plugin, item in plugins.collect(f"stretto_{kind}"):
        description = item.spec.description if isinstance(item, Tool) else getattr(item, "setup", "")
        yield {"name": item.name, "source": plugins.owner(plugin), "description": description}


def _plugins(plugins: Plugins) -> Iterator[Row]:
    named = {kind: list(plugins.collect(f"stretto_{kind}")) for kind in NAMED}
    for plugin in plugins.installed:
        loaded = None if plugin.folder else plugins.manager.get_plugin(plugin.name)
        contributes = {}
        for caller in (loaded and plugins.manager.get_hookcallers(loaded)) or ():
            hook = caller.name.removeprefix("stretto_")
            contributes[hook] = [item.name for owner, item in named.get(hook, ()) if owner == plugin.name]
        for folder in ("agents", "microagents", "workflows"):
            if plugin.folder and (files := sorted(path.stem for path in plugin.folder.glob(f"{folder}/**/*.*"))):
                contributes[folder] = files
        parts = [f"{hook} ({', '.join(names)})" if names else hook for hook, names in contributes.items()]
        slow = [f"{plugin.seconds:.1f} s to load"] if plugin.seconds >= 0.1 else []
        yield {
            "name": plugin.name,
            "source": plugin.distribution,
            "version": plugin.version,
            "description": "disabled" if plugin.disabled else ", ".join([*slow, *parts]),
            "load_seconds": round(plugin.seconds, 4),
            "contributes": contributes,
            "disabled": plugin.disabled,
            "error": plugin.error,
        }
