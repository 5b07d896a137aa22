"""Offers the runner `sandbox`, masks secrets, and holds the file tools to the same policy as commands."""

from collections.abc import Callable

from attrs import frozen

from stretto import Runner, Scope, ToolCall, hookimpl, on_use, setting


@frozen
class SandboxSettings:
    sandbox: bool = setting(
        True, "Commands are confined unless this is turned off.", option="--no-sandbox", project=max
    )
    network: bool = setting(
        True, "Commands and tools have the network unless this is turned off.", option="--no-network", project=min
    )
    sandbox_readable: tuple[str, ...] = setting((), "Hidden paths that commands may read after all.")
    sandbox_writable: tuple[str, ...] = setting((), "Paths outside the workspace that commands may write.")


@hookimpl
def stretto_settings() -> list[type]:
    return [SandboxSettings]


@hookimpl
def stretto_runners() -> list[Runner]:
    return [Runner("sandbox", on_use("stretto_sandbox.runner:open_shell"))]


@hookimpl
def stretto_prepare(scope: Scope) -> None:
    from stretto_sandbox.runner import prepare

    prepare(scope)


@hookimpl
def stretto_filter(scope: Scope) -> Callable[[str], str]:
    from stretto_sandbox.masking import Masker

    return Masker(scope)


@hookimpl
def stretto_authorise(scope: Scope, action: object) -> str | None:
    if not isinstance(action, ToolCall):
        return None
    from stretto_sandbox.calls import refusal

    return refusal(scope, action)
