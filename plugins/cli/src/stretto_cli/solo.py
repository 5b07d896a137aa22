"""The run behind `chat` and `init`: one agent, on the person's own files."""

from typing import Any

from stretto import Plugins, Project, Step, Workflow, prompt


def in_place(plugins: Plugins, options: dict[str, Any]) -> Project:
    # Without the plugin that has this setting, every run is in place.
    return Project(options=options | ({"in_place": True} if "in_place" in options else {}), plugins=plugins)


def solo(project: Project, command: str, agent: str) -> Workflow:
    """No loader accepts the key that marks its step, so no workflow file can pass for one of these."""
    found, instruction = project.catalog.agent(agent), prompt(__file__, command)
    step = Step(name=command, source=found.source, agent=found, instruction=instruction, keys={"cli.command": command})
    return Workflow(name=command, source=found.source, steps=(step,))
