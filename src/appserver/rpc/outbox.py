"""The bounded queue through which everything reaches one client."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.runtime.app import Tap
    from appserver.runtime.spool import Bytes

HIGH_WATER_BYTES = 8 << 20
# Streams pause much sooner than input does, since a response has to wait behind all that they have queued.
_STREAM_WATER_BYTES = 1 << 17


class Outbox:
    """Hands its transport one batch per pass of the event loop, and counts bytes until the transport has sent them.

    Nothing is ever dropped. The bound holds because producers await `room`, and input pauses while it is `full`.
    """

    def __init__(self, write: Callable[[list[Bytes]], None], limit: int = HIGH_WATER_BYTES) -> None:
        self._write, self._limit = write, limit
        self._loop = asyncio.get_running_loop()
        self._room = asyncio.Event()
        self._flush_due = False
        self._closed = False
        self.batch: list[Bytes] = []
        self.unsent = 0
        self.tap: Tap | None = None

    @property
    def full(self) -> bool:
        return self.unsent > self._limit

    def put(self, messages: Sequence[Bytes], at: int | None = None) -> None:
        """Queues messages at the end, or at an earlier length of `batch`."""
        if self._closed:
            return
        if at is None:
            self.batch += messages
        else:
            self.batch[at:at] = messages
        self.unsent += sum(map(len, messages))
        if not self._flush_due:
            self._flush_due = True
            self._loop.call_soon(self.flush)

    def hold(self) -> None:
        """The caller will `flush` before it returns to the loop, which saves a pass."""
        self._flush_due = True

    def flush(self) -> None:
        self._flush_due = False
        if self.batch:
            batch, self.batch = self.batch, []
            if self.tap:
                self.tap(batch, True)
            self._write(batch)

    def sent(self, size: int) -> None:
        """The transport is done with `size` bytes of messages, its own framing not counted."""
        before, self.unsent = self.unsent, self.unsent - size
        if self.unsent <= self._limit < before or self.unsent <= _STREAM_WATER_BYTES < before:
            self._room.set()

    async def room(self, *, for_stream: bool = False) -> None:
        while self.full or (for_stream and self.unsent > _STREAM_WATER_BYTES):
            self._room.clear()
            await self._room.wait()

    def close(self) -> None:
        """The client is gone, so no producer should wait for it."""
        self._closed = True
        self.batch = []
        self.unsent = 0
        self._room.set()
