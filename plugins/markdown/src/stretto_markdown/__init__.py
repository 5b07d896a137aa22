"""Agents, microagents and skills from Markdown files."""

from typing import TYPE_CHECKING

from stretto_markdown.folders import Place, places

if TYPE_CHECKING:
    from stretto_markdown.agents import AgentFile, build_agent, prompt_of, tool_names

__all__ = ["AgentFile", "Place", "build_agent", "places", "prompt_of", "tool_names"]


def __getattr__(name: str) -> object:
    # This module is imported at every start, and the frontmatter parser is slow to load.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from stretto_markdown import agents

    return getattr(agents, name)
