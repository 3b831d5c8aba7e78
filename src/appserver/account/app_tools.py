"""The stored list of an account's app tools, which lasts only while that account is signed in."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from appserver.runtime import log
from appserver.runtime.files import make_private_dirs, open_regular, write_atomically

if TYPE_CHECKING:
    from appserver.account.session import Session
    from appserver.runtime.app import App

_VERSION = 1


class Listing(NamedTuple):
    backend_url: str
    listed_at: int
    tools: list[Any]


class StoredAppTools:
    def __init__(self, app: App) -> None:
        self._app, self._path = app, f"{app.home}/appserver/app-tools.json"
        self._writing = asyncio.Lock()
        self._owner: list[str | None] | None = None
        # Counts the changes of account, so that nothing begun under one sign-in passes to the next.
        self.sign_in = 0
        self.listing: Listing | None = None

    def follow(self, session: Session | None) -> None:
        """Told of the session whenever it is looked up, since another program may have changed it."""
        owner = [session.account_id, session.user_id or session.email] if session and session.is_chatgpt else None
        if owner != self._owner or not self.sign_in:
            self._owner, self.sign_in = owner, self.sign_in + 1
            self.listing = self._read_or_delete()

    def _read_or_delete(self) -> Listing | None:
        with contextlib.suppress(OSError, ValueError), open(self._path, "rb", opener=open_regular) as file:
            match orjson.loads(file.read()):
                case {"account": [str(url), *owner], "listedAt": int(at), "tools": list(tools), "version": version} if (
                    owner == self._owner and version == _VERSION
                ):
                    return Listing(url, at, tools)
        with contextlib.suppress(OSError):
            os.unlink(self._path)
        return None

    async def replace(self, backend_url: str, tools: list[Any]) -> None:
        self.listing = Listing(backend_url, int(time.time()), tools)
        account = [backend_url, *(self._owner or ())]
        stored = {"version": _VERSION, "account": account, "listedAt": self.listing.listed_at, "tools": tools}
        await asyncio.shield(self._app.spawn(self._write(orjson.dumps(stored), self.sign_in)))

    async def _write(self, data: bytes, sign_in: int) -> None:
        async with self._writing:
            try:
                make_private_dirs(os.path.dirname(self._path))
                await asyncio.to_thread(write_atomically, self._path, data, private=True)
            except OSError as error:
                log.warning("cannot store the list of app tools", cause=str(error))
            if sign_in != self.sign_in:
                self._read_or_delete()
