"""An MCP server for the tests: `sample_server.py stdio`, or `sample_server.py http|sse` to print its port."""

import os
import socket
import sys
import time

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.types import CallToolResult

server = MCPServer("sample", log_level="CRITICAL")


@server.tool()
def variable(name: str) -> str:
    """Gives an environment variable, backwards so that it is not masked."""
    return os.environ.get(name, "tesnu")[::-1]


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers.get(name, "tesnu")[::-1]


@server.tool(name="files.draw a picture " + "x" * 60)
def draw() -> Image:
    return Image(data=b"picture", format="png")


@server.tool(structured_output=False)
def give(content: list[dict], structured: dict | None = None) -> CallToolResult:
    return CallToolResult.model_validate({"content": content, "structuredContent": structured})


@server.tool()
def stall() -> str:
    time.sleep(600)
    return ""


@server.tool()
def die() -> str:
    os._exit(1)


if sys.argv[1] == "stdio":
    print("A banner, which is not JSON", flush=True)
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
