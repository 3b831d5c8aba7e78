"""The ways to reach a server: a subprocess, a socket, or this process."""

from __future__ import annotations

import asyncio
import contextlib
import sys
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self

from appserver.rpc.connection import Connection
from appserver.rpc.framing import LineSplitter
from appserver.rpc.outbox import Outbox
from appserver.runtime.app import App

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

    from appserver.runtime.spool import Bytes

APPSERVER = (sys.executable, "-m", "appserver")
_EXIT_SECONDS = 30.0
_READ_BYTES = 1 << 20


class Link(Protocol):
    def write(self, line: bytes) -> None:
        """Sends one message, which ends in a newline."""

    async def read(self) -> Sequence[Bytes]:
        """The messages that have arrived, or none at the end."""

    async def aclose(self) -> None:
        """Says that nothing more will be written, and waits for the end. Keep reading meanwhile."""


class ProcessLink:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self.process, self._stdin, self._stdout = process, process.stdin, process.stdout
        self._splitter = LineSplitter(sys.maxsize)

    @classmethod
    async def spawn(cls, command: Sequence[str], **options: Any) -> Self:
        pipe = asyncio.subprocess.PIPE
        return cls(
            await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, limit=_READ_BYTES, **options)
        )

    def write(self, line: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(line)

    async def read(self) -> Sequence[Bytes]:
        while data := await self._stdout.read(_READ_BYTES):
            if lines := [line for line in self._splitter.feed(data) if line is not None]:
                return lines
        return ()

    async def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()

    async def aclose(self) -> None:
        self._stdin.close()
        try:
            async with asyncio.timeout(_EXIT_SECONDS):
                await self.process.wait()
        finally:
            await self.kill()


class SocketLink:
    def __init__(self, socket: ClientConnection) -> None:
        self.socket = socket

    @classmethod
    async def connect(cls, url: str, token: str | None = None) -> Self:
        """Raises ConnectionError, with the server's reason if it refuses."""
        from websockets.asyncio.client import connect, unix_connect
        from websockets.exceptions import InvalidStatus, WebSocketException

        from appserver.rpc.sockets.address import unix_path

        options: dict[str, Any] = {
            "additional_headers": {"Authorization": f"Bearer {token}"} if token else None,
            "compression": None,
            "max_size": None,
            "ping_interval": None,
            "proxy": None,
        }
        try:
            if url.startswith("unix://"):
                return cls(await unix_connect(unix_path(url, App().home), **options))
            return cls(await connect(url, **options))
        except InvalidStatus as error:
            reason = error.response.body.decode(errors="replace").strip()
            raise ConnectionRefusedError(f"HTTP {error.response.status_code}: {reason}") from None
        except WebSocketException as error:
            raise ConnectionError(str(error)) from None

    def write(self, line: bytes) -> None:
        from websockets.asyncio.connection import broadcast

        # The library's one way to send without awaiting, which keeps messages in the order of the calls.
        broadcast([self.socket], line.removesuffix(b"\n"), text=True)

    async def read(self) -> Sequence[Bytes]:
        try:
            return (await self.socket.recv(decode=False),)
        except Exception as error:
            from websockets.exceptions import ConnectionClosed

            if isinstance(error, ConnectionClosed):
                return ()
            raise

    async def aclose(self) -> None:
        await self.socket.close()


class LocalLink:
    """Runs `app` on the caller's event loop, and ends it on closing."""

    def __init__(self, app: App) -> None:
        self._batches: deque[list[Bytes]] = deque()
        self._arrived = asyncio.Event()
        self._outbox = Outbox(self._queue)
        self._connection = Connection(app, self._outbox)

    def _queue(self, batch: list[Bytes]) -> None:
        self._batches.append(batch)
        self._arrived.set()

    def write(self, line: bytes) -> None:
        self._connection.receive(line)
        self._outbox.flush()

    async def read(self) -> Sequence[Bytes]:
        while not self._batches:
            self._arrived.clear()
            await self._arrived.wait()
        batch = self._batches.popleft()
        self._outbox.sent(sum(map(len, batch)))
        return batch

    async def aclose(self) -> None:
        await self._connection.finish_requests()
        await self._connection.app.aclose()
        await self._connection.aclose()
        self._outbox.flush()
        self._queue([])
