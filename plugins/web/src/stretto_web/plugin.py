"""Offers WebFetch and WebSearch."""

from stretto import Tool, hookimpl, tool
from stretto_web import WebSettings


@hookimpl
def stretto_settings() -> list[type]:
    return [WebSettings]


@hookimpl
def stretto_tools() -> list[Tool]:
    from stretto_web.pages import fetch
    from stretto_web.search import search

    return [tool(fetch, name="WebFetch", access="read"), tool(search, name="WebSearch", access="read")]
