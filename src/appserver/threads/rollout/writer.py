"""Appends to a rollout, and keeps the promise that a record's number is never used again."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time

import orjson

from appserver.runtime.clock import iso_time, now_ms
from appserver.runtime.files import make_private_dirs, sync_dir
from appserver.threads.rollout.encode import reservation
from appserver.threads.rollout.locks import WriterLock
from appserver.threads.rollout.spelling import Json

RESERVED_AT_ONCE = 100_000
# macOS has no fdatasync.
_sync_data = getattr(os, "fdatasync", os.fsync)


def path_for(home: str, thread_id: str, created_ms: int) -> str:
    name = time.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S", time.localtime(created_ms // 1000))
    return f"{home}/sessions/{name}-{thread_id}.jsonl"


class RolloutWriter:
    """The file is open only between a write and `rest`, so an idle thread costs one descriptor: its lock."""

    def __init__(self, path: str, lock: WriterLock, ordinal: int | None) -> None:
        """`ordinal` is that of the next line, or None in a legacy rollout."""
        self.path, self._lock, self.ordinal = path, lock, ordinal
        self._descriptor: int | None = None
        self._reserved = self._writes = self._synced_writes = 0
        self._is_new = self._is_closed = False

    def create(self, meta: Json, *, reserving: bool) -> None:
        """A reservation that is made here needs no sync: if it is lost, so is the thread."""
        make_private_dirs(os.path.dirname(self.path))
        self._descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o600)
        self._is_new, self._reserved = True, RESERVED_AT_ONCE * reserving
        try:
            self._write([{"type": "session_meta", "payload": meta}, *[reservation(self._reserved)] * reserving], None)
        except OSError:
            os.unlink(self.path)
            raise
        finally:
            self.rest()

    def append(self, lines: list[Json], first: int, last: int) -> None:
        """Stores a record that spends the numbers from `first` to `last`. All of it, or with OSError, none."""
        if last > self._reserved:
            self.reserve(last, synced=True)
        if lines:
            self._write(lines, first)

    def reserve(self, spent: int, *, synced: bool) -> None:
        descriptor = self._write([reservation(spent + RESERVED_AT_ONCE)], 0)
        if synced:
            _sync_data(descriptor)
        self._reserved = spent + RESERVED_AT_ONCE

    def _write(self, lines: list[Json], sequence: int | None) -> int:
        if self._is_closed:
            raise OSError(f"{self.path} is no longer ours to write")
        time_now, ordinal, encoded = iso_time(now_ms()), self.ordinal, []
        for line in lines:
            head: Json = {"timestamp": time_now}
            if ordinal is not None:
                head["ordinal"], ordinal = ordinal, ordinal + 1
            if sequence is not None:
                head["appserver_seq"] = sequence
            encoded.append(orjson.dumps(head | line, option=orjson.OPT_APPEND_NEWLINE))
            sequence = 0
        if self._descriptor is None:
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND)
        data, written = b"".join(encoded), 0
        try:
            while written < len(data):
                written += os.write(self._descriptor, data[written:])
        except OSError:
            os.ftruncate(self._descriptor, os.fstat(self._descriptor).st_size - written)
            raise
        self.ordinal, self._writes = ordinal, self._writes + 1
        return self._descriptor

    def rest(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    async def sync(self) -> None:
        if (writes := self._writes) > self._synced_writes:
            await asyncio.to_thread(self._sync)
            self._synced_writes = max(self._synced_writes, writes)

    def _sync(self) -> None:
        descriptor = os.open(self.path, os.O_WRONLY)
        try:
            _sync_data(descriptor)
        finally:
            os.close(descriptor)
        if self._is_new:
            sync_dir(os.path.dirname(self.path))
            self._is_new = False

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        self.rest()
        if self._writes:
            # The index looks at locked threads and at changed folders. This thread is about to be neither.
            with contextlib.suppress(OSError):
                os.utime(os.path.dirname(self.path))
        self._lock.close()
