"""Runs work on the index, one piece at a time, and replaces an index that is broken."""

from __future__ import annotations

import asyncio
import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from appserver.runtime import log
from appserver.runtime.files import locked, stamp
from appserver.threads.database import connect
from appserver.threads.index import tables
from appserver.threads.index.scanner import Scanner
from appserver.threads.promptly import holding, leave_loop, promptly

if TYPE_CHECKING:
    from appserver.runtime.app import App

T = TypeVar("T")

_SWEEP_SECONDS, _SWEEP_DELAY_SECONDS = 60, 2
_FOLDERS_AT_ONCE = 8
_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_UNWRITABLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR)


class Index:
    closes_last = True

    def __init__(self, app: App) -> None:
        self._app = app
        self._path = tables.path_in(app.home)
        self._scanner: Scanner | None = None
        self._inode: int | None = None
        self._in_memory = False
        # The first is fair. The second outlasts a caller that was cancelled.
        self._turn, self._in_use = asyncio.Lock(), threading.Lock()
        self._upkeep: asyncio.Task[None] | None = None

    async def run(self, work: Callable[[Scanner], T], *, brief: bool = False) -> T:
        """`work` may run twice, if the index has to be replaced under it. If `brief`, it runs `promptly`."""
        async with self._turn:
            result = await (promptly if brief else asyncio.to_thread)(self._run, work)
        scanner = self._scanner
        if scanner and (scanner.is_behind or _is_sweep_due(scanner)) and (not self._upkeep or self._upkeep.done()):
            self._upkeep = self._app.spawn(self._keep_up())
        return result

    async def whole(self, work: Callable[[Scanner], T], current: Sequence[str] = (), *, brief: bool = False) -> T:
        """Runs `work` once every rollout is indexed, and the threads `current` as they are now."""

        def attempt(scanner: Scanner) -> list[T]:
            return [] if scanner.advance() else [work(scanner)]

        def first_attempt(scanner: Scanner) -> list[T]:
            scanner.look(thorough=False)
            scanner.compare_threads(current)
            return attempt(scanner)

        done = await self.run(first_attempt, brief=brief)
        while not done:
            done = await self.run(attempt)
        return done[0]

    async def _keep_up(self) -> None:
        """Indexes what is pending, and now and then finds appends by a program that takes no lock."""

        def due_folders(scanner: Scanner) -> list[str]:
            if not _is_sweep_due(scanner):
                return []
            scanner.swept_at = time.monotonic()
            return sorted(scanner.reader.shelf.folders())

        while await self.run(Scanner.advance):
            pass
        # Let the client have the pages that it came for first.
        await asyncio.sleep(_SWEEP_DELAY_SECONDS)
        folders = await self.run(due_folders)

        def step(scanner: Scanner) -> bool:
            if not scanner.advance():
                for _ in folders[-_FOLDERS_AT_ONCE:]:
                    scanner.compare(folders.pop())
            return bool(folders) or scanner.is_behind

        while await self.run(step):
            pass

    def _run(self, work: Callable[[Scanner], T]) -> T:
        with holding(self._in_use):
            try:
                return work(self._open())
            except sqlite3.DatabaseError as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if self._in_memory or code not in (*_CORRUPT, *_UNWRITABLE):
                    raise
                leave_loop()
                log.info("replacing the index", cause=str(error))
                self._close()
                self._in_memory = code in _UNWRITABLE
                if not self._in_memory:
                    self._remove()
            return work(self._open())

    def _open(self) -> Scanner:
        if self._scanner and not self._in_memory and self._current_inode() != self._inode:
            self._close()
        if not self._scanner:
            try:
                db = None if self._in_memory else connect(self._path, tables.SCHEMA, durable=False)
            except OSError:
                db, self._in_memory = None, True
            finally:
                self._inode = self._current_inode()
            if not db:
                db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
                db.executescript(tables.SCHEMA)
            db.create_function("folded", 1, str.lower, deterministic=True)
            self._scanner = Scanner(self._app, db)
            _remove_former(os.path.dirname(self._path))
        return self._scanner

    def _current_inode(self) -> int | None:
        current = stamp(self._path)
        return current[0] if current else None

    def _remove(self) -> None:
        with locked(f"{self._path}.lock"):
            # Another process may have replaced it already.
            if self._current_inode() == self._inode:
                for suffix in ("-wal", "-shm", ""):
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(self._path + suffix)

    def _close(self) -> None:
        if self._scanner:
            leave_loop()
            self._scanner.db.close()
            self._scanner = None

    async def aclose(self) -> None:
        with self._in_use:
            self._close()


def _remove_former(folder: str) -> None:
    """The index of 0.1.0 would keep the messages of deleted threads. A 0.1.0 that still runs makes another."""
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith("index-v1-"):
                os.unlink(f"{folder}/{name}")


def _is_sweep_due(scanner: Scanner) -> bool:
    return time.monotonic() - scanner.swept_at > _SWEEP_SECONDS
