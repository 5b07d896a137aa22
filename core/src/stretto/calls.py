"""Answers a reply's tool calls: each gets exactly one result, whatever happens."""

from collections.abc import Mapping
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from attrs import evolve

from stretto import events
from stretto.contributions import Cue
from stretto.errors import Stop, ToolError, describe, unknown
from stretto.knowledge import Knowledge
from stretto.messages import ToolCall, ToolResult
from stretto.text import RESULT_LIMIT, clip, prompt
from stretto.tools import Tool, Toolset
from stretto.waiting import Background

if TYPE_CHECKING:
    from stretto.scope import Scope

# A tool that cuts its own output at the limit needs room to say so.
SLACK = 2000


def open_tools(scope: "Scope") -> dict[str, Tool]:
    """The step's tools, by name."""
    implicit = [name for name, one in scope.plugins.tools.items() if isinstance(one, Toolset) and one.implicit]
    tools: list[Tool] = []
    for listed in [*(scope.step.agent.tools if scope.step.agent else ()), *implicit]:
        match scope.plugins.tool(listed):
            case Toolset() as toolset:
                tools += toolset.open(scope, listed.partition(":")[2])
            case Tool() as tool:
                tools.append(tool)
    return {tool.name: tool for tool in tools}


def answer_calls(scope: "Scope") -> None:
    names = {spec.name for spec in scope.conversation.tools or ()}
    tools = {name: tool for name, tool in scope.resource(open_tools).items() if name in names}

    def independent(call: ToolCall) -> bool:
        return (tool := tools.get(call.name)) is not None and tool.access == "read" and not tool.ordered

    for together, group in groupby(list(scope.conversation.pending.values()), independent):
        calls = list(group)
        for batch in [calls] if together else [[call] for call in calls]:
            running = [(call, _start(scope, tools, call)) for call in batch]
            for call, work in running:
                _finish(scope, call, work if isinstance(work, ToolResult) else work.result(scope.check_cancelled))


def _start(scope: "Scope", tools: Mapping[str, Tool], call: ToolCall) -> ToolResult | Background[ToolResult]:
    scope.check_cancelled()
    tool = tools.get(call.name)
    if call.id in scope.conversation.in_flight and not (tool and tool.access == "read"):
        return ToolResult(prompt(__file__, "in_flight"), is_error=True)
    refusal = (
        scope.plugins.hook.stretto_authorise(scope=scope, action=call) if isinstance(call.arguments, Mapping) else None
    )
    scope.emit(events.ToolStarted(conversation=scope.conversation_id, call=call))
    if refusal or not tool:
        return ToolResult(refusal or unknown("tool", call.name, tools), is_error=True)
    return Background(partial(_call, scope, tool, call))


def _call(scope: "Scope", tool: Tool, call: ToolCall) -> ToolResult:
    try:
        if not isinstance(call.arguments, Mapping):
            raise ToolError("Bad arguments: they must be one JSON object.")
        result = tool.call(scope, call.arguments)
    except Stop:
        raise
    except (Exception, SystemExit) as error:
        return ToolResult(describe(error), is_error=True)
    return result if isinstance(result, ToolResult) else ToolResult(str(result))


def _finish(scope: "Scope", call: ToolCall, result: ToolResult) -> None:
    # Filtering comes first, or the cut could leave half of a secret that no filter would recognise.
    text = scope.filter(result.text)
    text = clip(text) if len(text) > RESULT_LIMIT + SLACK else text if text.strip() else "(no output)"
    result = evolve(result, text=text, diff=clip(scope.filter(result.diff)), call_id=call.id)
    fired = scope.root.resource(Knowledge).fire(scope, Cue(paths=result.paths), scope.conversation.active.values())
    scope.emit(events.ToolFinished(conversation=scope.conversation_id, result=result, activations=fired))
