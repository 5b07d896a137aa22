"""The ways that a run can really take through a workflow, and `stretto graph`, which draws them."""

import re
from collections.abc import Iterator
from itertools import count

import click

from stretto import ABORT, COMPLETE, Plugins, Project, Step, Workflow, completer, printable

SIGNS = re.compile(r"""["#$%&*:;<>\[\\\]`{|}~]|(?<![^\W_])_|^[-+]|(?<=\d)[.)](?= )""")
START = ""


@click.command()
@click.argument("workflow", default="default", shell_complete=completer("workflow"))
@click.pass_obj
def graph(plugins: Plugins, workflow: str) -> None:
    """Print WORKFLOW, a name or a file, as a Mermaid flowchart."""
    project = Project(plugins=plugins)
    found = project.catalog.workflow(workflow)
    project.check(found)
    click.echo("\n".join(["flowchart TD", *_indented(Chart(project).workflow(found))]))


class Chart:
    def __init__(self, project: Project) -> None:
        self._project, self._numbers = project, count(1)

    def workflow(self, workflow: Workflow) -> Iterator[str]:
        taken = list(routes(workflow))
        ends = [end for end in (COMPLETE, ABORT) if any(to == end for _, _, to in taken)]
        ids = {name: self._id(name or "start") for name in [START, *(step.name for step in workflow.steps), *ends]}
        yield f'{ids[START]}(("start"))'
        for step in workflow.steps:
            yield from self._step(step, ids[step.name])
        yield from (f"{ids[end]}([{_label(end)}])" for end in ends)
        for start, condition, end in taken:
            label = f"|{_label(condition)}|" if condition.strip() else ""
            yield f"{ids[start]} -->{label} {ids[end]}"

    def _step(self, step: Step, id: str) -> Iterator[str]:
        about = step.agent.name if step.agent else self._project.kinds(step)[0]
        label = _label(step.name if about == step.name else f"{step.name} ({about})")
        if not (parts := list(self._project.parts(step))):
            yield f"{id}[{label}]"
            return
        yield f"subgraph {id}[{label}]"
        for part in parts:
            lines = self.workflow(part) if isinstance(part, Workflow) else self._step(part, self._id(part.name))
            yield from _indented(lines)
        yield "end"

    def _id(self, name: str) -> str:
        """The number keeps steps of one name apart, and the prefix keeps `end` and `class` from being keywords."""
        return f"n{next(self._numbers)}_{re.sub('[^A-Za-z0-9]', '_', name)}"


def _label(text: str) -> str:
    """Quoted, with an entity for each sign that Mermaid, Markdown or HTML could act on."""
    line = " ".join(printable(text).split())
    return '"' + SIGNS.sub(lambda sign: f"#{ord(sign[0])};", line) + '"'


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines)


def routes(workflow: Workflow) -> Iterator[tuple[str, str, str]]:
    """Each as from, condition and to. `on_no_status` is a route, and nothing gets past an `always`."""
    yield START, "", workflow.initial_step or workflow.steps[0].name
    closed: set[str] = set()
    for step, transition in workflow.routes():
        if step.name not in closed:
            yield step.name, transition.condition, transition.next_step
        if transition.condition.strip().lower() == "always":
            closed.add(step.name)
    for step in workflow.steps:
        ends = {"complete": COMPLETE, "continue": workflow.following[step.name], "stay": step.name}
        needs_status = (step.transitions or step.keys.get("statuses")) and step.name not in closed
        if needs_status and (end := ends.get(step.keys.get("on_no_status", ""))):
            yield step.name, "no status", end
