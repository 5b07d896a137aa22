"""WebSearch."""

import json
from urllib.parse import urlencode

from stretto import Scope, ToolError
from stretto_web import WebSettings, require_network

RESULTS = 8
EXCERPT = 400
Result = tuple[str, str, str]
"""A title, an address and an excerpt."""


def search(scope: Scope, query: str) -> str:
    """Searches the web, and gives titles, addresses and excerpts."""
    require_network(scope)
    if not query.strip():
        raise ToolError("The query is empty.")
    server = scope.settings.read(WebSettings).searxng_url
    results = _searxng(server, query) if server else _public_engines(query)
    return "\n\n".join(f"{title}\n{url}\n{text[:EXCERPT]}" for title, url, text in results[:RESULTS]) or "No results."


def _searxng(server: str, query: str) -> list[Result]:
    """The user chose this server, so it may be a private one."""
    from stretto_web.download import download

    address = server.rstrip("/").removesuffix("/search")
    try:
        _, text = download(f"{address}/search?{urlencode({'q': query, 'format': 'json'})}")
        return [(one.get("title") or "", one["url"], one.get("content") or "") for one in json.loads(text)["results"]]
    except (ToolError, ValueError, LookupError, TypeError) as error:
        advice = "searxng_url must name a server that has json among its search.formats"
        raise ToolError(f"SearXNG gave no results ({advice}): {error}") from None


def _public_engines(query: str) -> list[Result]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        return [(one["title"], one["href"], one["body"]) for one in DDGS().text(query, max_results=RESULTS)]
    except DDGSException as error:
        raise ToolError(f"The search failed: {error} Try other words, or fetch a page that you know.") from None
