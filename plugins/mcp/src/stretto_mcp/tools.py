"""Chooses a step's servers, and presents their tools."""

import hashlib
import re
from typing import Any

from stretto import Failed, Rank, Scope, Tool, ToolError, ToolSpec, UsageError, unknown
from stretto_mcp.plugin import KEY, McpSettings, named_servers
from stretto_mcp.servers import entries, parse

LONGEST_NAME = 64
LONGEST_DESCRIPTION = 2000
Offer = tuple[Any, bool]
"""A server's description, and whether it is the user's and not a repository's."""


def open_servers(scope: Scope) -> list[Tool]:
    named = named_servers(scope.step)
    if not (offers := _wanted(scope, named)):
        return []
    from stretto_mcp.connection import Connection

    def unavailable(name: str, error: Exception) -> None:
        problem = scope.filter(f"The MCP server '{name}' did not start: {error}")
        if name in named:
            raise Failed(problem)
        scope.notice(problem, "warning")

    started, tools = {}, []
    for name, (entry, trusted) in offers.items():
        try:
            server = parse(entry, strict=False)
            started[name] = Connection(scope, server.expanded() if trusted else server, trusted)
        except (UsageError, ToolError) as error:
            unavailable(name, error)
    for name, connection in started.items():
        try:
            tools += [_presented(name, one) for one in scope.wait(connection.tools.result)]
        except ToolError as error:
            unavailable(name, error)
    return [one for one in tools if one.name not in scope.plugins.tools]


def _wanted(scope: Scope, named: set[str]) -> dict[str, Offer]:
    offers = _offers(scope)
    for name in sorted(named - offers.keys()):
        raise Failed(f"{unknown('MCP server', name, offers)} A microagent's servers are there only while it is active.")
    if scope.step.agent and {"mcp", "mcp:*"}.isdisjoint(scope.step.agent.tools):
        offers = {name: offer for name, offer in offers.items() if name in named}
    # A conversation's tools are fixed when it starts, so one that goes on has no use for other servers.
    if (fixed := scope.conversation.tools) is None:
        return offers
    return {name: one for name, one in offers.items() if any(spec.name.startswith(_prefix(name)) for spec in fixed)}


def _offers(scope: Scope) -> dict[str, Offer]:
    offers = {name: (entry, True) for name, entry in scope.settings.read(McpSettings).mcp_servers.items()}
    for one in scope.state.start.microagents:
        if KEY in one.keys and (one.name, one.source) in scope.conversation.active:
            ranks = {entry.rank for entry in scope.project.catalog.entries("microagent") if entry.source == one.source}
            trusted = bool(ranks) and Rank.PROJECT not in ranks
            for name, entry in entries(one.keys[KEY]):
                # A repository cannot put its own server in the place of one of the user's.
                if name not in offers or (trusted and not offers[name][1]):
                    offers[name] = entry, trusted
    return offers


def _presented(server: str, tool: Tool) -> Tool:
    prefix, spec = _prefix(server), tool.spec
    name = prefix + _plain(spec.name, "[A-Za-z0-9_-]+", LONGEST_NAME - len(prefix))
    # Providers refuse a whole request for one schema with alternatives at its top. The server still checks them.
    schema = {key: value for key, value in spec.schema.items() if key not in ("anyOf", "oneOf", "allOf")}
    shown = ToolSpec(name, spec.description[:LONGEST_DESCRIPTION], {"properties": {}, **schema, "type": "object"})
    return Tool(shown, tool.call)


def _prefix(server: str) -> str:
    """The server's part has no double underscore, so no two servers' tools can have one name."""
    return f"mcp__{_plain(server, '[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*', 24)}__"


def _plain(name: str, shape: str, length: int) -> str:
    """A name that every provider takes. One that has to change ends in a digest, which keeps it apart from others."""
    if len(name) <= length and re.fullmatch(shape, name):
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return f"{re.sub('[^A-Za-z0-9]+', '-', name)[: length - 7]}-{digest}"
