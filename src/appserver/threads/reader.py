"""Finds stored threads and reads them, keeping the outlines of the latest so that paging reads only its page."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.runtime.files import Stamp, stamp
from appserver.threads.promptly import holding, leave_loop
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
        self.stamp: Stamp = None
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
        leave_loop()
        chain = Chain(path, self.shelf.base)
        if not self.shelf.holds(path):
            # A rollout from elsewhere must not choose what runs outside the sandbox.
            chain.origin = chain.origin._replace(selected_servers=[])
        return chain

    @contextlib.contextmanager
    def opened(self, path: str, *, again_soon: bool = False) -> Iterator[StoredThread]:
        """The thread as it is on disk now, for this caller alone. `again_soon` keeps its lines for the next one."""
        with self._keeping:
            kept = self._kept[path] = self._kept.pop(path, _Kept())
            if len(self._kept) > _KEPT_OUTLINES:
                del self._kept[next(iter(self._kept))]
        with holding(kept.lock):
            stored, current = kept.stored, stamp(path)
            # The rollouts that it goes on from may have moved since.
            if not stored or not current or current != kept.stamp or len(stored.chain.segments) > 1:
                leave_loop()
                stored = self._caught_up(kept, path, again_soon)
                kept.stored, kept.stamp = stored, current
            try:
                yield stored
            finally:
                if not again_soon:
                    stored.drop_lines()

    def _caught_up(self, kept: _Kept, path: str, again_soon: bool) -> StoredThread:
        chain, status, stored = self.chain(path), os.stat(path), kept.stored
        size, is_same_file = chain.segments[-1].start + status.st_size, kept.stamp and kept.stamp[0] == status.st_ino
        if not (stored and is_same_file and stored.chain.meta == chain.meta and stored.outline.end <= size):
            stored = StoredThread(chain)
        stored.chain, kept.stored = chain, None
        stored.catch_up(keeping=again_soon and size <= _KEPT_BYTES)
        return stored

    def forget(self, path: str) -> None:
        with self._keeping:
            self._kept.pop(path, None)
