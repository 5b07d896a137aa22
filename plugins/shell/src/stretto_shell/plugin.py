"""Offers the Bash tool and the runner `local`."""

from attrs import frozen

from stretto import Command, Runner, Scope, Tool, ToolError, ToolResult, hookimpl, on_use, paragraphs, setting, tool

LONGEST_TIMEOUT = 3600


def _names(_: object, __: object, names: tuple[str, ...]) -> None:
    for name in names:
        if set(name) & set("$=*, "):
            raise ValueError(f"pass_env takes a list such as [NPM_TOKEN, GH_TOKEN], and '{name}' is no name.")


@frozen
class ShellSettings:
    pass_env: tuple[str, ...] = setting(
        (), "Secret-looking variables that commands may have, by name.", validator=_names
    )


@hookimpl
def stretto_settings() -> list[type]:
    return [ShellSettings]


@hookimpl
def stretto_runners() -> list[Runner]:
    return [Runner("local", on_use("stretto_shell.shell:KeptShell"))]


@hookimpl
def stretto_tools() -> list[Tool]:
    return [tool(bash, name="Bash", access="execute")]


def bash(scope: Scope, command: str, timeout_seconds: float = 120) -> ToolResult:
    """Runs a command in a new shell at the workspace's root, with no terminal or input.
    Processes started with & last until the step ends.

    Args:
        timeout_seconds: Default 120.
    """
    if not 0 < timeout_seconds <= LONGEST_TIMEOUT:
        raise ToolError(f"timeout_seconds must be above 0 and at most {LONGEST_TIMEOUT}. It is not in milliseconds.")
    result = scope.command(Command(command, timeout_seconds, writable=scope.can_edit))
    if result.exit_code == 0:
        return ToolResult(result.output)
    timed_out = f"[Stopped after {timeout_seconds:g} s. Raise timeout_seconds, or start it in the background with &.]"
    ending = timed_out if result.exit_code is None else f"[Exit code {result.exit_code}]"
    return ToolResult(paragraphs(result.output.rstrip("\n"), ending), is_error=True)
