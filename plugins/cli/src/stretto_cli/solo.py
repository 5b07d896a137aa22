"""The run behind `chat` and `init`: one agent, on the person's own files."""

from typing import Any

from attrs import evolve

from stretto import Agent, Plugins, Project, Step, Workflow, paragraphs, prompt


def in_place(plugins: Plugins, options: dict[str, Any]) -> Project:
    # Without the plugin that has this setting, every run is in place.
    return Project(options=options | ({"in_place": True} if "in_place" in options else {}), plugins=plugins)


def solo(command: str, agent: Agent) -> Workflow:
    # In the system prompt, because the words of a step's instruction would fire microagents.
    agent = evolve(agent, prompt=paragraphs(agent.prompt, prompt(__file__, command)))
    # No loader accepts this key, so no workflow file can pass for one of these.
    step = Step(name=command, source=agent.source, agent=agent, instruction="{task}", keys={"cli.command": command})
    return Workflow(name=command, source=agent.source, steps=(step,))
