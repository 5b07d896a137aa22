"""A step's connections. The client is asynchronous, so they live on a thread of their own."""

import json
import logging
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

import anyio
from anyio.from_thread import BlockingPortal
from mcp import Client, types
from mcp.client import Transport

from stretto import Image, Scope, Tool, ToolError, ToolResult, ToolSpec, paragraphs
from stretto_mcp.servers import Server
from stretto_mcp.transports import transport

CLOSING_SECONDS = 1.5
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
MAX_IMAGE_CHARACTERS = 5_000_000

# Failures reach the user as warnings and error results. Without a handler, they would be printed as tracebacks too.
logging.getLogger("mcp").addHandler(logging.NullHandler())


def _portal(scope: Scope) -> BlockingPortal:
    """Anyio's own way to start one would wait for its thread without a limit, which Ctrl+C cannot afford."""
    started: Future[BlockingPortal] = Future()

    async def serve() -> None:
        async with BlockingPortal() as portal:
            started.set_result(portal)
            await portal.sleep_until_stopped()

    (thread := threading.Thread(target=anyio.run, args=(serve,), daemon=True)).start()
    portal = started.result()
    scope.exits.callback(thread.join, CLOSING_SECONDS)
    scope.exits.callback(portal.start_task_soon, portal.stop, True)
    return portal


class Connection:
    """Starts a server without waiting for it. It ends with the step."""

    def __init__(self, scope: Scope, server: Server, trusted: bool) -> None:
        pipes = transport(scope, server, trusted)
        self._portal, self._timeout = scope.resource(_portal), server.timeout
        self.tools: Future[list[Tool]] = Future()
        self._portal.start_task_soon(self._hold, pipes)

    async def _hold(self, pipes: Transport) -> None:
        """Connects, and stays connected until it is cancelled."""
        try:
            with anyio.fail_after(self._timeout) as starting:
                async with Client(pipes) as self._client:
                    tools = await self._list()
                    starting.deadline = float("inf")
                    self.tools.set_result(tools)
                    await anyio.sleep_forever()
        except BaseException as error:
            if not self.tools.done():
                self.tools.set_exception(self._explain(error))
            raise

    async def _list(self) -> list[Tool]:
        found = (page := await self._client.list_tools()).tools
        while page.next_cursor:
            found = found + (page := await self._client.list_tools(cursor=page.next_cursor)).tools
        return [self._tool(ToolSpec(one.name, one.description or "", one.input_schema)) for one in found]

    def _tool(self, spec: ToolSpec) -> Tool:
        return Tool(spec, lambda _, arguments: self._portal.call(self._call, spec.name, arguments))

    async def _call(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        # Half of a surrogate pair would end the connection.
        sendable = json.loads(json.dumps(dict(arguments), ensure_ascii=False).encode(errors="replace"))
        try:
            with anyio.fail_after(self._timeout):
                return _result(await self._client.call_tool(name, sendable))
        except Exception as error:
            raise ToolError(f"The MCP server failed: {self._explain(error)}") from None

    def _explain(self, error: BaseException) -> ToolError:
        notes = getattr(error, "__notes__", [])
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return ToolError(f"no answer in {self._timeout:g} seconds.")
        return ToolError(paragraphs(str(error) or type(error).__name__, *notes))


def _result(result: types.CallToolResult) -> ToolResult:
    texts, images = [], []
    for part in result.content:
        match part:
            case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
                texts.append(text)
            case types.ImageContent() if part.mime_type in IMAGE_TYPES and len(part.data) <= MAX_IMAGE_CHARACTERS:
                images.append(Image(part.mime_type, part.data))
            case types.ResourceLink():
                texts.append(f"{part.name}: {part.uri}")
            case _:
                texts.append(f"[{part.type} content that cannot be shown]")
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return ToolResult(paragraphs(*texts), is_error=result.is_error, images=tuple(images))
