"""File events on Linux: one inotify queue, since a user may have only a few. It is read on the event loop."""

from __future__ import annotations

import asyncio
import contextlib
import errno
from collections.abc import Hashable
from typing import TYPE_CHECKING

from inotify_simple import INotify, flags

if TYPE_CHECKING:
    from appserver.workspace.watching.source import Report, Spot

_ENTRIES = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
_OF_A_STEP = _ENTRIES | flags.MASK_ADD | flags.EXCL_UNLINK
_OF_CONTENT = _OF_A_STEP | flags.MODIFY | flags.ATTRIB
_REPLACED = _ENTRIES | flags.IGNORED | flags.Q_OVERFLOW
_OUT_OF_REACH = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ELOOP)
# The steps of one save are reported together, and a flood costs one read in this time.
_GATHER_SECONDS = 0.015


class Inotify:
    def __init__(self, loop: asyncio.AbstractEventLoop, report: Report) -> None:
        """Blocks, since the library runs ldconfig to find libc."""
        self._loop, self._report, self._queue = loop, report, INotify()
        self._due: asyncio.Handle = loop.call_soon_threadsafe(self._await_events)

    def add(self, spot: Spot) -> int | None:
        try:
            return int(self._queue.add_watch(spot.path, _OF_CONTENT if spot.entry is None else _OF_A_STEP))
        except OSError as error:
            if error.errno in _OUT_OF_REACH:
                return None
            full = error.errno == errno.ENOSPC
            cause = "the limit fs.inotify.max_user_watches is reached" if full else error.strerror
            raise OSError(error.errno, cause, spot.path) from None

    def remove(self, key: Hashable) -> None:
        # The kernel has dropped it already if the inode is gone.
        with contextlib.suppress(OSError):
            self._queue.rm_watch(key)

    def commit(self) -> None:
        """Each change took effect as it was made."""

    def _await_events(self) -> None:
        self._loop.add_reader(self._queue.fd, self._gather)

    def _gather(self) -> None:
        self._loop.remove_reader(self._queue.fd)
        self._due = self._loop.call_later(_GATHER_SECONDS, self._read)

    def _read(self) -> None:
        self._await_events()
        for number, mask, _, name in dict.fromkeys(self._queue.read(timeout=0)):
            self._report(None if mask & flags.Q_OVERFLOW else number, name, bool(mask & _REPLACED))

    def close(self) -> None:
        self._due.cancel()
        self._loop.remove_reader(self._queue.fd)
        self._queue.close()
