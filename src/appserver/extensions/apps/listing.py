"""The directory's apps, joined with those that the account has connected and those that plugins declare."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING

from appserver.account.backend import Backend
from appserver.account.credentials import Credentials
from appserver.config.store import ConfigStore
from appserver.extensions.apps.directory import Directory, account_key, app_info, app_summaries, has_apps, read_apps
from appserver.extensions.documents import Json, table, trimmed
from appserver.extensions.mcp.server import Server
from appserver.extensions.mcp.spec import ServerSpec
from appserver.extensions.plugins.active import active_plugins
from appserver.extensions.plugins.remote.service import PRODUCT_HEADER
from appserver.protocol.errors import INTERNAL_ERROR, RpcError
from appserver.runtime import log

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.protocol.apps import AppInfo, AppsReadResponse, AppSummary, InstalledApp
    from appserver.runtime.app import App

_FRESH_SECONDS = 300


class Connected:
    """The backend says which apps are connected only by the tools that its MCP server lists."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._kept: tuple[object, float, dict[str, Json]] = None, 0, {}

    async def apps(self, refetch: bool) -> dict[str, Json]:
        key = account_key(self._app)
        if refetch or self._kept[0] != key or self._kept[1] < time.monotonic():
            found: dict[str, Json] = {}
            for meta in (table(tool.get("_meta")) for tool in await self._tools()):
                if (app_id := trimmed(meta.get("connector_id"))) and not table(meta.get("_codex_apps")).get(
                    "synthetic_link"
                ):
                    name = trimmed(meta.get("connector_name") or meta.get("connector_display_name"))
                    found.setdefault(
                        app_id, {"id": app_id, "name": name, "description": meta.get("connector_description")}
                    )
            self._kept = key, time.monotonic() + _FRESH_SECONDS, found
        return self._kept[2]

    async def _tools(self) -> list[Json]:
        backend = self._app.get(Backend)
        await self._app.get(Credentials).fresh()
        path = "/ps/mcp" if "/backend-api" in backend.url or "/api/codex" in backend.url else "/api/codex/ps/mcp"
        declared = {"url": backend.url + path, "http_headers": backend.session("list apps").headers() | PRODUCT_HEADER}
        server = Server(self._app, ServerSpec.of("codex_apps", declared), self._app.home)
        try:
            await server.ready()
            return server.tools
        except RpcError as error:
            raise RpcError(f"failed to refresh installed connector runtime state: {error}", INTERNAL_ERROR) from None
        finally:
            await server.aclose()

    async def if_reachable(self, refetch: bool) -> dict[str, Json] | None:
        try:
            return await self.apps(refetch)
        except RpcError as error:
            log.warning("cannot tell which apps are connected", error=error.message)
            return None


def _is_enabled(config: Config, app_id: str) -> bool:
    chosen = config.get("apps", app_id, "enabled", default=config.get("apps", "_default", "enabled", default=True))
    return bool(chosen) and config.requirements.get("apps", app_id, "enabled") is not False


def _declared(app: App, config: Config) -> dict[str, list[str]]:
    """The names of the plugins that declare each app."""
    names: dict[str, list[str]] = {}
    for plugin in active_plugins(app, config):
        title = trimmed(table(plugin.manifest.fields.get("interface")).get("displayName")) or plugin.manifest.name
        for app_id in plugin.apps:
            names[app_id] = sorted({*names.get(app_id, ()), title})
    return names


async def list_apps(app: App, config: Config, refetch: bool) -> list[AppInfo]:
    """The connected ones first."""
    if not has_apps(app, config):
        return []
    directory, reached = await asyncio.gather(
        app.get(Directory).apps(refetch), app.get(Connected).if_reachable(refetch)
    )
    connected, declared = reached or {}, _declared(app, config)
    apps: list[AppInfo] = [
        {
            **(directory.get(app_id) or app_info(connected.get(app_id, {"id": app_id}))),
            "isAccessible": app_id in connected,
            "isEnabled": _is_enabled(config, app_id),
            "pluginDisplayNames": declared.get(app_id, []),
        }
        for app_id in {*directory, *connected, *declared}
    ]
    return sorted(apps, key=lambda each: (not each["isAccessible"], each["name"], each["id"]))


async def installed_apps(app: App, config: Config, refetch: bool) -> list[InstalledApp]:
    """None is `callable`, since models here are not given the tools of apps."""
    connected = await app.get(Connected).apps(refetch) if has_apps(app, config) else {}
    return [
        {"id": app_id, "runtimeName": each["name"], "enabled": _is_enabled(config, app_id), "callable": False}
        for app_id, each in sorted(connected.items())
    ]


async def describe_apps(app: App, config: Config, app_ids: list[str], include_tools: bool) -> AppsReadResponse:
    found = await read_apps(app, app_ids, include_tools) if app_ids and has_apps(app, config) else {}
    declared = _declared(app, config)
    return {
        "apps": [{**found[each], "pluginDisplayNames": declared.get(each, [])} for each in app_ids if each in found],
        "missingAppIds": [each for each in app_ids if each not in found],
    }


async def unconnected(app: App, categories: dict[str, str | None]) -> list[AppSummary]:
    """Those of a plugin's apps that the user has yet to connect, as far as the backend says."""
    if (
        not has_apps(app, app.get(ConfigStore).load())
        or (connected := await app.get(Connected).if_reachable(True)) is None
    ):
        return []
    return await app_summaries(app, {key: value for key, value in categories.items() if key not in connected})
