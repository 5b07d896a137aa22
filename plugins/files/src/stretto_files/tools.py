"""The tools as a model sees them. Every request pays for these descriptions, so they are short."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from stretto import Scope, Tool, ToolResult, Toolset, UsageError, tool
from stretto_files import editing, reading
from stretto_files.folder import Folder
from stretto_files.operations import ERROR, FileOps, Window

VIEWS = ("open_file", "goto_line", "scroll_down", "scroll_up")
SEARCHES = ("search_dir", "search_file", "find_file")


def read(scope: Scope, file_path: str, offset: int = 1, limit: int | None = None) -> ToolResult:
    """Shows an image, or a text file's lines as NUMBER|TEXT: `limit` of them, from line `offset`."""
    return reading.read(scope.resource(_folder), file_path, offset, limit)


def glob(scope: Scope, pattern: str, path: str = ".") -> str:
    """Lists files that match a pattern such as src/**/*.{ts,js}. One without a slash matches at any depth."""
    from stretto_files import finding

    return finding.glob(scope.resource(_folder), pattern, path)


def grep(
    scope: Scope, pattern: str, path: str = ".", glob: str = "", ignore_case: bool = False, context: int = 0
) -> str:
    """Shows lines that match a regular expression, with `context` lines around. Skips files that git ignores."""
    from stretto_files import finding

    return finding.grep(scope.resource(_folder), pattern, path, glob, ignore_case, context)


def edit(scope: Scope, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> ToolResult:
    """Replaces exact text in a file. old_string must occur once, unless replace_all."""
    return editing.edit(scope.resource(_folder), file_path, old_string, new_string, replace_all)


def write(scope: Scope, file_path: str, content: str) -> ToolResult:
    """Creates a file and its folders, or replaces one that you have read."""
    return editing.write(scope.resource(_folder), file_path, content, scope.conversation.touched)


def _folder(scope: Scope) -> Folder:
    return Folder(scope.workspace, [scope.project.home], scope.filter)


def _operation(name: str) -> Tool:
    """One method of `FileOps`, on the conversation's own open file."""

    def call(scope: Scope, arguments: Mapping[str, Any]) -> ToolResult:
        operations = FileOps(scope.resource(_folder))
        key = f"open file of {scope.conversation_id} since {scope.conversation.started_by}"
        operations.window = Window(*saved) if (saved := scope.root.recall(key)) else None
        try:
            text = str(tool(getattr(operations, name)).call(scope, arguments))
        except UsageError as error:
            text = f"{ERROR}{error}"
        if text.startswith(ERROR) or name not in VIEWS or operations.window is None:
            return ToolResult(text, is_error=text.startswith(ERROR))
        scope.root.record(key, list(operations.window))
        return ToolResult(text, paths=(operations.window.name,))

    return evolve(tool(getattr(FileOps("/"), name), access="read", ordered=True), call=call)


OPERATIONS = [_operation(name) for name in VIEWS + SEARCHES]
TOOLS: list[Tool | Toolset] = [
    tool(read, name="Read", access="read"),
    tool(glob, name="Glob", access="read"),
    tool(grep, name="Grep", access="read"),
    tool(edit, name="Edit"),
    tool(write, name="Write"),
    *OPERATIONS,
    Toolset("FileOps", lambda scope, _: OPERATIONS, access="read"),
]
