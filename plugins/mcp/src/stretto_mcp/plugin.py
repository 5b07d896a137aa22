"""Offers the toolset `mcp`. Nothing else is imported until an agent lists it and there is a server."""

from typing import Any

from attrs import Attribute, frozen

from stretto import Project, Scope, Step, Tool, Toolset, UsageError, hookimpl, setting, unknown

KEY = "mcp_tools"


def _valid(_: object, __: "Attribute[Any]", servers: dict[str, Any]) -> None:
    for name, entry in servers.items():
        from stretto_mcp.servers import parse

        try:
            parse(entry)
        except UsageError as error:
            raise ValueError(f"mcp_servers: {name}: {error}") from None


@frozen
class McpSettings:
    mcp_servers: dict[str, Any] = setting({}, "MCP servers, by name.", validator=_valid)


@hookimpl
def stretto_settings() -> list[type]:
    return [McpSettings]


@hookimpl
def stretto_tools() -> list[Toolset]:
    return [Toolset("mcp", _open)]


@hookimpl
def stretto_check_step(project: Project, step: Step) -> None:
    configured = project.settings.read(McpSettings).mcp_servers.keys()
    if missing := named_servers(step) - configured:
        from stretto_mcp.servers import entries

        known = {name for one in project.catalog.microagents() for name, _ in entries(one.keys.get(KEY))}
        for name in sorted(missing - known):
            problem = unknown("MCP server", name, known | configured)
            raise UsageError(f"{step.source or step.name}: {problem} Servers come from the setting mcp_servers.")


def named_servers(step: Step) -> set[str]:
    listed = step.agent.tools if step.agent else ()
    return {name.removeprefix("mcp:") for name in listed if name.startswith("mcp:")} - {"*", ""}


def _open(scope: Scope, _: str) -> list[Tool]:
    """Each entry of an agent's list gives all of the step's MCP tools, so that the servers start side by side."""
    declared = any(KEY in one.keys for one in scope.state.start.microagents)
    if not (declared or scope.settings.read(McpSettings).mcp_servers):
        return []
    from stretto_mcp.tools import open_servers

    return scope.resource(open_servers)
