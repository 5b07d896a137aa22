"""The file tools. Their docstrings describe them to the model in every request, so those are short."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from stretto import Scope, Tool, ToolResult, Toolset, UsageError, tool
from stretto_files import editing, finding, reading
from stretto_files.folder import workspace
from stretto_files.operations import ERROR, FileOps

VIEWS = ("open_file", "goto_line", "scroll_down", "scroll_up")
SEARCHES = ("search_dir", "search_file", "find_file")


def _operation(name: str) -> Tool:
    """One method of `FileOps`, on the conversation's own open file."""

    def call(scope: Scope, arguments: Mapping[str, Any]) -> ToolResult:
        operations = FileOps(workspace(scope))
        key = f"open file of {scope.conversation_id} since {scope.conversation.started_by}"
        operations.window = scope.root.recall(key)
        try:
            text = str(tool(getattr(operations, name)).call(scope, arguments))
        except UsageError as error:
            text = f"{ERROR}{error}"
        if text.startswith(ERROR) or name not in VIEWS or operations.window is None:
            return ToolResult(text, is_error=text.startswith(ERROR))
        scope.root.record(key, operations.window)
        return ToolResult(text, paths=(operations.window[0],))

    return evolve(tool(getattr(FileOps("/"), name), access="read", ordered=True), call=call)


OPERATIONS = [_operation(name) for name in VIEWS + SEARCHES]
TOOLS: list[Tool | Toolset] = [
    tool(reading.read, name="Read", access="read"),
    tool(finding.glob, name="Glob", access="read"),
    tool(finding.grep, name="Grep", access="read"),
    tool(editing.edit, name="Edit"),
    tool(editing.write, name="Write"),
    *OPERATIONS,
    Toolset("FileOps", lambda scope, _: OPERATIONS, access="read"),
]
