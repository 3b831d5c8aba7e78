"""Deletes the record of an account's plugins when that account has gone."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING

import orjson

from appserver.config.presence import REMOTE_PLUGINS_FILE
from appserver.runtime.files import open_small

if TYPE_CHECKING:
    from appserver.account.session import Session
    from appserver.runtime.app import App

Account = list[str | None]


class RemotePluginsOwner:
    def __init__(self, app: App) -> None:
        self._path, self._has_looked = f"{app.home}/{REMOTE_PLUGINS_FILE}", False
        self.account: Account | None = None
        # Whether a client supplies the tokens, so that no other process can see who is signed in.
        self.is_hosted = False

    def follow(self, session: Session | None) -> None:
        """Told of the session whenever it is looked up, since another program may have changed it."""
        account = [session.account_id, session.user_id] if session and session.is_chatgpt else None
        self.is_hosted = session is not None and session.mode == "chatgptAuthTokens"
        if account != self.account or not self._has_looked:
            gone, self.account, self._has_looked = self.account, account, True
            self.delete_if_left(gone)

    def delete_if_left(self, gone: Account | None) -> None:
        """A host's record is known to be left only when its account is seen to go, or another to come."""
        with contextlib.suppress(OSError, ValueError), open(self._path, "rb", opener=open_small) as file:
            match orjson.loads(file.read()):
                case {"account": owner} if self.account and owner == self.account:
                    pass
                case {"account": owner, "hosted": True} if not self.account and owner != gone:
                    pass
                case _:
                    os.unlink(self._path)
