"""What a user has set, as JSON values by owner and key. Unlike the index, this cannot be rebuilt.

An owner is a thread's id, or a name such as `section:<id>`. Deleting a thread deletes its values.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import orjson

from appserver.protocol.errors import INTERNAL_ERROR, RpcError
from appserver.runtime import log
from appserver.threads.database import connect, connect_to_look, transaction
from appserver.threads.promptly import holding, leave_loop_if_overdue, stop_when_overdue

if TYPE_CHECKING:
    from sqlite3 import Connection

    from appserver.runtime.app import App

T = TypeVar("T")

_SCHEMA = """
CREATE TABLE state (owner TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (owner, key)) WITHOUT ROWID;
CREATE INDEX state_by_key ON state (key)
"""
# Unlike REPLACE, it leaves the index alone, so there is a page less to sync.
_PUT = "INSERT INTO state VALUES (?, ?, ?) ON CONFLICT (owner, key) DO UPDATE SET value = excluded.value"
# The `+` chooses the primary key, where the values are.
_WITH_PREFIX = "+key = :key AND owner >= :prefix AND owner < :prefix || char(0x10ffff)"


class Unusable(RpcError):
    """The file cannot be read or written. It is left as it is."""


class Values:
    """The values as one connection sees them. An unset value reads as None, and setting None unsets it."""

    def __init__(self, connection: Connection) -> None:
        self._execute = connection.execute

    def get(self, owner: str, key: str) -> Any:
        row = self._execute("SELECT value FROM state WHERE owner = ? AND key = ?", (owner, key)).fetchone()
        return row and orjson.loads(row[0])

    def all(self, key: str, owner_prefix: str = "") -> dict[str, Any]:
        # As one JSON object, since each row costs a step and a parse.
        members = "SELECT group_concat(json_quote(owner) || ':' || value) FROM state"
        where = _WITH_PREFIX if owner_prefix else "key = :key"
        (text,) = self._execute(f"{members} WHERE {where}", {"key": key, "prefix": owner_prefix}).fetchone()
        leave_loop_if_overdue()
        found: dict[str, Any] = orjson.loads(f"{{{text or ''}}}")
        return found

    def greatest(self, key: str, owner_prefix: str, field: str) -> int:
        """Of one field of the values that `all` would give, or 0."""
        sql = f"SELECT max(json_extract(value, :path)) FROM state WHERE {_WITH_PREFIX}"
        return self._execute(sql, {"path": f"$.{field}", "key": key, "prefix": owner_prefix}).fetchone()[0] or 0

    def of(self, owners: Sequence[str], keys: Sequence[str]) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        for owner, key, value in self._execute(
            "SELECT owner, state.key, state.value FROM json_each(?) o, json_each(?) k, state"
            " WHERE owner = o.value AND state.key = k.value",
            (orjson.dumps(owners).decode(), orjson.dumps(keys).decode()),
        ):
            found.setdefault(owner, {})[key] = orjson.loads(value)
        return found

    def set(self, owner: str, key: str, value: Any) -> None:
        if value is None:
            self._execute("DELETE FROM state WHERE owner = ? AND key = ?", (owner, key))
        else:
            self._execute(_PUT, (owner, key, orjson.dumps(value).decode()))

    def forget(self, owner: str) -> None:
        self._execute("DELETE FROM state WHERE owner = ?", (owner,))


class UserState:
    """Reads are quick, never wait for a writer, and see other processes' writes. A write is on disk when it returns."""

    closes_last = True

    def __init__(self, app: App) -> None:
        self.path = f"{app.home}/appserver/state-v1.sqlite"
        self._reader: Connection | None = None
        self._writer: Connection | None = None
        self._reading = threading.Lock()
        self._writing = threading.Lock()
        # By the thread that runs it.
        self._under_way: dict[int, Values] = {}

    def get(self, owner: str, key: str) -> Any:
        return self._read(lambda values: values.get(owner, key), None)

    def all(self, key: str, owner_prefix: str = "") -> dict[str, Any]:
        """Every owner's value for `key`, by owner."""
        return self._read(lambda values: values.all(key, owner_prefix), {})

    def named(self, kind: str, key: str) -> dict[str, Any]:
        """As `all`, by what follows `kind` in each owner's name."""
        return {owner[len(kind) :]: value for owner, value in self.all(key, kind).items()}

    def of(self, owners: Sequence[str], keys: Sequence[str]) -> dict[str, dict[str, Any]]:
        """These keys of these owners, by owner and then by key.

        They are for showing beside threads, so a store that cannot be read gives none, and hides no thread.
        """
        try:
            return self._read(lambda values: values.of(owners, keys), {})
        except Unusable as error:
            log.warning("threads are shown without what was set on them", cause=error.message)
            return {}

    async def set(self, owner: str, key: str, value: Any) -> None:
        await self.transact(lambda values: values.set(owner, key, value))

    async def update(self, owner: str, key: str, change: Callable[[Any], T]) -> T:
        """Stores and gives `change(old value)`. No other writer comes between; if `change` raises, nothing changes."""

        def work(values: Values) -> T:
            values.set(owner, key, value := change(values.get(owner, key)))
            return value

        return await self.transact(work)

    async def transact(self, work: Callable[[Values], T]) -> T:
        """Runs `work` off the event loop, as one change to any number of values. Its reads see its changes."""
        return await asyncio.to_thread(self._write, work)

    def _read(self, work: Callable[[Values], T], unset: T) -> T:
        if values := self._under_way.get(threading.get_ident()):
            return work(values)
        if not self._reader and not os.path.exists(self.path):
            return unset
        import sqlite3

        try:
            with holding(self._reading):
                if not self._reader:
                    try:
                        self._reader = connect(self.path, _SCHEMA, durable=True)
                    except (OSError, sqlite3.OperationalError):
                        with contextlib.closing(connect_to_look(self.path)) as looking:
                            is_made = looking.execute("PRAGMA user_version").fetchone()[0]
                            return work(Values(looking)) if is_made else unset
                    stop_when_overdue(self._reader)
                return work(Values(self._reader))
        except (sqlite3.Error, orjson.JSONDecodeError) as error:
            leave_loop_if_overdue()
            raise Unusable(f"cannot read {self.path}: {error}", INTERNAL_ERROR) from None

    def _write(self, work: Callable[[Values], T]) -> T:
        import sqlite3

        try:
            with self._writing:
                self._writer = self._writer or connect(self.path, _SCHEMA, durable=True)
                with transaction(self._writer):
                    values = self._under_way[threading.get_ident()] = Values(self._writer)
                    try:
                        return work(values)
                    finally:
                        self._under_way.clear()
        except (sqlite3.Error, orjson.JSONDecodeError) as error:
            # SQLite calls it an I/O error when there is no room for its shared index.
            cause = "the disk is full" if getattr(error, "sqlite_errorname", "") == "SQLITE_IOERR_SHMSIZE" else error
            raise Unusable(f"cannot write {self.path}: {cause}", INTERNAL_ERROR) from None

    async def aclose(self) -> None:
        with self._writing, self._reading:
            for connection in filter(None, (self._reader, self._writer)):
                connection.close()
            self._reader = self._writer = None
