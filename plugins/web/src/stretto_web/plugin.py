"""Offers WebFetch and WebSearch."""

from stretto import Tool, hookimpl, tool
from stretto_web import WebSettings


@hookimpl
def stretto_settings() -> list[type]:
    return [WebSettings]


@hookimpl
def stretto_tools() -> list[Tool]:
    from stretto_web.tools import fetch, search

    return [tool(fetch, name="WebFetch", access="read"), tool(search, name="WebSearch", access="read")]
