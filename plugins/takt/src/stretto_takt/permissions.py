"""A step's tools and model, from the many places where TAKT's dialects put them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stretto import CoreSettings, Project, UsageError, structure
from stretto_markdown import tool_names
from stretto_takt.dialect import READ_ONLY, Providers, StepFile
from stretto_takt.library import MAX_DEPTH, Library

READING = ("Read", "Glob", "Grep", "Bash", "WebSearch", "WebFetch")
EDITING = ("Edit", "Write", "Bash")
# TAKT's own presets, for where it is not installed.
PRESETS: dict[str, dict[str, Any]] = {
    "readonly": {"claude": {"allowed_tools": READING}},
    "review-readonly": {"claude": {"allowed_tools": READING}},
    "edit": {"claude": {"allowed_tools": READING + EDITING}},
    "enable-skills": {},
}
Options = dict[tuple[str, str], Any]


def options(library: Library, given: Providers, capabilities: tuple[str, ...], beside: Path) -> Options:
    """By provider and name. The step's own win over those of its presets."""
    layers = [layer for name in capabilities for layer in _layers(library, {"extends": name}, beside)]
    layers += _layers(library, given.provider_options, beside)
    if isinstance(given.provider, dict):
        layers.append({"provider": given.provider})
    tables = [structure(layer, dict[str, dict[str, Any] | None], "provider_options") for layer in layers]
    return {(owner, key): value for one in tables for owner in one for key, value in (one[owner] or {}).items()}


def _layers(library: Library, own: dict[str, Any], beside: Path, depth: int = 0) -> Iterator[dict[str, Any]]:
    own = dict(own)
    if name := str(own.pop("extends", "") or own.pop("$ref", "")):
        if depth > MAX_DEPTH:
            raise UsageError(f"the preset '{name}' extends others without end.")
        patterns = "provider-options/{}.yaml", "provider-options/{}.yml"
        if name in PRESETS and not library.find(name, beside, *patterns):
            yield PRESETS[name]
        else:
            path = library.require("preset", name, beside, *patterns)
            preset = structure(library.project.catalog.document(path), dict[str, Any], str(path))
            yield from _layers(library, preset, path.parent, depth + 1)
    yield own


def tools(library: Library, step: StepFile, chosen: Options, usual: tuple[str, ...] | None) -> tuple[str, ...]:
    """`usual` are the tools of the Stretto agent that the persona stands for, if any."""
    project = library.project
    offline = any(value is False for (_, key), value in chosen.items() if key == "network_access")
    if offline and project.settings.values.get("network", True):
        raise UsageError("network_access: false cannot hold for one step alone. Run with --no-network.")
    lists = (step.allowed_tools, chosen.get(("claude", "allowed_tools")), chosen.get(("opencode", "allowed_tools")))
    listed = next(
        (tool_names(structure(one, tuple[str, ...], "allowed_tools")) for one in lists if one is not None), None
    )
    edit = _may_edit(step, listed is None)
    wanted = [*((READING if usual is None or edit is False else usual) if listed is None else listed)]
    wanted += EDITING if edit else ()
    known = {name.lower(): name for name in project.plugins.tools}
    for name in listed or ():
        if "(" in name and name.partition("(")[0] not in (listed or ()):
            raise UsageError(f"allowed_tools: Stretto cannot narrow a tool, as in '{name}'. List it whole, or not.")
    names = [known.get(name.lower(), name) for name in wanted if "(" not in name]
    library.missing.update(f"tool {name}" for name in names if not project.plugins.tool(name) and name not in READING)
    barred = {"edit"} if edit is False else set()
    names = [name for name in names if (tool := project.plugins.tool(name)) and tool.access not in barred]
    if step.mcp_servers and edit is False:
        # A server's tools may edit, and a step that has such a tool has commands that can write.
        names = [name for name in names if name != "Bash"]
    return tuple(dict.fromkeys([*names, *(f"mcp:{server}" for server in step.mcp_servers)]))


def _may_edit(step: StepFile, unlisted: bool) -> bool | None:
    """None leaves it to the list of tools."""
    if step.edit is False or step.permission_mode in READ_ONLY:
        return False
    if step.edit or not unlisted:
        return step.edit
    if mode := step.required_permission_mode or step.permission_mode:
        return mode not in READ_ONLY
    return None


def provider(named: object) -> str:
    return str((named.get("type") if isinstance(named, dict) else named) or "claude")


def model(project: Project, given: Providers) -> str | None:
    """The step's model, if Stretto is set up to call it."""
    block = given.provider if isinstance(given.provider, dict) else {}
    name, backends = str(given.model or block.get("model") or ""), project.plugins.backends
    if name in project.settings.read(CoreSettings).aliases or (":" in name and name.partition(":")[0] in backends):
        return name
    claude = backends.get("anthropic")
    if claude and claude.default() and provider(given.provider).startswith("claude"):
        return name if name in claude.aliases else f"anthropic:{name}" if name.startswith("claude-") else None
    return None
