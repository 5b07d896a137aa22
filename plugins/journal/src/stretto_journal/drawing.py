"""Lays a workflow out as boxes and arrows, marked with the path that a run took.

Steps stand in one column, in their file's order. A move to the next goes straight down; any other goes round, backwards
on the left and forwards on the right, in one lane for each target. So no arrow crosses a box or a label.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from unicodedata import east_asian_width

from attrs import Factory, define

from stretto import ABORT, COMPLETE, Project, Step, Workflow
from stretto_journal.story import Story, Visit, step_id

# The page draws in a monospaced font, so that a text's width is known here.
LETTER, SMALL_LETTER = 7.9, 6.7
HEAD, GAP, PAD, LANE, PORT, BEND = 46, 36, 10, 12, 18, 6
START = "#start"


@define
class Arrow:
    source: str
    target: str
    conditions: list[str] = Factory(list)
    taken: int = 0
    side: int = 0
    """-1 for the left, 1 for the right, 0 for straight down."""
    line: str = ""
    x: float = 0
    y: float = 0

    @property
    def label(self) -> str:
        return _cut(" / ".join(self.conditions), 20) + (f" ×{self.taken}" if self.taken > 1 else "")


@define
class Box:
    kind: str
    width: float
    height: float
    name: str = ""
    about: str = ""
    visits: list[Visit] = Factory(list)
    reached: bool = False
    boxes: "list[Box]" = Factory(list)
    arrows: list[Arrow] = Factory(list)
    x: float = 0
    y: float = 0

    @property
    def title(self) -> str:
        return _cut(self.name, 28) + (f" ×{len(self.visits)}" if len(self.visits) > 1 else "")


class Drawing:
    def __init__(self, project: Project, story: Story) -> None:
        self.project = project
        self.visits: defaultdict[str, list[Visit]] = defaultdict(list)
        for path, visit in story.visits.items():
            self.visits[step_id(path)].append(visit)
        self.root = self._workflow(story.state.start.workflow, "")

    def _workflow(self, workflow: Workflow, prefix: str) -> Box:
        arrows = self._arrows(workflow, prefix)
        reached = {arrow.target for arrow in arrows if arrow.taken}
        boxes = {START: Box("start", 12, 12, reached=bool(reached))}
        boxes |= {step.name: self._step(step, prefix) for step in workflow.steps}
        for end in (end for end in (COMPLETE, ABORT) if any(arrow.target == end for arrow in arrows)):
            boxes[end] = Box("end", 104, 28, end, reached=end in reached)
        return _column(boxes, arrows)

    def _arrows(self, workflow: Workflow, prefix: str) -> list[Arrow]:
        first = workflow.initial_step or workflow.steps[0].name
        arrows = {(START, first): Arrow(START, first, taken=min(len(self.visits[prefix + first]), 1))}
        for step, transition in workflow.routes():
            arrow = arrows.setdefault((step.name, transition.next_step), Arrow(step.name, transition.next_step))
            arrow.conditions += filter(None, [transition.condition])
        for step in workflow.steps:
            for visit in self.visits[prefix + step.name]:
                if visit.execution and (target := visit.execution.target):
                    arrows.setdefault((step.name, target), Arrow(step.name, target)).taken += 1
        # Drawn last, the path taken lies on top where arrows share a lane.
        return sorted(arrows.values(), key=lambda arrow: bool(arrow.taken))

    def _step(self, step: Step, prefix: str) -> Box:
        inside, visits = f"{prefix}{step.name}/", self.visits[prefix + step.name]
        parts = list(self.project.parts(step))
        box = Box("group" if parts else "step", 0, HEAD, step.name, _cut(self._about(step, parts), 32), visits)
        box.reached = bool(visits)
        box.width = max(_width(box.title, LETTER) + 18, _width(box.about, SMALL_LETTER), 80) + 2 * PAD + 4
        box.boxes = [self._workflow(p, inside) if isinstance(p, Workflow) else self._step(p, inside) for p in parts]
        if parts:
            _side_by_side(box)
        return box

    def _about(self, step: Step, parts: list[Step | Workflow]) -> str:
        if step.agent:
            return step.agent.name
        kind = next((kind for keys in self.project.plugins.keys for kind in keys.kinds if kind in step.keys), "")
        called = [part.name for part in parts if isinstance(part, Workflow)]
        value = called[0] if called else step.keys.get(kind)
        return f"{kind}: {value}" if isinstance(value, str) else kind


def _side_by_side(group: Box) -> None:
    across = math.ceil(len(group.boxes) / math.ceil(len(group.boxes) / 3))
    for start in range(0, len(group.boxes), across):
        row, x = group.boxes[start : start + across], float(PAD)
        for box in row:
            box.x, box.y, x = x, group.height, x + box.width + PAD
        group.width, group.height = max(group.width, x), group.height + max(box.height for box in row) + PAD


def _column(boxes: dict[str, Box], arrows: list[Arrow]) -> Box:
    order = {name: index for index, name in enumerate(boxes)}
    for arrow in arrows:
        distance = order[arrow.target] - order[arrow.source]
        arrow.side = 0 if distance == 1 else 1 if distance > 1 else -1
    exits = Counter((arrow.source, arrow.side) for arrow in arrows if arrow.side)
    plain = max((box.width for box in boxes.values() if box.kind == "step"), default=0)
    y = 2.0
    for name, box in boxes.items():
        if box.kind == "step":
            box.width = max(plain, 132)
        if box.name:
            box.height = max(box.height, PORT * max(exits[name, -1], exits[name, 1]) + 26)
        box.x, box.y = -box.width / 2, y
        y += box.height + (GAP if box.kind in ("step", "group") else GAP / 1.6)
    half = max(box.width for box in boxes.values()) / 2
    left, right = (_go_round(boxes, [one for one in arrows if one.side == side], side, half) for side in (-1, 1))
    for arrow in (arrow for arrow in arrows if not arrow.side):
        top, bottom = boxes[arrow.source].y + boxes[arrow.source].height, boxes[arrow.target].y
        arrow.line, arrow.x, arrow.y = f"M0 {top:g}V{bottom - 1:g}", 8, (top + bottom) / 2 + 2
        right = max(right, arrow.x + _width(arrow.label, SMALL_LETTER))
    # Everything so far is measured from the middle of the column; `origin` says where that is.
    column = Box("origin", 0, 0, boxes=list(boxes.values()), arrows=arrows, x=left + 2)
    return Box("workflow", left + right + 4, box.y + box.height + 2, boxes=[column])


def _go_round(boxes: dict[str, Box], arrows: list[Arrow], side: int, half: float) -> float:
    """Routes one side's arrows, and gives how far they reach from the middle."""
    labels = (boxes[arrow.source].width / 2 + _width(arrow.label, SMALL_LETTER) for arrow in arrows)
    lanes = dict(_lanes(boxes, arrows))
    nearest, used = max([half, *labels]) + 16, Counter[str]()
    for arrow in arrows:
        source, target = boxes[arrow.source], boxes[arrow.target]
        used[arrow.source] += 1
        x, lane = side * source.width / 2, side * (nearest + LANE * lanes[arrow.target])
        y, to = source.y + min(16 + PORT * used[arrow.source], source.height - 6), target.y + 14
        across, down = side * BEND, math.copysign(BEND, to - y)
        arrow.x, arrow.y = x + side * 6, y - 5
        arrow.line = (
            f"M{x:g} {y:g}H{lane - across:g}q{across} 0 {across} {down:g}"
            f"V{to - down:g}q0 {down:g} {-across} {down:g}H{side * (target.width / 2 + 1):g}"
        )
    return nearest + LANE * max(lanes.values()) if lanes else half


def _lanes(boxes: dict[str, Box], arrows: list[Arrow]) -> Iterator[tuple[str, int]]:
    """A lane for each target. Short spans go innermost, and spans that do not meet share one."""
    spans: defaultdict[str, list[float]] = defaultdict(list)
    for arrow in arrows:
        spans[arrow.target] += [boxes[arrow.source].y, boxes[arrow.target].y]
    placed: list[tuple[float, float, int]] = []
    for target, span in sorted(spans.items(), key=lambda item: max(item[1]) - min(item[1])):
        top, bottom = min(span), max(span)
        busy = {lane for start, end, lane in placed if start <= bottom and top <= end}
        placed.append((top, bottom, min(set(range(len(busy) + 1)) - busy)))
        yield target, placed[-1][2]


def _cut(text: str, limit: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def _width(text: str, letter: float) -> int:
    return math.ceil(letter * sum(2 if east_asian_width(one) in "WF" else 1 for one in text))
