"""Appends each event to the run's journal, and declares the commands that read journals."""

from stretto import Scope, Subcommand, events, hookimpl


# First, so that no other plugin acts on an event that could not be stored.
@hookimpl(tryfirst=True)
def stretto_event(scope: Scope, event: events.Event) -> None:
    if not isinstance(event, events.Streamed):
        from stretto_journal.store import Recorder

        scope.resource(Recorder).record(event)


@hookimpl
def stretto_commands() -> list[Subcommand]:
    helps = {
        "resume": "Go on with a paused, interrupted, failed or killed run.",
        "runs": "List this project's runs.",
        "show": "Sum up a run, or write it as a pull request's body.",
        "report": "Write a run as one page of HTML.",
    }
    return [Subcommand(name, text, f"stretto_journal.commands:{name}") for name, text in helps.items()]
