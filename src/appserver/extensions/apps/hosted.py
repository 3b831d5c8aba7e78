"""The backend's MCP server, which has the tools of the account's connected apps, and the last list of them."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from typing import TYPE_CHECKING

import orjson

from appserver.account.backend import Backend
from appserver.agent.roster import offers_apps
from appserver.extensions.apps.tool import AppTool
from appserver.extensions.documents import Json
from appserver.extensions.mcp.server import Server
from appserver.extensions.mcp.spec import APPS_SERVER, ServerSpec
from appserver.runtime import log
from appserver.runtime.files import make_private_dirs, open_regular, write_atomically

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.extensions.mcp.connection import Connection
    from appserver.runtime.app import App

_FRESH_SECONDS = 300
_VERSION = 1


def account_key(app: App) -> list[str | None]:
    backend = app.get(Backend)
    session = backend.session("list apps")
    return [backend.url, session.account_id, session.user_id or session.email]


def hosted_spec(app: App, config: Config) -> ServerSpec:
    """Its URL is the user's own backend, whatever a thread or a project configures."""
    account = account_key(app)
    base = str(account[0])
    url = base + ("/ps/mcp" if "/backend-api" in base or "/api/codex" in base else "/api/codex/ps/mcp")
    headers = {"x-openai-product-sku": str(config.get("apps_mcp_product_sku", default="codex"))}
    return ServerSpec(APPS_SERVER, {"url": url, "http_headers": headers}, revision=account, hosted=True)


class Catalog:
    """Shared by all threads, and stored, so that no turn has to wait for the backend."""

    def __init__(self, app: App) -> None:
        self._app, self._path = app, os.path.join(app.home, "appserver", "app-tools.json")
        self._writing = asyncio.Lock()
        self._take(None, 0, [])
        with contextlib.suppress(OSError, ValueError), open(self._path, "rb", opener=open_regular) as file:
            match orjson.loads(file.read()):
                case {"version": version, "account": account, "listedAt": int(at), "tools": list(tools)} if (
                    version == _VERSION
                ):
                    self._take(account, at, tools)

    def _take(self, account: object, listed_at: int, tools: list[Json]) -> None:
        self._account, self._listed_at = account, listed_at
        self._tools = [tool for tool in map(AppTool.of, tools) if tool]

    def tools(self, account: object) -> list[AppTool] | None:
        """None when this account's have never been listed."""
        return self._tools if account == self._account else None

    def is_fresh(self, account: object) -> bool:
        return account == self._account and 0 <= time.time() - self._listed_at < _FRESH_SECONDS

    async def publish(self, account: object, tools: list[Json]) -> None:
        self._take(account, int(time.time()), tools)
        stored = orjson.dumps({"version": _VERSION, "account": account, "listedAt": self._listed_at, "tools": tools})
        async with self._writing:
            try:
                make_private_dirs(os.path.dirname(self._path))
                await asyncio.to_thread(write_atomically, self._path, stored, private=True)
            except OSError as error:
                log.warning("cannot store the list of app tools", cause=str(error))

    async def refresh(self, spec: ServerSpec) -> None:
        """Raises McpError, and then keeps the list that it had."""
        async with contextlib.aclosing(HostedServer(self._app, spec, self._app.home)) as server:
            await server.ready()


class HostedServer(Server):
    def warm_up(self) -> None:
        """Only a call needs a connection while the list is fresh, or the thread's model has no use for it."""
        thread, is_fresh = self._thread, self._app.get(Catalog).is_fresh(self.spec.revision)
        if not is_fresh and thread and offers_apps(thread, thread.config()):
            self.start()

    async def _list_tools(self, connection: Connection) -> None:
        await super()._list_tools(connection)
        self.tools = [_with_short_title(tool) for tool in self.tools]
        await self._app.get(Catalog).publish(self.spec.revision, self.tools)


def _with_short_title(listed: Json) -> Json:
    if (tool := AppTool.of(listed)) and isinstance(title := listed.get("title"), str):
        return listed | {"title": title.removeprefix(f"{tool.app_name}_") or title}
    return listed
