"""An agent from a prompt and the keys that go with it."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path
from typing import cast

import attrs
from attrs import evolve, frozen

from stretto import Agent, Entry, Project, Rank, UsageError, added_keys, locate, structure, warn
from stretto_markdown.files import markdown_files
from stretto_markdown.folders import places
from stretto_markdown.header import read_markdown

LOOKING = ("Read", "Glob", "Grep")
DENIED = "disallowedTools"
TOOL = re.compile(r"""(?:\([^()]*\)|[^,\s"'])++""")


@frozen(kw_only=True)
class AgentFile:
    name: str = ""
    description: str = ""
    allowed_tools: tuple[str, ...] | None = None
    tools: tuple[str, ...] | None = None
    model: str | None = None


def agent_entries(project: Project) -> Iterator[Entry]:
    """An agent answers to its frontmatter's name, its path below the folder and, unless another shares it, its stem."""
    folders = [(place.folder / "agents", place.rank) for place in places(project)]
    for folder, rank in [*folders, (project.root / ".claude/agents", Rank.PROJECT)]:
        files = list(markdown_files(project, folder))
        stems = Counter(path.stem for _, path in files)
        for below, path in files:
            load = cache(partial(read_agent, project, path, built_in=rank == Rank.STANDARD))
            names = [path.stem if stems[path.stem] == 1 else below, below]
            # Loading reports what is wrong with the file, if anything needs it.
            with suppress(UsageError):
                names += [str(read_markdown(project, path, {"name"})[0].get("name") or below)]
            yield from (Entry("agent", name, str(path), load, rank) for name in dict.fromkeys(names))


def tool_names(listed: Iterable[str]) -> tuple[str, ...]:
    """Commas and spaces separate names, except inside brackets as in `Bash(git log:*)`."""
    return tuple(dict.fromkeys(TOOL.findall(",".join(listed))))


def prompt_of(project: Project, path: Path) -> str:
    return read_markdown(project, _markdown(path))[1]


def _markdown(path: Path) -> Path:
    """Keeps a cloned repository from having any other file of the user's sent to a model as a prompt."""
    if path.suffix.lower() != ".md":
        raise UsageError(f"{path}: a prompt file must be Markdown (.md).")
    return path


def read_agent(project: Project, path: Path, built_in: bool = False) -> Agent:
    kind, foreign = project.plugins.with_keys(AgentFile, Agent), "/.claude/agents/" in path.as_posix()
    known = attrs.fields_dict(kind)
    head, body = read_markdown(project, _markdown(path), {*known, DENIED})
    denied = tool_names(structure(head.pop(DENIED, None) or (), tuple[str, ...], locate(head, DENIED)))
    # Other products' keys, such as `color`, are passed over. A near miss of one of ours stays, to be reported.
    for key in head.keys() - known.keys():
        if foreign or not get_close_matches(key.lower(), known, cutoff=0.8):
            del head[key]
    keys = structure(head, kind, str(path))
    agent = build_agent(project, evolve(keys, name=keys.name or path.stem), body, str(path), built_in)
    if foreign:
        agent = _from_claude_code(project, agent)
    if partly := [rule for rule in denied if "(" in rule and rule.partition("(")[0] in agent.tools]:
        warn(f"{path}: a tool cannot be denied in part, so {partly[0]} takes away all of it.")
    gone = {"mcp:*" if rule.startswith("mcp__") else rule.partition("(")[0] for rule in denied}
    return evolve(agent, tools=tuple(name for name in agent.tools if name not in gone))


def build_agent(project: Project, keys: AgentFile, prompt: str, source: str, built_in: bool = False) -> Agent:
    """A `built_in` agent makes do with those of its tools that are installed."""
    if keys.tools is not None and keys.allowed_tools is not None:
        raise UsageError(f"{source}: give tools or allowed_tools, not both.")
    listed = keys.tools if keys.allowed_tools is None else keys.allowed_tools
    tools = _usual_tools(project, keys.name, source) if listed is None else tool_names(listed)
    if built_in or listed is None:
        tools = tuple(name for name in tools if project.plugins.tool(name))
    return Agent(
        name=keys.name,
        description=keys.description,
        source=source,
        keys=added_keys(keys, AgentFile),
        prompt=prompt,
        tools=tools,
        model=None if keys.model in ("inherit", "default") else keys.model,
    )


def _from_claude_code(project: Project, agent: Agent) -> Agent:
    everything = " ".join(agent.tools).lower() in ("*", "all", "all tools")
    tools = _usual_tools(project, "coder", agent.source) if everything else agent.tools
    if missing := [name for name in tools if not project.plugins.tool(name)]:
        warn(f"{agent.source}: left out, as Stretto has no such tool: {', '.join(missing)}.")
    model = f"anthropic:{agent.model}" if agent.model and agent.model.startswith("claude-") else agent.model
    return evolve(agent, tools=tuple(name for name in tools if name not in missing), model=model)


def _usual_tools(project: Project, name: str, source: str) -> tuple[str, ...]:
    entries = project.catalog.entries("agent")
    for entry in entries[bisect_left(entries, Rank.STANDARD, key=lambda one: one.rank) :]:
        if entry.name in (name, Path(source).stem) and entry.source != source:
            return cast("Agent", entry.load()).tools
    return LOOKING
