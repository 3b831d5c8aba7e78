"""Finds the rollouts that have changed since they were indexed, and indexes them in batches. All of it blocks."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import orjson

from appserver.threads import codex_state
from appserver.threads.database import transaction
from appserver.threads.index import tables
from appserver.threads.index.tables import File
from appserver.threads.promptly import leave_loop, leave_loop_if_overdue
from appserver.threads.reader import Reader
from appserver.threads.rollout import locks
from appserver.threads.rollout.shelf import listing, name_of

if TYPE_CHECKING:
    from sqlite3 import Connection

    from appserver.runtime.app import App

# Up to this many rollouts, looking at every one is quick enough to do each time.
_FEW, _FEW_FOLDERS = 1000, 50
_BATCH = 128
_CODEX_LATEST = "SELECT id FROM threads ORDER BY updated_at_ms DESC LIMIT 50"
_MISFILED = """SELECT NOT archived, path FROM rollouts WHERE archived != iif(folder = :archive,
    id || '.active' NOT IN (SELECT value FROM json_each(:marks)),
    id || '.archived' IN (SELECT value FROM json_each(:marks)))"""


def by_creation(file: File) -> Any:
    return file.path.rpartition("/")[2]


def by_change(file: File) -> Any:
    return file.changed


def _latest_name(folder: str) -> str:
    """Sorts after the name of every rollout in `folder`."""
    day = folder.split("/")[-3:]
    return f"rollout-{'-'.join(day)}~" if "".join(day).isdigit() else "~"


class Scanner:
    def __init__(self, app: App, db: Connection) -> None:
        self._app, self.db, self.reader = app, db, app.get(Reader)
        self._pending: dict[str, File] = {}
        self._queue: list[File] = []
        self._order: Callable[[File], Any] | None = None
        # Folders that were looked at, and that count as indexed once nothing is pending.
        self._seen: dict[str, int] = {}
        # Changed folders whose files are yet to be compared, the newest last.
        self._unread: list[str] = []
        self.has_looked = False
        self.swept_at = -float("inf")

    def look(self, *, thorough: bool, may_sweep: bool = True) -> None:
        """New, moved and removed files change their folder. Appending does not, so those who append are asked too."""
        folders = self.reader.shelf.folders()
        known = dict(self.db.execute("SELECT path, changed FROM folders").fetchall()) | self._seen
        is_small = thorough and may_sweep and bool(known) and not self.is_behind and self._count() <= _FEW
        unread, self.has_looked = set(self._unread), True
        if is_small:
            self.swept_at = time.monotonic()
        for folder in folders.keys() | known.keys():
            if is_small or not folders.get(folder) or folders[folder] != known.get(folder):
                unread.add(folder)
                self._seen[folder] = folders.get(folder, -1)
        self._unread = sorted(unread, key=_latest_name)
        # A few are compared at once, so that no list shows a thread that has just left an old folder.
        while self._unread and (is_small or len(self._unread) <= _FEW_FOLDERS):
            self._compare_newest()
        if thorough and not is_small:
            writing = [name.removesuffix(".lock") for name in listing(f"{self._app.home}/{locks.FOLDER}")]
            self.compare_threads([*writing, *(row["id"] for row in codex_state.query(self._app, _CODEX_LATEST))])
        self._note_folders()

    def _count(self) -> int:
        return int(self.db.execute(f"SELECT count(*) FROM (SELECT 1 FROM rollouts LIMIT {_FEW + 1})").fetchone()[0])

    def _compare_newest(self) -> None:
        leave_loop()
        self.compare(self._unread.pop())

    def compare(self, folder: str) -> None:
        if folder == self.reader.shelf.marks:
            self._follow_marks()
            return
        rows = self.db.execute("SELECT path, size, changed FROM rollouts WHERE folder = ?", [folder])
        known, names = {row[0]: row for row in rows}, set(listing(folder))
        # While a rollout is being compressed or expanded, both forms exist.
        paths = [f"{folder}/{name}" for name in names if not (name.endswith(".zst") and name[:-4] in names)]
        self._compare(known, (path for path in paths if path in known or (name_of(path) and path.isprintable())))

    def _follow_marks(self) -> None:
        shelf = self.reader.shelf
        given = {"archive": shelf.archive, "marks": orjson.dumps(listing(shelf.marks)).decode()}
        if misfiled := self.db.execute(_MISFILED, given).fetchall():
            with transaction(self.db):
                self.db.executemany("UPDATE rollouts SET archived = ? WHERE path = ?", misfiled)

    def compare_threads(self, thread_ids: Iterable[str]) -> None:
        sql = "SELECT path, size, changed FROM rollouts WHERE id = ?"
        known: dict[str, Any] = {}
        for each in filter(str.isascii, thread_ids):
            leave_loop_if_overdue()
            known.update((row[0], row) for row in self.db.execute(sql, [each]))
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
                for path in known:
                    self.db.execute("DELETE FROM rollouts WHERE path = ?", [path])
                    if name := name_of(path):
                        tables.forget_messages(self.db, name.thread_id)

    def next_pending(self, order: Callable[[File], Any]) -> File | None:
        """The last in `order` of the files that wait to be indexed."""
        if not self.has_looked:
            self.look(thorough=False)
        while self._unread and (order is not by_creation or not self._has_batch_after(self._unread[-1])):
            self._compare_newest()
        self._note_folders()
        if order is not self._order:
            self._queue, self._order = sorted(self._pending.values(), key=order), order
        return self._queue[-1] if self._queue else None

    def _has_batch_after(self, folder: str) -> bool:
        """Whether the next batch, and the file after it, are all newer than anything in `folder`."""
        latest = _latest_name(folder)
        newer = (file for file in self._pending.values() if by_creation(file) > latest)
        return next(itertools.islice(newer, _BATCH, None), None) is not None

    def advance(self, order: Callable[[File], Any] | None = None) -> bool:
        """Indexes a batch. False once nothing is left."""
        if self.next_pending(order or self._order or by_creation):
            leave_loop()
            batch = self._queue[-_BATCH:]
            rows = [tables.row_of(self.reader, file) for file in batch if os.path.isfile(file.path)]
            with transaction(self.db):
                self.db.executemany(tables.PUT_ROLLOUT, rows)
            del self._queue[-_BATCH:]
            for file in batch:
                del self._pending[file.path]
            self._note_folders()
        return self.is_behind

    @property
    def is_behind(self) -> bool:
        return bool(self._pending or self._unread)

    def _note_folders(self) -> None:
        if self.is_behind or not self._seen:
            return
        noted = dict(self.db.execute("SELECT path, changed FROM folders").fetchall())
        if news := [each for each in self._seen.items() if noted.get(each[0]) != each[1]]:
            with transaction(self.db):
                self.db.executemany("REPLACE INTO folders VALUES (?, ?)", news)
                self.db.execute("DELETE FROM folders WHERE changed < 0")
        self._seen.clear()
