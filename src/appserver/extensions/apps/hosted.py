"""The backend's MCP server, which has the tools of the account's connected apps, and the last list of them."""

from __future__ import annotations

import contextlib
import time
from typing import TYPE_CHECKING

from appserver.account.app_tools import Listing, StoredAppTools
from appserver.account.backend import Backend
from appserver.agent.roster import offers_apps
from appserver.extensions.apps.tool import AppTool
from appserver.extensions.documents import Json
from appserver.extensions.mcp.server import Server
from appserver.extensions.mcp.spec import APPS_SERVER, ServerSpec

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.extensions.mcp.connection import Connection
    from appserver.runtime.app import App

_FRESH_SECONDS = 300


def account_key(app: App) -> tuple[str, int]:
    """The backend's URL, and which sign-in this is."""
    (backend := app.get(Backend)).session("list apps")
    return backend.url, app.get(StoredAppTools).sign_in


def hosted_spec(app: App, config: Config) -> ServerSpec:
    """Its URL is the user's own backend, whatever a thread or a project configures."""
    account = account_key(app)
    base = account[0]
    url = base + ("/ps/mcp" if "/backend-api" in base or "/api/codex" in base else "/api/codex/ps/mcp")
    headers = {"x-openai-product-sku": str(config.get("apps_mcp_product_sku", default="codex"))}
    return ServerSpec(APPS_SERVER, {"url": url, "http_headers": headers}, revision=account, hosted=True)


class Catalog:
    """Shared by all threads, and stored, so that no turn has to wait for the backend."""

    def __init__(self, app: App) -> None:
        self._app, self._stored = app, app.get(StoredAppTools)
        self._parsed: tuple[Listing | None, list[AppTool]] = None, []

    def _is_current(self, account: object) -> bool:
        return self._app.get(Backend).signed_in and account == account_key(self._app)

    def _listing(self, account: object) -> Listing | None:
        listing = self._stored.listing
        return listing if listing and account == (listing.backend_url, self._stored.sign_in) else None

    def tools(self, account: object) -> list[AppTool] | None:
        """None when this account's have never been listed."""
        if not (listing := self._listing(account)):
            return None
        if listing is not self._parsed[0]:
            self._parsed = listing, [tool for tool in map(AppTool.of, listing.tools) if tool]
        return self._parsed[1]

    def is_fresh(self, account: object) -> bool:
        listing = self._listing(account)
        return listing is not None and 0 <= time.time() - listing.listed_at < _FRESH_SECONDS

    async def publish(self, account: object, tools: list[Json]) -> None:
        """A list that arrives after its account has gone is dropped."""
        if self._is_current(account):
            await self._stored.replace(self._app.get(Backend).url, tools)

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
