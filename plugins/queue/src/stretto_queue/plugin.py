"""Declares `stretto queue`, and gives `stretto report` the night's page."""

from stretto import Project, Subcommand, hookimpl


@hookimpl
def stretto_commands() -> list[Subcommand]:
    return [Subcommand("queue", "Line up tasks, and work through them unattended.", "stretto_queue.commands:queue")]


@hookimpl(optionalhook=True)
def stretto_report(project: Project) -> str | None:
    from stretto_queue.morning import page_if_latest

    return page_if_latest(project)
