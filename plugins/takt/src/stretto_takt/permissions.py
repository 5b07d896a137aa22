"""A step's tools and model, from the many places where TAKT's dialects put them."""

from pathlib import Path
from typing import Any

from stretto import CoreSettings, UsageError, structure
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


def options(library: Library, given: Providers, beside: Path, capabilities: tuple[str, ...] = ()) -> Options:
    """By provider and name. The step's own win over those of its presets."""
    block = {"provider": given.provider} if isinstance(given.provider, dict) else {}
    layers: list[dict[str, Any]] = [*({"extends": name} for name in capabilities), given.provider_options | block]
    return {key: value for layer in layers for key, value in _extended(library, layer, beside).items()}


def _extended(library: Library, layer: dict[str, Any], beside: Path, depth: int = 0) -> Options:
    own, inherited = dict(layer), {}
    if name := str(own.pop("extends", "") or own.pop("$ref", "")):
        if depth > MAX_DEPTH:
            raise UsageError(f"the preset '{name}' extends others without end.")
        if name in PRESETS and not library.find(name, beside, "provider-options/{}.yaml", "provider-options/{}.yml"):
            inherited = _extended(library, PRESETS[name], beside)
        else:
            preset, path = library.table("preset", name, beside, "provider-options")
            inherited = _extended(library, preset, path.parent, depth + 1)
    tables = structure(own, dict[str, dict[str, Any] | None], "provider_options")
    return inherited | {(owner, key): value for owner, table in tables.items() for key, value in (table or {}).items()}


def tools(library: Library, step: StepFile, chosen: Options, usual: tuple[str, ...] | None) -> tuple[str, ...]:
    """`usual` are the tools of the Stretto agent that the persona stands for, if any."""
    plugins = library.project.plugins
    offline = any(value is False for (_, key), value in chosen.items() if key == "network_access")
    if offline and library.project.settings.values.get("network", True):
        raise UsageError("network_access: false cannot hold for one step alone. Run with --no-network.")
    library.tuning.update({key for owner, key in chosen if owner != "provider"} - {"allowed_tools"})
    lists = (step.allowed_tools, chosen.get(("claude", "allowed_tools")), chosen.get(("opencode", "allowed_tools")))
    # None leaves it to the tools.
    edit = False if step.permission_mode in READ_ONLY else step.edit
    if listed := [one for one in lists if one is not None]:
        wanted = tool_names(structure(listed[0], tuple[str, ...], "allowed_tools"))
        for name in (one for one in wanted if one.partition("(")[0] not in wanted):
            raise UsageError(f"allowed_tools: Stretto cannot narrow a tool, as in '{name}'. List it whole, or not.")
    else:
        if edit is None and (mode := step.required_permission_mode or step.permission_mode):
            edit = mode not in READ_ONLY
        wanted = READING if usual is None or edit is False else usual
    known = {name.lower(): name for name in plugins.tools}
    names = [known.get(name.lower(), name) for name in (wanted + EDITING if edit else wanted) if "(" not in name]
    library.missing.update(f"tool {name}" for name in names if not plugins.tool(name) and name not in READING)
    names = [name for name in names if (tool := plugins.tool(name)) and not (edit is False and tool.access == "edit")]
    if step.mcp_servers and edit is False:
        # A server's tools may edit, and a step that has such a tool has commands that can write.
        names = [name for name in names if name != "Bash"]
    return tuple(dict.fromkeys([*names, *(f"mcp:{server}" for server in step.mcp_servers)]))


def model(library: Library, given: Providers) -> str | None:
    """The step's model, if Stretto is set up to call it."""
    project, block = library.project, given.provider if isinstance(given.provider, dict) else {}
    name, backends = str(given.model or block.get("model") or ""), project.plugins.backends
    if name in project.settings.read(CoreSettings).aliases or (":" in name and name.partition(":")[0] in backends):
        return name
    claude = backends.get("anthropic") if given.provider_name.startswith("claude") else None
    if claude and claude.default() and (name in claude.aliases or name.startswith("claude-")):
        return name if name in claude.aliases else f"anthropic:{name}"
    library.tuning.update(key for key in ("provider", "model") if getattr(given, key))
    return None
