"""Offers the file tools."""

from stretto import Tool, Toolset, hookimpl


@hookimpl
def stretto_tools() -> list[Tool | Toolset]:
    from stretto_files.tools import TOOLS

    return TOOLS
