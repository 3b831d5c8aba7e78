"""The one inotify queue that all watches share, since a user may have only a few. It is read on the event loop."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from inotify_simple import INotify, flags

if TYPE_CHECKING:
    from appserver.runtime.app import App

_ENTRIES = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
_CONTENT = flags.MODIFY | flags.ATTRIB
_REPLACED = _ENTRIES | flags.IGNORED | flags.Q_OVERFLOW
_OUT_OF_REACH = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ELOOP)
# The steps of one save are reported together, and a flood costs one read in this time.
_GATHER_SECONDS = 0.015


class Spot(NamedTuple):
    path: str
    # The one entry whose coming and going matters. With None, every change at or directly inside `path` does.
    entry: str | None = None


# Takes the spot, the entry that changed ("" for the spot itself), and whether something came or went.
Listener = Callable[[Spot, str, bool], None]


class Notifier:
    def __init__(self, _app: App) -> None:
        self._loop = asyncio.get_running_loop()
        self._opening = asyncio.Lock()
        self._queue: INotify | None = None
        self._gathering: asyncio.TimerHandle | None = None
        self._held: dict[Listener, set[tuple[int, Spot]]] = {}
        # By the kernel's number for an inode, then by entry.
        self._listeners: dict[int, dict[str | None, set[tuple[Listener, Spot]]]] = {}

    async def open(self) -> None:
        if sys.platform != "linux":
            raise OSError(errno.ENOSYS, "watching files needs Linux")
        async with self._opening:
            if self._queue is None:
                # It runs ldconfig to find libc.
                self._queue = await asyncio.to_thread(INotify)
                self._loop.add_reader(self._queue.fd, self._gather, self._queue)

    def listen(self, listener: Listener, spots: Iterable[Spot]) -> None:
        """Replaces the listener's spots. A spot stays with the inode that its path leads to now."""
        if (queue := self._queue) is None:
            return
        old, new = self._held.pop(listener, set()), set()
        try:
            for spot in spots:
                if number := _add(queue, spot):
                    new.add((number, spot))
                    self._listeners.setdefault(number, {}).setdefault(spot.entry, set()).add((listener, spot))
        finally:
            if new:
                self._held[listener] = new
            for number, spot in old - new:
                by_entry = self._listeners[number]
                by_entry[spot.entry].remove((listener, spot))
                if not by_entry[spot.entry]:
                    del by_entry[spot.entry]
                if not by_entry:
                    del self._listeners[number]
                    # The kernel has dropped it already if the inode is gone.
                    with contextlib.suppress(OSError):
                        queue.rm_watch(number)

    def _gather(self, queue: INotify) -> None:
        self._loop.remove_reader(queue.fd)
        self._gathering = self._loop.call_later(_GATHER_SECONDS, self._read, queue)

    def _read(self, queue: INotify) -> None:
        self._loop.add_reader(queue.fd, self._gather, queue)
        for number, mask, _, name in dict.fromkeys(queue.read(timeout=0)):
            if mask & flags.Q_OVERFLOW:
                told = [(listener, spot) for listener, held in self._held.items() for _, spot in held]
            else:
                by_entry = self._listeners.get(number, {})
                told = [*by_entry.get(None, ()), *(by_entry.get(name, ()) if mask & _ENTRIES else ())]
            for listener, spot in told:
                listener(spot, name, bool(mask & _REPLACED))

    async def aclose(self) -> None:
        if self._gathering:
            self._gathering.cancel()
        if queue := self._queue:
            self._queue = None
            self._loop.remove_reader(queue.fd)
            queue.close()


def _add(queue: INotify, spot: Spot) -> int | None:
    mask = _ENTRIES | flags.MASK_ADD | flags.EXCL_UNLINK | (_CONTENT if spot.entry is None else 0)
    try:
        return int(queue.add_watch(spot.path, mask))
    except OSError as error:
        if error.errno in _OUT_OF_REACH:
            return None
        cause = "the limit fs.inotify.max_user_watches is reached" if error.errno == errno.ENOSPC else error.strerror
        raise OSError(error.errno, cause, spot.path) from None
