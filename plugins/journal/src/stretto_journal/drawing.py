"""Places a workflow's boxes and arrows on a grid, marked with the path that a run took. The browser measures them.

Steps stand in one column, in their file's order. A move to the next goes straight down; any other leaves by a row of
its own and goes round, backwards on the left and forwards on the right, in one lane for each target. So no arrow
crosses a box or a label.
"""

from collections import defaultdict

from attrs import Factory, define

from stretto import ABORT, COMPLETE, Project, Step, Workflow, step_id
from stretto_journal.story import Story, Visit

START = "#start"


@define
class Arrow:
    target: str
    conditions: list[str] = Factory(list)
    taken: int = 0
    side: str = "down"
    row: int = 0


@define
class Box:
    """A step, or else the start or an end."""

    name: str
    about: str = ""
    visits: list[Visit] | None = None
    parts: "list[Box | Grid]" = Factory(list)
    arrows: dict[str, Arrow] = Factory(dict)
    reached: bool = False
    top: int = 0
    bottom: int = 0


class Grid:
    def __init__(self, boxes: dict[str, Box]) -> None:
        self.boxes, order, row = boxes, {name: index for index, name in enumerate(boxes)}, 1
        lanes: defaultdict[str, set[str]] = defaultdict(set)
        for name, box in boxes.items():
            last = {"left": row, "right": row, "down": row}
            for arrow in box.arrows.values():
                distance = order[arrow.target] - order[name]
                arrow.side = "down" if distance == 1 else "right" if distance > 1 else "left"
                arrow.row = last[arrow.side] = last[arrow.side] + 1
                lanes[arrow.side].add(arrow.target)
            # Arrows arrive under a box's first row, none leaves under its last, and one more lies between boxes.
            box.top, box.bottom = row, max(last["left"], last["right"]) + 2
            row = box.bottom + 1
        # Beside the boxes is a column for labels. In the file's order, the farthest targets get the outer lanes.
        left, right = (sorted(lanes[side], key=order.__getitem__) for side in ("left", "right"))
        self.column, self.lanes = len(left) + 2, {"left": left, "right": right}


class Drawing:
    def __init__(self, project: Project, story: Story) -> None:
        self.project = project
        self.visits: defaultdict[str, list[Visit]] = defaultdict(list)
        for path, visit in story.visits.items():
            self.visits[step_id(path)].append(visit)
        self.root = self._grid(story.state.start.workflow, "")

    def _grid(self, workflow: Workflow, prefix: str) -> Grid:
        boxes = {step.name: self._box(step, prefix) for step in workflow.steps}
        for step, transition in workflow.routes():
            arrow = boxes[step.name].arrows.setdefault(transition.next_step, Arrow(transition.next_step))
            arrow.conditions += filter(None, [transition.condition])
        for name, box in boxes.items():
            for visit in self.visits[prefix + name]:
                if visit.execution and (target := visit.execution.target):
                    box.arrows.setdefault(target, Arrow(target)).taken += 1
        first = boxes[workflow.initial_step or workflow.steps[0].name]
        start = Box("START", arrows={first.name: Arrow(first.name, taken=first.reached)}, reached=first.reached)
        arrows = [arrow for box in boxes.values() for arrow in box.arrows.values()]
        aimed, taken = {arrow.target for arrow in arrows}, {arrow.target for arrow in arrows if arrow.taken}
        ends = {end: Box(end, reached=end in taken) for end in (COMPLETE, ABORT) if end in aimed}
        return Grid({START: start, **boxes, **ends})

    def _box(self, step: Step, prefix: str) -> Box:
        inside, visits = f"{prefix}{step.name}/", self.visits[prefix + step.name]
        parts = list(self.project.parts(step))
        inner = [self._grid(one, inside) if isinstance(one, Workflow) else self._box(one, inside) for one in parts]
        return Box(step.name, self._about(step, parts), visits, inner, reached=bool(visits))

    def _about(self, step: Step, parts: list[Step | Workflow]) -> str:
        if step.agent:
            return step.agent.name
        kind = "".join(self.project.kinds(step))
        value = next((part.name for part in parts if isinstance(part, Workflow)), step.keys.get(kind))
        return f"{kind}: {value}" if isinstance(value, str) else kind
