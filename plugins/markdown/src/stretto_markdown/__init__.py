"""Agents and microagents from Markdown files."""

from stretto_markdown.agents import AgentFile, build_agent, prompt_of, tool_names
from stretto_markdown.places import Place, places

__all__ = ["AgentFile", "Place", "build_agent", "places", "prompt_of", "tool_names"]
