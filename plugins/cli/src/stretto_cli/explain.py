"""`stretto explain`: opens each step's conversation in a run that is never executed, and so stores nothing."""

import json
from collections import defaultdict
from collections.abc import Iterator
from textwrap import indent
from typing import Any

import click
from attrs import evolve

import stretto
from stretto import Activation, Microagent, Plugins, Project, Run, RunCommand, Scope, Step, Workflow, hookimpl
from stretto_cli.amounts import count


class Placeholders:
    @hookimpl(tryfirst=True)
    def stretto_variable(self, name: str) -> str:
        """Plugins' variables, such as the diff, have no value before a run."""
        return f"{{{name}}}"

    @hookimpl(tryfirst=True)
    def stretto_ask(self) -> str:
        return "(the person's answer)"


@click.command(cls=RunCommand)
@click.argument("task")
@stretto.definition_option("workflow", "The workflow to explain.")
@stretto.definition_option("agent", "One agent to explain instead.")
@click.pass_obj
def explain(plugins: Plugins, /, task: str, workflow: str | None, agent: str | None, **options: Any) -> None:
    """Show which microagents TASK fires and why, and each step's prompt with its size. No model is called."""
    plugins.manager.register(Placeholders())
    run = Run.new(Project(options=options, plugins=plugins), stretto.read_task(task), workflow, agent)
    with run.scope as root:
        steps = list(_open(root, run.state.start.workflow))
        lines = [*_microagents(root, steps), *(line for step in steps for line in _prompt(step))]
    stretto.say("\n".join([*lines, "Tokens are estimates, at four bytes each."]))


def _open(parent: Scope, part: Step | Workflow) -> Iterator[Scope]:
    """The scope of each agent's step, with its conversation open."""
    for step in part.steps if isinstance(part, Workflow) else [part]:
        if step.agent:
            # Asking a server for its tools would start it.
            tools = tuple(name for name in step.agent.tools if not _is_server(parent, name))
            step = evolve(step, agent=evolve(step.agent, tools=tools))
        inside = (part, 1) if isinstance(part, Workflow) else ()
        scope = parent.root.exits.enter_context(parent.child(step, None, *inside))
        if step.agent:
            stretto.open_conversation(scope)
            yield scope
        for inner in scope.project.parts(step):
            if "parallel" in step.keys and isinstance(inner, Step):
                # Only flow reads that key, so it is installed.
                from stretto_flow import briefed

                inner = briefed(scope, inner)
            yield from _open(scope, inner)


def _is_server(scope: Scope, listed: str) -> bool:
    return isinstance(found := scope.plugins.tool(listed), stretto.Toolset) and found.access != "read"


def _microagents(root: Scope, steps: list[Scope]) -> Iterator[str]:
    fired: defaultdict[Activation, list[str]] = defaultdict(list)
    for step in steps:
        for activation in step.conversation.active.values():
            fired[activation].append(step.conversation_id)
    yield "Microagents that fire" if fired else "No microagent fires."
    for one, where in fired.items():
        only = "" if len(where) == len(steps) else f", in {', '.join(where)}"
        yield _entry(one.name, f"{one.reason}{only}", one.text, one.source)
    active, taking_part = {(one.name, one.source) for one in fired}, root.state.start.microagents
    if waiting := [one for one in taking_part if (one.name, one.source) not in active]:
        yield "\nMicroagents that wait"
        for microagent in waiting:
            yield _entry(microagent.name, _waits_for(root, microagent), microagent.body, microagent.source)
    if left_out := [(entry, why) for entry, why in root.project.catalog.sift() if not isinstance(why, Microagent)]:
        yield "\nMicroagents that are left out"
        for entry, why in left_out:
            yield f"  {entry.name}: {str(why).removeprefix(entry.source).lstrip(':0123456789 ')}\n    {entry.source}"
    yield ""


def _entry(name: str, why: str, text: str, source: str) -> str:
    return f"  {name}: {why} ({_size(text)})\n    {source}"


def _waits_for(root: Scope, microagent: Microagent) -> str:
    if "skill" in microagent.keys:
        return "a skill, read when the agent asks for it"
    watched = {key for trigger in root.plugins.triggers.values() for key in trigger.keys}
    terms = (
        f"{key} {json.dumps(value, ensure_ascii=False)}" for key, value in microagent.keys.items() if key in watched
    )
    return "; ".join(terms) or ("another file has the same text" if microagent.always else "to be asked for")


def _prompt(step: Scope) -> Iterator[str]:
    conversation, agent = step.conversation, step.step.agent
    assert agent
    system, message, tools = conversation.system, conversation.messages[0].text, conversation.tools or ()
    schemas = json.dumps(stretto.unstructure(tools), ensure_ascii=False)
    yield f"Step {step.conversation_id} ({agent.name}): {_size(system + message + schemas)}"
    for name, text in (("system prompt", system), ("message", message)):
        yield f"  {name}: {_size(text)}\n{indent(text, '    │ ', lambda line: True)}"
    yield f"  tools ({', '.join(tool.name for tool in tools) or 'none'}): {_size(schemas)}\n"


def _size(text: str) -> str:
    size = len(text.encode(errors="replace"))
    return f"{count(size, 'byte')}, {count((size + 3) // 4, 'token')}"
