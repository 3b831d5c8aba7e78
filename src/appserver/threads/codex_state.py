"""Reads what a user has set in Codex's own databases. We never write them."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from appserver.config.store import ConfigStore
from appserver.protocol.errors import RpcError
from appserver.runtime import log
from appserver.runtime.files import stamp
from appserver.threads.promptly import leave_loop, leave_loop_if_overdue, stop_when_overdue

if TYPE_CHECKING:
    from sqlite3 import Connection

    from appserver.runtime.app import App


class _Databases:
    """Connections are kept, since opening one takes far longer than a query. An idle one delays no writer."""

    closes_last = True

    def __init__(self, app: App) -> None:
        folder = None
        with contextlib.suppress(RpcError):
            folder = app.get(ConfigStore).load().get("sqlite_home")
        self.folder = os.path.join(app.home, folder or os.environ.get("CODEX_SQLITE_HOME") or "", "")
        # By file, each with the state of the files that it opened.
        self._idle: dict[str, deque[tuple[object, Connection]]] = defaultdict(deque)

    @contextlib.contextmanager
    def borrowed(self, file: str) -> Iterator[Connection]:
        path = self.folder + file
        journal = stamp(f"{path}-wal")
        # SQLite follows what is added to the log, but not a file that takes another's place.
        state = stamp(path), journal and journal[0]
        connection = self._take(file, state) or _open(path, has_log=bool(journal))
        try:
            yield connection
        finally:
            self._idle[file].append((state, connection))

    def _take(self, file: str, wanted: object) -> Connection | None:
        """Closes those that opened other files."""
        with contextlib.suppress(IndexError):
            while True:
                state, connection = self._idle[file].pop()
                if state == wanted:
                    return connection
                connection.close()
        return None

    async def aclose(self) -> None:
        for file in list(self._idle):
            self._take(file, None)


def _open(path: str, *, has_log: bool) -> Connection:
    leave_loop()
    import sqlite3
    from urllib.parse import quote

    # Opening it just read-only would create the log, which exists already whenever Codex has the database open.
    mode = "mode=ro" if has_log else "immutable=1"
    connection = sqlite3.connect(f"file:{quote(os.fsencode(path))}?{mode}", 1, uri=True, check_same_thread=False)
    try:
        # The first read takes a shared lock for good. Only that one can wait for another process.
        connection.execute("PRAGMA schema_version").fetchall()
    except sqlite3.Error:
        connection.close()
        raise
    connection.row_factory = sqlite3.Row
    stop_when_overdue(connection)
    return connection


def exists(app: App, file: str) -> bool:
    path = app.get(_Databases).folder + file
    # `access` is much the quicker to find nothing. SQLite would wait for ever to open a FIFO.
    return os.access(path, os.F_OK) and os.path.isfile(path)


def query(app: App, sql: str, values: Sequence[Any] = (), file: str = "state_5.sqlite") -> list[dict[str, Any]]:
    """No rows where there is no database, or one too old for the question. Blocks, briefly."""
    if not exists(app, file):
        return []
    import sqlite3

    try:
        with app.get(_Databases).borrowed(file) as connection:
            return list(map(dict, connection.execute(sql, values).fetchall()))
    except sqlite3.Error as error:
        leave_loop_if_overdue()
        log.debug("cannot read Codex's database", cause=str(error))
        return []
