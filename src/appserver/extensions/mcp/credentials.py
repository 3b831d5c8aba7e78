"""OAuth tokens of MCP servers, in the private file that Codex keeps them in."""

from __future__ import annotations

import asyncio
import hashlib
import os
from typing import TYPE_CHECKING

import orjson

from appserver.extensions.mcp.spec import Json, McpError, ServerSpec
from appserver.runtime.files import Stamp, locked, open_small, stamp, write_atomically

if TYPE_CHECKING:
    from appserver.runtime.app import App


def store_key(spec: ServerSpec) -> str:
    """A token belongs to a name and a URL, so a server that takes over the name does not get it."""
    identity = orjson.dumps({"type": "http", "url": spec.url, "headers": {}})
    return f"{spec.name}|{hashlib.sha256(identity).hexdigest()[:16]}"


class TokenStore:
    def __init__(self, app: App) -> None:
        self._path = os.path.join(app.home, ".credentials.json")
        self.locks = os.path.join(app.home, "mcp-oauth-locks")
        self._cached: tuple[Stamp, Json] = None, {}

    def get(self, spec: ServerSpec) -> Json | None:
        if (current := stamp(self._path)) != self._cached[0]:
            self._cached = current, self._read()
        entry = self._cached[1].get(store_key(spec))
        return entry if isinstance(entry, dict) and entry.get("access_token") else None

    async def put(self, spec: ServerSpec, entry: Json | None) -> None:
        """None removes the entry."""
        await asyncio.to_thread(self._write, store_key(spec), entry)

    def _write(self, key: str, entry: Json | None) -> None:
        with locked(os.path.join(self.locks, "file-store.lock")):
            entries = {name: each for name, each in (self._read() | {key: entry}).items() if each is not None}
            write_atomically(self._path, orjson.dumps(entries), private=True)

    def _read(self) -> Json:
        try:
            with open(self._path, "rb", opener=open_small) as file:
                return {**orjson.loads(file.read().strip() or b"{}")}
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError) as error:
            raise McpError(f"cannot read the MCP credentials in {self._path}: {error}") from None
