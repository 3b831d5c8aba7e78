"""Finds the rollouts that have changed since they were indexed, and indexes them in batches. All of it blocks."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from appserver.threads import codex_state
from appserver.threads.database import transaction
from appserver.threads.index import tables
from appserver.threads.index.tables import File
from appserver.threads.reader import Reader
from appserver.threads.rollout import locks
from appserver.threads.rollout.shelf import listing, name_of

if TYPE_CHECKING:
    from sqlite3 import Connection

    from appserver.runtime.app import App

# Up to this many rollouts, looking at every one is quick enough to do each time.
_FEW = 1000
_BATCH = 128
_CODEX_LATEST = "SELECT id FROM threads ORDER BY updated_at_ms DESC LIMIT 50"


def by_creation(file: File) -> Any:
    return file.path.rpartition("/")[2]


def by_change(file: File) -> Any:
    return file.changed


class Scanner:
    def __init__(self, app: App, db: Connection) -> None:
        self._app, self.db, self.reader = app, db, app.get(Reader)
        self._pending: dict[str, File] = {}
        self._queue: list[File] = []
        self._order: Callable[[File], Any] | None = None
        # Folders that were looked at, and that count as indexed once nothing is pending.
        self._seen: dict[str, int] = {}
        self.swept_at = -float("inf")

    def look(self, *, thorough: bool) -> None:
        """New, moved and removed files change their folder. Appending does not, so those who append are asked too."""
        folders = self.reader.shelf.folders()
        known = dict(self.db.execute("SELECT path, changed FROM folders").fetchall()) | self._seen
        is_small = thorough and not self._pending and self._count() <= _FEW
        if is_small:
            self.swept_at = time.monotonic()
        for folder in folders.keys() | known.keys():
            if is_small or not folders.get(folder) or folders[folder] != known.get(folder):
                self.compare(folder)
                self._seen[folder] = folders.get(folder, -1)
        if thorough and not is_small:
            writing = [name.removesuffix(".lock") for name in listing(f"{self._app.home}/{locks.FOLDER}")]
            self._compare_threads([*writing, *(row["id"] for row in codex_state.query(self._app, _CODEX_LATEST))])
        self._note_folders()

    def _count(self) -> int:
        return int(self.db.execute(f"SELECT count(*) FROM (SELECT 1 FROM rollouts LIMIT {_FEW + 1})").fetchone()[0])

    def compare(self, folder: str) -> None:
        rows = self.db.execute("SELECT path, size, changed FROM rollouts WHERE folder = ?", [folder])
        known, names = {row[0]: row for row in rows}, set(listing(folder))
        # While a rollout is being compressed or expanded, both forms exist.
        paths = [f"{folder}/{name}" for name in names if not (name.endswith(".zst") and name[:-4] in names)]
        self._compare(known, (path for path in paths if path in known or (name_of(path) and path.isprintable())))

    def _compare_threads(self, thread_ids: list[str]) -> None:
        sql = "SELECT path, size, changed FROM rollouts WHERE id = ?"
        known = {row[0]: row for each in thread_ids if each.isascii() for row in self.db.execute(sql, [each])}
        self._compare(known, list(known))

    def _compare(self, known: dict[str, Any], paths: Iterable[str]) -> None:
        for path in paths:
            try:
                status = os.stat(path)
            except OSError:
                continue
            if (file := (path, status.st_size, status.st_mtime_ns)) != known.pop(path, None):
                self._pending[path], self._order = File(*file), None
        if known:
            with transaction(self.db):
                self.db.executemany("DELETE FROM rollouts WHERE path = ?", [(path,) for path in known])

    def next_pending(self, order: Callable[[File], Any]) -> File | None:
        """The last in `order` of the files that wait to be indexed."""
        if order is not self._order:
            self._queue, self._order = sorted(self._pending.values(), key=order), order
        return self._queue[-1] if self._queue else None

    def advance(self, order: Callable[[File], Any] | None = None) -> bool:
        """Indexes a batch. False once nothing is left."""
        if self.next_pending(order or self._order or by_creation):
            batch = self._queue[-_BATCH:]
            rows = [tables.row_of(self.reader, file) for file in batch if os.path.isfile(file.path)]
            with transaction(self.db):
                self.db.executemany(tables.PUT_ROLLOUT, rows)
            del self._queue[-_BATCH:]
            for file in batch:
                del self._pending[file.path]
            self._note_folders()
        return bool(self._pending)

    @property
    def is_behind(self) -> bool:
        return bool(self._pending)

    def _note_folders(self) -> None:
        if self._pending or not self._seen:
            return
        noted = dict(self.db.execute("SELECT path, changed FROM folders").fetchall())
        if news := [each for each in self._seen.items() if noted.get(each[0]) != each[1]]:
            with transaction(self.db):
                self.db.executemany("REPLACE INTO folders VALUES (?, ?)", news)
                self.db.execute("DELETE FROM folders WHERE changed < 0")
        self._seen.clear()
