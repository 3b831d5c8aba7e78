"""Finds stored threads and reads them, keeping the outlines of the latest so that paging reads only its page."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.threads.rollout.chain import Chain
from appserver.threads.rollout.shelf import Shelf
from appserver.threads.rollout.stored import StoredThread

if TYPE_CHECKING:
    from appserver.runtime.app import App

_KEPT_OUTLINES, _KEPT_BYTES = 8, 32 << 20
NO_ROLLOUT = "no rollout found for thread id {}"
NOT_LOADED = "thread not loaded: {}"


class _Kept:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.inode = 0
        self.stored: StoredThread | None = None


class Reader:
    """All of it blocks, and any thread may call it."""

    def __init__(self, app: App) -> None:
        self.shelf = app.get(Shelf)
        self._kept: dict[str, _Kept] = {}
        self._keeping = threading.Lock()

    def locate(self, thread_id: str, missing: str = NO_ROLLOUT) -> str:
        if path := self.shelf.current(thread_id):
            return path
        raise RpcError(missing.format(thread_id))

    def chain(self, path: str) -> Chain:
        return Chain(path, self.shelf.base)

    @contextlib.contextmanager
    def opened(self, path: str, *, again_soon: bool = False) -> Iterator[StoredThread]:
        """The thread as it is on disk now, for this caller alone. `again_soon` keeps its lines for the next one."""
        with self._keeping:
            kept = self._kept[path] = self._kept.pop(path, _Kept())
            if len(self._kept) > _KEPT_OUTLINES:
                del self._kept[next(iter(self._kept))]
        with kept.lock:
            # The rollouts that it goes on from may have moved since.
            chain, status, stored = self.chain(path), os.stat(path), kept.stored
            is_same = stored and kept.inode == status.st_ino and stored.chain.meta == chain.meta
            if not (stored and is_same and stored.outline.end <= chain.segments[-1].start + status.st_size):
                stored = StoredThread(chain)
            stored.chain, kept.stored = chain, None
            stored.catch_up(keeping=again_soon and chain.segments[-1].start + status.st_size <= _KEPT_BYTES)
            kept.stored, kept.inode = stored, status.st_ino
            try:
                yield stored
            finally:
                if not again_soon:
                    stored.drop_lines()

    def forget(self, path: str) -> None:
        with self._keeping:
            self._kept.pop(path, None)
