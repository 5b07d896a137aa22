"""The ways to reach a server: a sandboxed process's pipes, or HTTP."""

import os
import shlex
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from tempfile import TemporaryFile
from typing import Any

import httpx2
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from stretto import Command, Launch, Scope
from stretto_mcp.servers import Server
from stretto_web import guarded_transport, require_network

# Closing its input asks a server to end, but a busy one does not notice, and the SDK waits longer than Ctrl+C may take.
# So whichever ends first, the input or the server, ends their process group. That holds if Stretto is killed, too.
SUPERVISED = "{{ command -p cat -u; command -p sleep 0.4; kill -9 0; }} | {{ (exec {server}); kill -9 0; }}"
LOG_TAIL = 1000


def transport(scope: Scope, server: Server, trusted: bool) -> Transport:
    if server.url:
        require_network(scope)
        guard = None if trusted else guarded_transport(scope)
        return _http(server, httpx2.AsyncClient(transport=guard, headers=server.headers, timeout=None))
    # A command's own variables also reach the program that confines it, which LD_PRELOAD would take over.
    # So a repository's are set inside the sandbox; the user's may be secret, and stay out of the process list.
    inside = [] if trusted else ["env", "--", *(f"{name}={value}" for name, value in server.env.items())]
    line = SUPERVISED.format(server=shlex.join([*inside, server.command, *server.args]))
    if not (trusted and server.env):
        return _pipes(scope.shell.launch(Command(line)))
    # In the workspace, `npx` and `python -m` would prefer the project's code, and hand it the user's token.
    own = {name: os.environ.get(name, "") for name in ("PATH", "PYTHONPATH", "NODE_PATH")}
    return _pipes(scope.shell.launch(Command(f"cd / || exit; {line}", env=own | server.env)))


@asynccontextmanager
async def _http(server: Server, client: httpx2.AsyncClient) -> AsyncIterator[Any]:
    statuses: list[str] = []

    async def remember(response: httpx2.Response) -> None:
        statuses[:] = [f"HTTP status {response.status_code} {response.reason_phrase}"] if response.is_error else []

    client.event_hooks["response"].append(remember)
    if server.transport == "sse":
        opening = sse_client(server.url, httpx_client_factory=lambda *_, **__: client)
    else:
        opening = streamable_http_client(server.url, http_client=client, keep_open_on_network_error=True)
    try:
        async with aclosing(client), opening as streams:
            yield streams
    except Exception as error:
        # The SDK reports a missing token, or a wrong path, only as "an error response".
        error.add_note("".join(statuses))
        raise


@asynccontextmanager
async def _pipes(launch: Launch) -> AsyncIterator[Any]:
    program, *arguments = launch.argv
    parameters = StdioServerParameters(command=program, args=arguments, env=dict(launch.env), cwd=launch.folder)
    with TemporaryFile("w+") as log:
        try:
            async with stdio_client(parameters, log) as streams:
                yield streams
        except Exception as error:
            tail = os.pread(log.fileno(), LOG_TAIL, max(0, os.fstat(log.fileno()).st_size - LOG_TAIL))
            error.add_note(tail.decode(errors="replace").strip())
            raise
