"""Which plugins the account had installed at the last sync. They count only while that account is signed in."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING

import orjson

from appserver.account.presence import signed_in
from appserver.account.remote_plugins import Account, RemotePluginsOwner
from appserver.config.presence import REMOTE_PLUGINS_FILE
from appserver.extensions.documents import Json, read_object, table
from appserver.runtime.files import Stamp, make_private_dirs, stamp, write_atomically

if TYPE_CHECKING:
    from appserver.runtime.app import App

_VERSION = 1


class Snapshot:
    def __init__(self, app: App) -> None:
        self._app, self._path = app, f"{app.home}/{REMOTE_PLUGINS_FILE}"
        self._owner = app.get(RemotePluginsOwner)
        self._cached: tuple[Stamp, Json] = None, {}

    def account(self) -> Account | None:
        return self._owner.account if signed_in(self._app) else None

    def plugins(self) -> dict[str, Json]:
        """`remote_id`, `enabled` and `disabled_skills` by plugin id."""
        if (current := stamp(self._path)) != self._cached[0]:
            try:
                self._cached = current, read_object(self._path)
            except (OSError, ValueError):
                self._cached = current, {}
        stored = self._cached[1]
        if stored.get("version") != _VERSION or stored.get("account") != self.account():
            return {}
        return {key: table(each) for key, each in table(stored.get("plugins")).items()}

    async def save(self, account: Account | None, plugins: dict[str, Json]) -> None:
        """Nothing is kept for an `account` that has gone since its plugins were asked for."""
        if account and account == self.account() and plugins != self.plugins():
            stored = {"version": _VERSION, "account": account, "hosted": self._owner.is_hosted, "plugins": plugins}
            await asyncio.to_thread(make_private_dirs, os.path.dirname(self._path))
            await asyncio.to_thread(write_atomically, self._path, orjson.dumps(stored), private=True)
            if account != self.account():
                self._owner.delete_if_left(account)
