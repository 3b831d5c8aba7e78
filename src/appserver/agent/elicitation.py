"""Questions that a running command has put to the user by itself. While one is open, waits do not time out."""

from __future__ import annotations

import asyncio

from appserver.protocol.errors import RpcError


class Elicitations:
    def __init__(self, _owner: object = None) -> None:
        self.count = 0
        self._none_open = asyncio.Event()
        self._none_open.set()

    def open(self) -> None:
        self.count += 1
        self._none_open.clear()

    def close(self) -> None:
        if not self.count:
            raise RpcError("out-of-band elicitation count is already zero")
        self.count -= 1
        if not self.count:
            self._none_open.set()

    async def settled(self) -> None:
        await self._none_open.wait()
