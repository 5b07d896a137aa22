"""Tools run in Stretto's own process, outside the sandbox, so their calls are held to its policy here."""

from pathlib import Path

from stretto import Scope, ToolCall, prompt
from stretto_sandbox.credentials import text_of
from stretto_sandbox.masking import MASK
from stretto_sandbox.policy import Access, Policy, access, real

PATH_ARGUMENTS = ("file_path", "path", "dir_path")
SEARCHES = ("Grep", "search_dir")


def refusal(scope: Scope, call: ToolCall) -> str | None:
    named = [value for key in PATH_ARGUMENTS if isinstance(value := call.arguments.get(key), str)]
    try:
        paths = [real(scope.workspace / name) for name in named]
    except ValueError as error:
        return f"That is not a path: {error}."
    for path in paths:
        if access(scope.root.resource(Policy).rules, path) is Access.SECRET:
            return prompt(__file__, "hidden", path=path)
    # Searches pass over a project's `.env` files, but know nothing of what a home folder holds.
    if call.name in SEARCHES and real(Path.home()).is_relative_to(scope.workspace):
        folder, rules = [*paths, scope.workspace][0], scope.root.resource(Policy).rules
        if any(folder in path.parents for path in rules if rules[path] is Access.SECRET):
            return f"{folder} holds credentials. Search a folder inside it."
    may_write = MASK in str(call.arguments) and scope.can_edit and scope.plugins.access((call.name,)) != {"read"}
    if may_write and not any(MASK in text_of(path) for path in paths):
        return prompt(__file__, "masked", mask=MASK)
    return None
