"""`stretto explain`: opens each step's conversation in a run that is never executed, and so stores nothing."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from textwrap import indent
from typing import Any

import click
from attrs import evolve

from stretto import (
    Activation,
    CoreSettings,
    Microagent,
    Plugins,
    Project,
    Run,
    RunCommand,
    Scope,
    Step,
    Toolset,
    Workflow,
    completer,
    hookimpl,
    open_conversation,
    printable,
    unstructure,
)
from stretto_cli.amounts import count, tokens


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
@click.option(
    "-w",
    "--workflow",
    metavar="NAME_OR_FILE",
    shell_complete=completer("workflow"),
    help="The workflow to explain.  [default: default]",
)
@click.option(
    "-a",
    "--agent",
    metavar="NAME_OR_FILE",
    shell_complete=completer("agent"),
    help="Explain one agent instead of a workflow.",
)
@click.pass_obj
def explain(plugins: Plugins, /, task: str, workflow: str | None, agent: str | None, **options: Any) -> None:
    """Show which microagents TASK fires and why, and each step's prompt with its size. No model is called."""
    plugins.manager.register(Placeholders())
    run = Run.new(Project(options=options, plugins=plugins), task, workflow, agent)
    with run.scope as root:
        steps = list(_open(root, run.state.start.workflow))
        lines = [*_microagents(root, steps), *(line for step in steps for line in _prompt(step))]
    click.echo(printable("\n".join([*lines, "Tokens are estimates, at four bytes each."])))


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
            open_conversation(scope)
            yield scope
        for inner in scope.project.parts(step):
            yield from _open(scope, _briefed(scope, inner) if "parallel" in step.keys else inner)


def _briefed(group: Scope, member: Step | Workflow) -> Step | Workflow:
    """Only flow reads the key `parallel`, so it is installed."""
    from stretto_flow import briefed

    return briefed(group, member) if isinstance(member, Step) else member


def _is_server(scope: Scope, listed: str) -> bool:
    return isinstance(found := scope.plugins.tool(listed), Toolset) and found.access != "read"


def _microagents(root: Scope, steps: list[Scope]) -> Iterator[str]:
    fired: defaultdict[Activation, list[str]] = defaultdict(list)
    for step in steps:
        for activation in step.conversation.active.values():
            fired[activation].append(step.conversation_id)
    yield "Microagents that fire" if fired else "No microagent fires."
    for one, where in fired.items():
        only = "" if len(where) == len(steps) else f", in {', '.join(where)}"
        yield from _entry(one.name, f"{one.reason}{only}", one.text, one.source)
    active, taking_part = {(one.name, one.source) for one in fired}, root.state.start.microagents
    if waiting := [one for one in taking_part if (one.name, one.source) not in active]:
        yield "\nMicroagents that wait"
        for microagent in waiting:
            yield from _entry(microagent.name, _waits_for(root, microagent), microagent.body, microagent.source)
    if left_out := list(_left_out(root.project, taking_part)):
        yield "\nMicroagents that are left out"
        yield from left_out
    yield ""


def _entry(name: str, why: str, text: str, source: str) -> tuple[str, str]:
    return f"  {name}: {why} ({count(tokens(text), 'token')})", f"    {source}"


def _waits_for(root: Scope, microagent: Microagent) -> str:
    if "skill" in microagent.keys:
        return "a skill, read when the agent asks for it"
    watched = [key for trigger in root.plugins.triggers.values() for key in trigger.keys if key in microagent.keys]
    terms = [f"{key} {json.dumps(microagent.keys[key], ensure_ascii=False)}" for key in dict.fromkeys(watched)]
    return "; ".join(terms) or ("another file has the same text" if microagent.always else "to be asked for")


def _left_out(project: Project, taking_part: Iterable[Microagent]) -> Iterator[str]:
    disabled = project.settings.read(CoreSettings).disabled_microagents
    used, sources = {one.name: one.source for one in taking_part}, {one.source for one in taking_part}
    for entry in project.catalog.entries("microagent"):
        if entry.source not in sources:
            why = f"{used[entry.name]} has its name" if entry.name in used else "it does not apply, or cannot be read"
            yield f"  {entry.name}: {'the settings disable it' if entry.name in disabled else why}"
            yield f"    {entry.source}"


def _prompt(step: Scope) -> Iterator[str]:
    conversation, agent = step.conversation, step.step.agent
    assert agent
    tools = conversation.tools or ()
    parts = {
        "system prompt": conversation.system,
        "message": conversation.messages[0].text,
        f"tools ({', '.join(tool.name for tool in tools) or 'none'})": json.dumps(
            unstructure(tools), ensure_ascii=False
        ),
    }
    yield f"Step {step.conversation_id} ({agent.name}): {_size(''.join(parts.values()))}"
    for name, text in parts.items():
        yield f"  {name}: {_size(text)}"
        if not name.startswith("tools"):
            yield indent(text, "    │ ", lambda line: True)
    yield ""


def _size(text: str) -> str:
    return f"{count(len(text.encode(errors='replace')), 'byte')}, {count(tokens(text), 'token')}"
