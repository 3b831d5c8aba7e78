"""Opens our SQLite files, which many processes share. sqlite3 loads with the first one."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from appserver.runtime.files import locked
from appserver.threads.promptly import leave_loop

if TYPE_CHECKING:
    from sqlite3 import Connection

BUSY_SECONDS = 30
_DURABLE_LOG_PAGES = 32


def connect(path: str, schema: str, *, durable: bool) -> Connection:
    """A connection for any one thread at a time. A file's name carries its version, so `schema` only ever creates."""
    leave_loop()
    import sqlite3

    # SQLite does not wait for its turn when it changes the journal mode, so those who open the file take turns here.
    with locked(f"{path}.lock"):
        if not os.path.exists(path):
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
        connection = sqlite3.connect(path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            if durable:
                # A short log is soon written over, which syncs in half the time that growing it takes.
                connection.execute(f"PRAGMA wal_autocheckpoint = {_DURABLE_LOG_PAGES}")
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                connection.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {schema}; PRAGMA user_version = 1; COMMIT")
        except BaseException:
            connection.close()
            raise
    return connection


def connect_to_look(path: str) -> Connection:
    """For one read where nothing can be written, not even the files that SQLite keeps beside a database."""
    import sqlite3
    from urllib.parse import quote

    # SQLite would wait for ever to open a FIFO.
    if not os.path.isfile(path):
        raise sqlite3.OperationalError("it is not a regular file")
    has_log = os.path.exists(f"{path}-wal") and os.path.getsize(f"{path}-wal")
    return sqlite3.connect(f"file:{quote(os.fsencode(path))}?{'mode=ro' if has_log else 'immutable=1'}", uri=True)


@contextlib.contextmanager
def transaction(connection: Connection) -> Iterator[None]:
    """Takes the write lock first, so that what is read inside stays true."""
    leave_loop()
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield
