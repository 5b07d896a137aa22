"""Agents, microagents and skills from Markdown files."""

from typing import TYPE_CHECKING

from stretto import lazy_names
from stretto_markdown.folders import Place, places

if TYPE_CHECKING:
    from stretto_markdown.agents import AgentFile, build_agent, prompt_of, tool_names

__all__ = ["AgentFile", "Place", "build_agent", "places", "prompt_of", "tool_names"]
__getattr__ = lazy_names(__name__, __all__, "agents")
