"""Turns a run's events into lines for the person who started it."""

import time
from collections.abc import Iterator

from stretto import Project, Scope, Step, ToolCall, ToolResult, Workflow, duration, events, step_id
from stretto_cli.amounts import abridged, spent
from stretto_cli.screen import Block, open_screen
from stretto_cli.summary import COLOURS, next_commands, summary

DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
DIFF_LINES, LINE_LENGTH = 30, 200


class Progress:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.state, self.screen = scope, scope.state, scope.resource(open_screen)
        self.finishing = False
        self.kept = True
        """Whether the run will still be there for other commands."""
        self.advice = ""
        """A command's own note for the summary, in place of the plugins' notes on the work. Warnings stay."""
        self._notices: dict[str, bool] = {}
        """Those for the summary, and whether each is a warning."""
        self._unfinished: dict[str, str] = {}
        """For each reply that is streaming, its last line so far."""
        self._calls: dict[tuple[str, str], ToolCall] = {}
        self._steps = dict(_by_id(scope.project, self.state.start.workflow))

    def show(self, event: events.Event) -> None:
        path = event.path
        match event:
            case events.Streamed():
                self._stream(path, event.text)
            case events.Replied(reply=reply, conversation=str()):
                if rest := self._unfinished.pop(path, reply.text).rstrip():
                    self._say(path, rest, margin="│ ")
                self._doing(path, "working")
            case events.ToolStarted(call=call):
                self._calls[path, call.id] = call
                headline = _short(f"{call.name} {call.subject}".strip())
                self._say(path, f"› {headline}", "cyan")
                self._doing(path, headline)
            case events.ToolFinished(result=result):
                self._result(path, self._calls.pop((path, result.call_id), None), result)
                self._doing(path, "waiting for the model")
            case events.Prompted(author=author):
                if author not in ("step", "person"):
                    self._say(path, f"↩ sent back to the agent ({author})", "yellow")
                    self._say(path, _excerpt(event.text), "dim", "  ")
                self._doing(path, "waiting for the model")
            case events.Compacted():
                self._say(path, "The conversation was summarised to fit the model's context.", "dim")
            case events.Retrying():
                self._retry(event)
            case events.Notice():
                self._notice(event)
            case events.StepStarted():
                self._heading(path)
            case events.StepFinished():
                self._finished(event)
            case events.Routed():
                self.screen.status(path, None)
            case events.RunStarted() | events.RunResumed():
                self._opened(event)
            case events.RunFinished():
                self._closed(event)
            # Every conversation starts with the same ones.
            case events.ConversationStarted(activations=always) if always and len(self.state.conversations) == 1:
                self._say(path, f"+ always on: {', '.join(one.name for one in always)}", "dim")
        for one in event.activations if isinstance(event, events.Prompted | events.ToolFinished) else ():
            self._say(path, f"+ microagent {one.name} ({one.reason})", "magenta")

    def _say(self, path: str, text: str, style: str = "", margin: str = "") -> None:
        self.screen.write(Block(text, style, _margin(path) + margin))

    def _doing(self, path: str, text: str) -> None:
        self.screen.status(path, f"{step_id(path)}: {text}")

    def _stream(self, path: str, text: str) -> None:
        whole, newline, rest = (self._unfinished.get(path, "") + text).rpartition("\n")
        self._unfinished[path] = rest
        if newline:
            self._say(path, whole.removesuffix("\r"), margin="│ ")
        self._doing(path, rest[-LINE_LENGTH:] or "writing")

    def _result(self, path: str, call: ToolCall | None, result: ToolResult) -> None:
        if result.is_error:
            self._say(path, _excerpt(result.text), "red", "  ")
        elif result.diff:
            # The call's own line has named the file.
            lines = abridged(result.diff[result.diff.find("\n@@") + 1 :].splitlines(), "line", DIFF_LINES)
            margin = _margin(path) + "  "
            self.screen.write(*(Block(_short(line), DIFF_STYLES.get(line[:1], "dim"), margin) for line in lines))
        elif call and self.scope.plugins.access((call.name,)) == {"execute"}:
            self._say(path, _excerpt(result.text), "dim", "  ")

    def _retry(self, event: events.Retrying) -> None:
        self._unfinished.pop(event.path, None)
        until = time.strftime("%a %H:%M", time.localtime(event.time + event.seconds))
        wait = f"trying again in {duration(event.seconds)}{f', at {until}' if event.seconds >= 60 else ''}"
        self._say(event.path, f"! {event.model}: {_short(event.reason).rstrip('.')}; {wait}", "yellow")
        self._doing(event.path, wait)

    def _notice(self, notice: events.Notice) -> None:
        warns = notice.level == "warning"
        if warns or self.finishing:
            self._notices[notice.text] = warns
        if not self.finishing:
            self._say(notice.path, f"! {notice.text}" if warns else notice.text, "yellow" if warns else "blue")
            # It may announce something slow, such as a check.
            if notice.path and not warns:
                self._doing(notice.path, _short(notice.text))

    def _opened(self, event: events.Event) -> None:
        start, verb = self.state.start, "Resuming" if isinstance(event, events.RunResumed) else "Running"
        self.screen.write(Block(f"{verb} {start.workflow.name} · run {start.run}", "bold"))
        self.screen.status("", "preparing the workspace")
        for path, execution in self.state.executions.items():
            if execution.result is None:
                self._heading(path)

    def _closed(self, end: events.RunFinished) -> None:
        notes = [
            Block(f"! {text}", "bold yellow") if warns else Block(text, "yellow")
            for text, warns in self._notices.items()
            if warns or not self.advice
        ]
        notes += [Block(self.advice, "yellow")] if self.advice else []
        commands = next_commands(self.scope, end) if self.kept else ""
        self.screen.clear()
        self.screen.write(*summary(self.state, end, notes, commands, self.screen.width))

    def _heading(self, path: str) -> None:
        execution, step = self.state.executions[path], self._steps.get(step_id(path))
        notes = [step.agent.name] if step and step.agent and step.agent.name != step.name else []
        notes += [f"round {execution.step_iteration}"] if execution.step_iteration > 1 else []
        heading = " · ".join([f"▶ {step_id(path)}", *notes])
        for outer in ("", execution.parent):
            self.screen.status(outer, None)
        self.screen.write(Block(heading if execution.parent else f"\n{heading}", "bold", "  " * path.count("/")))
        self._doing(path, "working")

    def _finished(self, event: events.StepFinished) -> None:
        path, result = event.path, event.result
        self.screen.status(path, None)
        step = self._steps.get(step_id(path))
        # The person has already seen an agent's text, that of a step's parts, and their own answer.
        seen = not step or step.agent or any(self.scope.project.parts(step)) or path in dict(self.state.answers.keys())
        if not seen and (text := _excerpt(result.text)):
            self._say(path, text, "dim")
        line = f"■ {step_id(path)}: {result.status or 'finished'} · so far {spent(self.state.usage)}"
        self.screen.write(Block(line, COLOURS.get(result.status or "", ""), "  " * path.count("/")))


def _by_id(project: Project, part: Step | Workflow, above: str = "") -> Iterator[tuple[str, Step]]:
    for step in part.steps if isinstance(part, Workflow) else [part]:
        yield above + step.name, step
        for inner in project.parts(step):
            yield from _by_id(project, inner, f"{above}{step.name}/")


def _margin(path: str) -> str:
    """A member of a group has no visit number in its path. Its lines mix with others', so each carries its name."""
    members = [part for part in path.split("/") if part and "#" not in part]
    return "  " * (path.count("/") + bool(path)) + (f"[{'/'.join(members)}] " if members else "")


def _short(text: str) -> str:
    line = text[: LINE_LENGTH + 1].replace("\r\n", "\n").replace("\n", " ⏎ ")
    return line if len(line) <= LINE_LENGTH else f"{line[:LINE_LENGTH]}…"


def _excerpt(text: str) -> str:
    """The first line says what it is, and the last ones how it ended."""
    lines = [line for line in text.splitlines() if line.strip(" \t-=_.~^`")]
    return "\n".join(map(_short, abridged(lines, "line", first=1, last=4)))
