"""Which tasks may start, and what they may spend. Nothing here has an effect, so a cluster applies the same rules."""

from collections.abc import Iterable, Mapping

from attrs import define, field

from stretto import FINAL

SPENT = "The queue's budget is spent"
ENDED = (*FINAL, "failed", "skipped")


@define
class Task:
    id: int
    run: str
    """Chosen when the task is added, so that whoever takes it finds the journal of any earlier attempt."""
    title: str
    base: str
    """A commit of the user's files as they were when the task was added."""
    after: tuple[int, ...] = ()
    """Always earlier tasks, so there is no cycle."""
    state: str = "waiting"
    reason: str = ""
    branch: str | None = None
    result: str | None = None
    """The branch's commit when the task completed."""
    cost: float | None = 0.0
    tokens: int = 0
    owner: str | None = None
    night: int | None = None
    seen: int = 0
    """The size of the journal when it was last read."""


def mark_skipped(tasks: Mapping[int, Task]) -> None:
    """Skipping is worked out and never stored, so retrying a task brings back those behind it."""
    for task in tasks.values():
        for other in (tasks[id] for id in task.after if id in tasks) if task.state == "waiting" else ():
            if other.state in ENDED and other.state != "completed":
                task.state, task.reason = "skipped", f"It comes after task {other.id} ({other.state})."


def ready(tasks: Mapping[int, Task]) -> list[Task]:
    waiting = (task for task in tasks.values() if task.state == "waiting")
    return [task for task in waiting if all(id in tasks and tasks[id].state == "completed" for id in task.after)]


def exit_code(tasks: Iterable[Task], refused: bool) -> int:
    states = {task.state for task in tasks}
    return 1 if states & {"failed", "aborted"} else 2 if refused else 3 if states - {"completed"} else 0


@define
class Night:
    """The tasks from a `queue run` until none is left to do, with their one budget."""

    number: int = 1
    over: bool = False
    max_cost: float | None = None
    max_tokens: int | None = None
    cost: float = 0.0
    """Of the requests whose price is known."""
    tokens: int = 0
    holds: dict[str, float] = field(factory=dict)
    """When each rate-limited provider may be asked again."""

    def charge(self, task: Task, cost: float | None, tokens: int) -> None:
        """Takes the run's totals, so a report that is lost is made up by the next, and one repeated counts once."""
        self.cost += max((cost or 0) - (task.cost or 0), 0)
        self.tokens += max(tokens - task.tokens, 0)
        task.cost, task.tokens = cost, tokens

    def hold(self, provider: str, until: float) -> None:
        self.holds[provider] = max(until, self.holds.get(provider, 0))

    def own(self, tasks: Iterable[Task]) -> list[Task]:
        """Leaves out those that ended on an earlier night."""
        return [task for task in tasks if task.night in (None, self.number) or task.state not in ENDED]

    @property
    def refusal(self) -> str | None:
        if self.max_cost is not None and round(self.cost, 9) >= self.max_cost:
            return f"{SPENT}: ${self.cost:,.4f} of ${self.max_cost:g}. Run the queue with a higher --max-cost."
        if self.max_tokens is not None and self.tokens >= self.max_tokens:
            return f"{SPENT}: {self.tokens:,} tokens of {self.max_tokens:,}. Run the queue with a higher --max-tokens."
        return None
