from collections.abc import Callable

from stretto import Scope, Subcommand, events, hookimpl

COMMANDS = {
    "new": "Write a new plugin, pack, agent, microagent or workflow.",
}


@hookimpl
def stretto_commands() -> list[Subcommand]:
    return [Subcommand(name, help, f"stretto_cli.{name}:{name}") for name, help in COMMANDS.items()]


@hookimpl(trylast=True)
def stretto_display(scope: Scope) -> Callable[[events.Event], None]:
    from stretto_cli.progress import Progress

    return scope.root.resource(Progress).show


@hookimpl(trylast=True)
def stretto_ask(scope: Scope, question: str) -> str | None:
    if not scope.run.attended:
        return None
    from stretto_cli.questions import Keyboard

    return scope.root.resource(Keyboard).ask(scope, question)


# First, so that what other plugins say at the end appears once, in the summary.
@hookimpl(tryfirst=True)
def stretto_finish(scope: Scope) -> None:
    if scope.run.attended:
        from stretto_cli.progress import Progress

        scope.root.resource(Progress).finishing = True
