"""What we send to the Realtime API, in order, with at most one response asked for at a time."""

from __future__ import annotations

import asyncio
import contextlib
from typing import TYPE_CHECKING, Any

import orjson
from websockets.exceptions import ConnectionClosed

from appserver.protocol.errors import OVERLOADED, RpcError

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

MAX_WAITING_BYTES = 32 << 20


class Uplink:
    def __init__(self) -> None:
        self._waiting: asyncio.Queue[bytes] = asyncio.Queue()
        self._size = 0
        self._responding = self._response_wanted = False

    def check_room(self) -> None:
        if self._size > MAX_WAITING_BYTES:
            raise RpcError("the Realtime API is not keeping up; retry later", OVERLOADED)

    def send(self, event: dict[str, Any]) -> None:
        self._waiting.put_nowait(data := orjson.dumps(event))
        self._size += len(data)

    def answer_call(self, call_id: str, output: str) -> None:
        item = {"type": "function_call_output", "call_id": call_id, "output": output}
        self.send({"type": "conversation.item.create", "item": item})

    def ask_for_response(self) -> None:
        self._response_wanted = self._responding
        if not self._responding:
            self._responding = True
            self.send({"type": "response.create"})

    def response_began(self, *, in_place_of_ours: bool = False) -> None:
        self._responding = True
        self._response_wanted |= in_place_of_ours

    def response_ended(self) -> None:
        self._responding = False
        if self._response_wanted:
            self.ask_for_response()

    async def pump(self, socket: ClientConnection, opening: list[dict[str, Any]]) -> None:
        """Sends `opening` ahead of what the client sent while we were connecting."""
        # The reader learns of the close too, and knows the reason.
        with contextlib.suppress(ConnectionClosed):
            for event in opening:
                await socket.send(orjson.dumps(event), text=True)
            while True:
                data = await self._waiting.get()
                await socket.send(data, text=True)
                self._size -= len(data)
