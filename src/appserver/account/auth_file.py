"""auth.json, which Codex reads and writes too."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator

import orjson

from appserver.config.tables import Table
from appserver.runtime.files import locked, open_small, write_atomically


class AuthFile:
    def __init__(self, home: str) -> None:
        self.path = os.path.join(home, "auth.json")
        self._lock_path = os.path.join(home, "appserver", "auth.lock")

    def read(self) -> Table | None:
        """Raises `ValueError` for a file that cannot be understood."""
        if not os.path.isfile(self.path):
            return None
        try:
            with open(self.path, "rb", opener=open_small) as file:
                stored = orjson.loads(file.read().removeprefix(b"\xef\xbb\xbf"))
        except OSError as error:
            raise ValueError(error.strerror) from None
        if not isinstance(stored, dict):
            raise ValueError("it is not a JSON object")
        return stored

    async def write(self, stored: Table | None) -> None:
        """None removes the file. Call this inside `held`."""
        if stored is None:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self.path)
        else:
            data = orjson.dumps(stored, option=orjson.OPT_INDENT_2)
            await asyncio.to_thread(write_atomically, self.path, data, private=True)

    @contextlib.asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Keeps other servers from changing the file."""
        with contextlib.ExitStack() as stack:
            await asyncio.to_thread(stack.enter_context, locked(self._lock_path))
            yield
