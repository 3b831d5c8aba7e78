"""Our ends of a child's pipes and terminal."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import fcntl
import os
import sys
import termios
from collections.abc import Callable
from typing import NamedTuple

_READ_BYTES = 1 << 16
_FLOOD_BYTES, _FLOOD_BYTES_A_SECOND = 2048, 4 << 20
_WIDE_PIPE_BYTES = 1 << 19


class TerminalSize(NamedTuple):
    rows: int = 24
    cols: int = 80


def resize_terminal(descriptor: int, size: TerminalSize) -> None:
    termios.tcsetwinsize(descriptor, size)


async def readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)


class Pipe:
    """One direction of one stream. Nothing is read until someone asks, so a flood waits in the child."""

    def __init__(self, descriptor: int | None) -> None:
        """Without a descriptor, the pipe is closed from the start."""
        self._descriptor = descriptor
        self._loop = asyncio.get_running_loop()
        self._ready = asyncio.Event()
        self._writing = asyncio.Lock()
        self._reads_left: int | None = None
        if descriptor is not None:
            os.set_blocking(descriptor, False)

    @property
    def closed(self) -> bool:
        return self._descriptor is None

    async def read(self) -> bytes:
        """What has arrived, or no bytes at the end."""
        # A flood never makes us wait, and others need their turn.
        await asyncio.sleep(0)
        while self._descriptor is not None and self._reads_left != 0:
            try:
                chunk = os.read(self._descriptor, _READ_BYTES)
            except BlockingIOError:
                if self._reads_left:
                    break
                self._loop.add_reader(self._descriptor, self._ready.set)
                await self._until_ready()
            except OSError as error:
                # How a terminal says that its other side has closed.
                if error.errno != errno.EIO:
                    raise
                break
            else:
                if self._reads_left:
                    self._reads_left -= 1
                return chunk
        return b""

    def feed_to(self, take: Callable[[bytes], bool]) -> None:
        """Instead of `read`, for a reader that never has to wait. The last call is given no bytes.

        `take` says whether the bytes were of use. A flood of others is read slowly.
        """

        def on_readable(descriptor: int) -> None:
            with contextlib.suppress(BlockingIOError):
                chunk = os.read(descriptor, _READ_BYTES)
                if not take(chunk) and len(chunk) > _FLOOD_BYTES:
                    self._unwatch()
                    self._loop.call_later(len(chunk) / _FLOOD_BYTES_A_SECOND, self.feed_to, take)
                elif not chunk:
                    self._unwatch()

        if self._descriptor is not None:
            self._loop.add_reader(self._descriptor, on_readable, self._descriptor)

    async def read_all(self, limit: int) -> bytes:
        """Reads to the end, and keeps the first `limit` bytes."""
        kept = bytearray()
        while chunk := await self.read():
            kept += chunk[: limit - len(kept)]
        return bytes(kept)

    async def write(self, data: bytes) -> None:
        """Raises BrokenPipeError once either side has closed."""
        view = memoryview(data)
        async with self._writing:
            while view:
                if self._descriptor is None:
                    raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))
                try:
                    view = view[os.write(self._descriptor, view) :]
                except BlockingIOError:
                    self._loop.add_writer(self._descriptor, self._ready.set)
                    await self._until_ready()

    async def _until_ready(self) -> None:
        self._ready.clear()
        try:
            await self._ready.wait()
        finally:
            self._unwatch()

    def _unwatch(self) -> None:
        if self._descriptor is not None:
            self._loop.remove_reader(self._descriptor)
            self._loop.remove_writer(self._descriptor)

    def widen(self) -> None:
        """Lets a flood arrive with fewer pauses, where the user's quota allows."""
        # Once glibc has freed a block this large, it stops returning each chunk's pages and faulting them in again.
        bytes(1 << 20)
        if sys.platform == "linux" and self._descriptor is not None:
            with contextlib.suppress(OSError):
                fcntl.fcntl(self._descriptor, fcntl.F_SETPIPE_SZ, _WIDE_PIPE_BYTES)

    def resize(self, size: TerminalSize) -> None:
        if self._descriptor is not None:
            resize_terminal(self._descriptor, size)

    def stop_waiting(self) -> None:
        """Reading ends with what has arrived by now, even though a writer may remain."""
        self._reads_left = 64
        self._ready.set()

    def close(self) -> None:
        if self._descriptor is not None:
            self._unwatch()
            os.close(self._descriptor)
            self._descriptor = None
            self._ready.set()
