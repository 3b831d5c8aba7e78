"""One client on a socket: its HTTP request, then one message to a frame."""

from __future__ import annotations

import asyncio
import os
import socket
import struct
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from websockets.frames import DATA_OPCODES, CloseCode, Frame
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

from appserver.rpc.connection import PATIENCE_SECONDS, Connection
from appserver.rpc.framing import MAX_LINE_BYTES
from appserver.rpc.outbox import Outbox
from appserver.rpc.sockets.gate import turn_away
from appserver.runtime import log

if TYPE_CHECKING:
    from appserver.rpc.sockets.listener import Listener
    from appserver.runtime.app import App
    from appserver.runtime.spool import Bytes

MAX_BACKLOG_BYTES = 64 << 20
HANDSHAKE_SECONDS = 10.0
_MAX_REQUEST_BYTES = 64 << 10
_TRANSPORT_BYTES = 1 << 20
_medium_header, _long_header = struct.Struct("!BBH").pack, struct.Struct("!BBQ").pack


class SocketConnection(Connection):
    """Threads are shared, so they do not wait for this client. It is dropped when it falls too far behind."""

    paces_threads = False

    def __init__(self, app: App, outbox: Outbox, drop: Callable[[], None]) -> None:
        super().__init__(app, outbox)
        self._drop = drop
        self._backlog = 0

    def deliver(self, method: str, messages: list[bytes]) -> None:
        # Only notifications count: a response of any size was asked for.
        if not self.outbox.full:
            self._backlog = 0
        elif method not in self.muted:
            self._backlog += sum(map(len, messages))
            if self._backlog > MAX_BACKLOG_BYTES:
                log.warning("disconnecting a client that has stopped reading", client=self.name)
                self._drop()
        super().deliver(method, messages)


class WebSocket(asyncio.Protocol):
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._protocol = ServerProtocol(max_size=MAX_LINE_BYTES)
        self._outbox = Outbox(self._write)
        self.connection: SocketConnection | None = None
        self._requested = self._stopping = False
        self._request_bytes = 0
        self._fragments = bytearray()
        self._unread: deque[Bytes | None] = deque()
        # What the outbox counted for the batches that the transport still holds, or None while it keeps up.
        self._held: int | None = None
        self.lost = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(_TRANSPORT_BYTES)
        self._deadline = asyncio.get_running_loop().call_later(HANDSHAKE_SECONDS, self.drop)
        self._listener.clients.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._deadline.cancel()
        self._outbox.close()
        self.lost.set()
        self._listener.spawn(self._leave())

    def data_received(self, data: bytes) -> None:
        if self.connection is None:
            self._take_request(data)
            return
        self._protocol.receive_data(data)
        for frame in self._protocol.events_received():
            assert isinstance(frame, Frame)
            if frame.opcode not in DATA_OPCODES:
                continue
            if frame.fin and not self._fragments:
                self._unread.append(bytes(frame.data))
                continue
            self._fragments += frame.data
            if frame.fin:
                self._unread.append(bytes(self._fragments))
                self._fragments.clear()
        if self._stopping:
            self._unread.clear()
        self.connection.serve(self._unread)
        self._send_control()
        if (self._unread or self._outbox.full) and not self._transport.is_closing():
            self._transport.pause_reading()
            self.connection.spawn(self._catch_up())

    def pause_writing(self) -> None:
        self._held = 0

    def resume_writing(self) -> None:
        held, self._held = self._held, None
        self._outbox.sent(held or 0)

    def stop_reading(self) -> None:
        self._stopping = True
        if self.connection is None:
            self.drop()

    def drop(self) -> None:
        self._outbox.close()
        self._transport.abort()

    def say_goodbye(self) -> None:
        self._outbox.flush()
        if self._protocol.state is State.OPEN:
            self._protocol.send_close(CloseCode.GOING_AWAY)
            self._send_control()
        self._close()

    def _close(self) -> None:
        self._transport.close()
        self._deadline.cancel()
        if not self.lost.is_set():
            self._deadline = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self.drop)

    def _take_request(self, data: bytes) -> None:
        self._request_bytes += len(data)
        # A client must wait for our response, so nothing that it sent before we knew who it is can ever run.
        if self._requested or self._request_bytes > _MAX_REQUEST_BYTES:
            self.drop()
            return
        self._protocol.receive_data(data)
        match self._protocol.events_received():
            case [Request() as request]:
                self._requested = True
                self._listener.spawn(self._answer(request))
            case []:
                self._send_control()
            case _:
                self.drop()

    async def _answer(self, request: Request) -> None:
        if self._transport.is_closing():
            return
        connected = socket.socket(fileno=os.dup(self._transport.get_extra_info("socket").fileno()))
        refusal = await turn_away(request, connected, self._listener.check_token)
        if self._transport.is_closing():
            return
        self._protocol.send_response(self._protocol.reject(*refusal) if refusal else self._protocol.accept(request))
        if self._protocol.state is State.OPEN:
            self._deadline.cancel()
            self.connection = SocketConnection(self._listener.app, self._outbox, self.drop)
        self._send_control()

    def _send_control(self) -> None:
        """Sends what the WebSocket protocol itself has to say. Empty data means that it is done."""
        for data in self._protocol.data_to_send():
            if not data:
                self._close()
            elif not self._transport.is_closing():
                self._outbox.unsent += len(data)
                self._send(data, len(data))

    async def _catch_up(self) -> None:
        assert self.connection
        while self._unread or self._outbox.full:
            await self._outbox.room()
            self.connection.serve(self._unread)
        if not self._transport.is_closing():
            self._transport.resume_reading()

    def _write(self, batch: list[Bytes]) -> None:
        if self._transport.is_closing() or self._protocol.state is not State.OPEN:
            self._outbox.close()
            return
        # The library would build a frame object for each streamed delta, at several times the cost of the rest.
        pieces: list[Bytes] = []
        for message in batch:
            size = len(message)
            if size < 126:
                pieces.append(bytes((0x81, size)))
            else:
                pieces.append(_medium_header(0x81, 126, size) if size < 1 << 16 else _long_header(0x81, 127, size))
            pieces.append(message)
        self._send(b"".join(pieces), sum(map(len, batch)))

    def _send(self, data: bytes, counted: int) -> None:
        self._transport.write(data)
        if self._held is None:
            self._outbox.sent(counted)
        else:
            self._held += counted

    async def _leave(self) -> None:
        if self.connection:
            await self.connection.finish_requests()
            await self.connection.aclose()
        self._listener.clients.discard(self)
