"""Reads what a user has set in Codex's own databases. We never write them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from appserver.config.store import ConfigStore
from appserver.protocol.errors import RpcError
from appserver.runtime import log
from appserver.threads.promptly import leave_loop

if TYPE_CHECKING:
    from appserver.runtime.app import App


class _Place:
    def __init__(self, app: App) -> None:
        folder = None
        with contextlib.suppress(RpcError):
            folder = app.get(ConfigStore).load().get("sqlite_home")
        self.folder = os.path.join(app.home, folder or os.environ.get("CODEX_SQLITE_HOME") or "", "")


def exists(app: App, file: str) -> bool:
    path = app.get(_Place).folder + file
    # `access` is much the quicker to find nothing. SQLite would wait for ever to open a FIFO.
    return os.access(path, os.F_OK) and os.path.isfile(path)


def query(app: App, sql: str, values: Sequence[Any] = (), file: str = "state_5.sqlite") -> list[dict[str, Any]]:
    """No rows where there is no database, or one too old for the question. Blocks, briefly."""
    if not exists(app, file):
        return []
    leave_loop()
    import sqlite3
    from urllib.parse import quote

    path = app.get(_Place).folder + file
    # Opening it just read-only would create the log, which exists already whenever Codex has the database open.
    mode = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(f"file:{quote(path)}?{mode}", 1, uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            return list(map(dict, connection.execute(sql, values)))
    except sqlite3.Error as error:
        log.debug("cannot read Codex's database", cause=str(error))
        return []
