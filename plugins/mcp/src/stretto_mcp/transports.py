"""The ways to reach a server: a sandboxed process's pipes, or HTTP."""

import os
import shlex
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from tempfile import TemporaryFile
from typing import Any

import anyio
import httpx2
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from stretto import Command, Launch, Scope
from stretto_mcp.servers import Server
from stretto_web import guarded_transport, require_network

MAX_MESSAGE_BYTES = 50_000_000
GRACE_SECONDS = 0.4
LOG_TAIL = 1000


def transport(scope: Scope, server: Server, trusted: bool) -> Transport:
    if server.url:
        require_network(scope)
        guard = None if trusted else guarded_transport(scope)
        return _http(server, httpx2.AsyncClient(transport=guard, headers=server.headers, timeout=None))
    # A command's own variables also reach the program that confines it, which LD_PRELOAD would take over.
    # So a repository's are set inside the sandbox; the user's may be secret, and stay out of the process list.
    inside = [] if trusted else ["env", "--", *(f"{name}={value}" for name, value in server.env.items())]
    line = shlex.join(["exec", *inside, server.command, *server.args])
    return _pipes(scope.shell.launch(Command(line, env=server.env if trusted else {})))


@asynccontextmanager
async def _http(server: Server, client: httpx2.AsyncClient) -> AsyncIterator[Any]:
    if server.transport == "sse":
        async with sse_client(server.url, httpx_client_factory=lambda *_, **__: client) as streams:
            yield streams
    else:
        async with (
            client,
            streamable_http_client(server.url, http_client=client, keep_open_on_network_error=True) as streams,
        ):
            yield streams


@asynccontextmanager
async def _pipes(launch: Launch) -> AsyncIterator[Any]:
    """The SDK's own version gives a busy server over two seconds to end, which is longer than Ctrl+C may take."""
    received, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
    with TemporaryFile() as log, received, incoming, outgoing, to_send:
        process = await anyio.open_process(
            launch.argv, env=launch.env, cwd=launch.folder, stderr=log, start_new_session=True
        )
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_receive, process, received)
                tasks.start_soon(_send, process, to_send)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()
        except Exception as error:
            tail = os.pread(log.fileno(), LOG_TAIL, max(0, os.fstat(log.fileno()).st_size - LOG_TAIL))
            error.add_note(tail.decode(errors="replace").strip())
            raise
        finally:
            with anyio.CancelScope(shield=True):
                await _end(process)


async def _receive(process: Process, received: MemoryObjectSendStream[SessionMessage]) -> None:
    assert process.stdout
    lines = BufferedByteReceiveStream(process.stdout)
    with received, suppress(anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.BrokenResourceError):
        while True:
            line = await lines.receive_until(b"\n", MAX_MESSAGE_BYTES)
            # Many servers print a banner or a log line among their messages.
            with suppress(ValueError):
                await received.send(SessionMessage(types.jsonrpc_message_adapter.validate_json(line)))


async def _send(process: Process, to_send: MemoryObjectReceiveStream[SessionMessage]) -> None:
    assert process.stdin
    with to_send, suppress(OSError, anyio.BrokenResourceError):
        async for one in to_send:
            await process.stdin.send(one.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")


async def _end(process: Process) -> None:
    """Closing its input asks a server to end. The runner's process answers SIGTERM by ending all that it started."""
    assert process.stdin
    with anyio.move_on_after(GRACE_SECONDS), suppress(OSError):
        await process.stdin.aclose()
        await process.wait()
    for number in (signal.SIGTERM, signal.SIGKILL):
        if process.returncode is None:
            with anyio.move_on_after(GRACE_SECONDS), suppress(OSError):
                os.killpg(process.pid, number)
                await process.wait()
    with anyio.move_on_after(GRACE_SECONDS):
        await process.aclose()
