"""Questions that a running command has put to the user by itself. While one is open, waits do not time out."""

from __future__ import annotations

import asyncio

from appserver.protocol.errors import RpcError


class Elicitations:
    def __init__(self, _owner: object = None) -> None:
        self.count = 0
        self._settled: asyncio.Future[None] | None = None

    def open(self) -> None:
        self.count += 1
        self._settled = self._settled or asyncio.get_running_loop().create_future()

    def close(self) -> None:
        if not self.count:
            raise RpcError("out-of-band elicitation count is already zero")
        self.count -= 1
        if self._settled and not self.count:
            self._settled.set_result(None)
            self._settled = None

    async def settled(self, unless: asyncio.Future[None]) -> None:
        """Waits until none is open, or `unless` is done."""
        if self._settled:
            await asyncio.wait([self._settled, unless], return_when=asyncio.FIRST_COMPLETED)
