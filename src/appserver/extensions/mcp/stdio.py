"""Carries the SDK's messages over a child's stdin and stdout."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

import anyio
import orjson
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCError, JSONRPCMessage, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from appserver.extensions.mcp.spec import McpError

if TYPE_CHECKING:
    from appserver.workspace.process import Child

MAX_MESSAGE_BYTES = 64 << 20
_KEPT_STDERR_BYTES = 1000
# How long the output of a server that has exited may take to reach us.
_LAST_WORDS_SECONDS = 0.2


def _parse(line: bytes) -> JSONRPCMessage | None:
    """None for the banners and logs that careless servers print."""
    try:
        value = orjson.loads(line)
        if "method" in value:
            return (JSONRPCRequest if "id" in value else JSONRPCNotification).model_validate(value)
        return (JSONRPCResponse if "result" in value else JSONRPCError).model_validate(value)
    except ValueError:
        return None


@contextlib.asynccontextmanager
async def stdio_streams(child: Child) -> AsyncIterator[tuple[Any, Any]]:
    """Raises McpError out of the block when the child exits."""
    deliver, incoming = anyio.create_memory_object_stream[SessionMessage](16)
    outgoing, unsent = anyio.create_memory_object_stream[SessionMessage](16)
    stderr = bytearray()

    async def read() -> None:
        partial = bytearray()
        while chunk := await child.stdout.read():
            partial += chunk
            if len(partial) > MAX_MESSAGE_BYTES:
                raise McpError(f"it sent a message of more than {MAX_MESSAGE_BYTES >> 20} MiB")
            if b"\n" in chunk:
                *lines, rest = bytes(partial).split(b"\n")
                partial = bytearray(rest)
                for line in lines:
                    if (start := line.find(b"{")) >= 0 and (message := _parse(line[start:])):
                        await deliver.send(SessionMessage(message))
        await asyncio.sleep(2 * _LAST_WORDS_SECONDS)
        raise McpError("it closed its output")

    async def write() -> None:
        async for each in unsent:
            line = each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
            with contextlib.suppress(BrokenPipeError):
                await child.stdin.write(line)

    async def keep_stderr() -> None:
        while chunk := await child.stderr.read():
            stderr[:] = (stderr + chunk)[-_KEPT_STDERR_BYTES:]

    async def watch() -> None:
        code = await child.wait()
        await asyncio.sleep(_LAST_WORDS_SECONDS)
        raise McpError(f"it exited with code {code}: {stderr.decode(errors='replace').strip()}".removesuffix(": "))

    with deliver, incoming, outgoing, unsent:
        async with anyio.create_task_group() as pumps:
            for pump in (read, write, keep_stderr, watch):
                pumps.start_soon(pump)
            yield incoming, outgoing
            pumps.cancel_scope.cancel()
