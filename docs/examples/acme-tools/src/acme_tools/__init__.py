"""An organisation's plugin: a tool, its settings, and a policy."""

import json
from urllib.request import Request, urlopen

from attrs import frozen

from stretto import Scope, Tool, ToolCall, ToolError, hookimpl, setting, tool


@frozen
class AcmeSettings:
    tracker_url: str = setting("https://tracker.example.com", "The tracker's address.")
    tracker_token: str = setting("", "Your token for the tracker.")
    frozen_folders: tuple[str, ...] = setting((), "Folders that Edit and Write may not change.", project=True)


def ticket(scope: Scope, number: int) -> str:
    """Reads a ticket from the tracker.

    Args:
        number: The digits of its id: 12 for ACME-12.
    """
    acme = scope.settings.read(AcmeSettings)
    request = Request(f"{acme.tracker_url}/tickets/{number}", headers={"Authorization": f"Bearer {acme.tracker_token}"})
    try:
        with urlopen(request, timeout=30) as response:
            return "{title}\n\n{body}".format_map(json.load(response))
    except OSError as error:
        raise ToolError(f"The tracker gave no ticket {number}: {error}") from None


@hookimpl
def stretto_settings() -> list[type]:
    return [AcmeSettings]


@hookimpl
def stretto_tools() -> list[Tool]:
    return [tool(ticket, name="Ticket", access="read")]


@hookimpl
def stretto_authorise(scope: Scope, action: object) -> str | None:
    if isinstance(action, ToolCall) and action.name in ("Edit", "Write"):
        path = (scope.workspace / str(action.arguments.get("file_path"))).resolve()
        for folder in scope.settings.read(AcmeSettings).frozen_folders:
            if path.is_relative_to(scope.workspace / folder):
                return f"{folder} is frozen. Leave it as it is, and say what should change there."
    return None
