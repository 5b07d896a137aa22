"""Offers the file tools."""

from stretto import Scope, Tool, Toolset, hookimpl


@hookimpl
def stretto_tools() -> list[Tool | Toolset]:
    from stretto_files.tools import TOOLS

    return TOOLS


@hookimpl
def stretto_start(scope: Scope) -> None:
    for conversation in scope.state.conversations.values():
        for call in (conversation.pending[id] for id in conversation.in_flight):
            if call.name in ("Write", "Edit") and isinstance(call.arguments, dict):
                from stretto_files.folder import workspace

                workspace(scope).discard_drafts(str(call.arguments.get("file_path")))
