from collections.abc import Callable

from stretto import FollowUp, Question, Scope, StepResult, Subcommand, events, hookimpl

COMMANDS = {
    "chat": "Talk with one agent, which works in place.",
    "check": "Find the mistakes in workflows, without a model.",
    "demo": "Watch a run on a sample project, with no key.",
    "doctor": "Show what is set up, and whether the model can call a tool.",
    "explain": "Show which microagents a task fires, and each step's prompt.",
    "graph": "Print a workflow as a Mermaid diagram.",
    "init": "Have an agent write down what others should know about this repository.",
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


# Installed, not passed in by the command, so that a resumed `chat` or `init` goes on as one.
# First, because in a chat even a reply that says `blocked` or `rejected` is simply answered by the next message.
@hookimpl(tryfirst=True)
def stretto_review(scope: Scope, result: StepResult) -> FollowUp | Question | None:
    if scope.step.keys.get("cli.command") == "chat":
        from stretto_cli.chat import next_message

        return next_message(scope)
    # A question or a refusal is not the notes.
    if scope.step.keys.get("cli.command") == "init" and result.status in (None, "done", "approved"):
        from stretto_cli.init import save_notes

        return save_notes(scope, result.text)
    return None


# First, so that what other plugins say at the end appears once, in the summary.
@hookimpl(tryfirst=True)
def stretto_finish(scope: Scope) -> None:
    if scope.run.attended:
        from stretto_cli.progress import Progress

        scope.root.resource(Progress).finishing = True
