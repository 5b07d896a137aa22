"""The tools WebFetch and WebSearch, and the guard that keeps requests away from the user's own network."""

from typing import TYPE_CHECKING

from attrs import frozen

from stretto import Scope, ToolError, setting

if TYPE_CHECKING:
    import httpx2

__all__ = ["WebSettings", "guarded_transport", "require_network"]


def _hosts(_: object, __: object, hosts: tuple[str, ...]) -> None:
    for host in hosts:
        if set(host) & set("/*, "):
            raise ValueError(
                f"allow_hosts takes a list such as [wiki.corp, 'localhost:8000'], and '{host}' is no host."
            )


@frozen
class WebSettings:
    allow_hosts: tuple[str, ...] = setting(
        (), "Private hosts that may be fetched from, as HOST or HOST:PORT.", validator=_hosts
    )
    searxng_url: str | None = setting(None, "The address of a SearXNG server for WebSearch to use.")


def require_network(scope: Scope) -> None:
    """These requests are made outside the sandbox, which therefore cannot stop them."""
    if not scope.settings.values.get("network", True):
        raise ToolError("The network is switched off for this run.")


def guarded_transport(scope: Scope) -> "httpx2.AsyncBaseTransport":
    """Raises `ToolError` for a request to an address that is neither public nor allowed."""
    from stretto_web.addresses import GuardedTransport

    return GuardedTransport(scope.settings.read(WebSettings).allow_hosts)
