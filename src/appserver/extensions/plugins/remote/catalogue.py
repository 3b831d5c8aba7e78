"""Lists, searches and reads the backend's plugins."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING
from urllib.parse import quote

from appserver.extensions.apps.directory import app_summaries
from appserver.extensions.documents import Json, string, strings, table
from appserver.extensions.plugins import views
from appserver.extensions.plugins.remote import items
from appserver.extensions.plugins.remote.items import GLOBAL, OWN, SHARED, TITLES, WORKSPACE
from appserver.extensions.plugins.remote.service import Service
from appserver.extensions.plugins.remote.snapshot import Snapshot
from appserver.extensions.plugins.search import result
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.protocol.plugins import (
        PluginDetail,
        PluginMarketplaceEntry,
        PluginSearchParams,
        PluginSearchResponse,
    )
    from appserver.runtime.app import App

_FRESH_SECONDS = 15 * 60


class _PublicCatalogue:
    """It is large and changes slowly, unlike what the account has installed."""

    def __init__(self, _app: App) -> None:
        self._kept: tuple[object, float, list[Json], list[str]] = None, 0, [], []

    async def get(self, service: Service, refetch: bool) -> tuple[list[Json], list[str]]:
        """The plugins, and the ids of the featured ones."""
        key = service.backend.url, service.app.get(Snapshot).account()
        if refetch or self._kept[0] != key or self._kept[1] < time.monotonic():
            plugins, featured = await asyncio.gather(service.all("list", scope="GLOBAL"), _featured(service))
            self._kept = key, time.monotonic() + _FRESH_SECONDS, plugins, featured
        return self._kept[2:]


async def _featured(service: Service) -> list[str]:
    try:
        return strings(await service.call("GET", "/plugins/featured", platform="codex"))
    except RpcError:
        return []


def _marketplace(name: str, listed: Iterable[Json], installed: dict[str, Json]) -> list[PluginMarketplaceEntry]:
    by_id = {item["id"]: item for item in listed if items.plugin_id(item)}
    plugins = [items.summary(item, installed.get(remote_id)) for remote_id, item in by_id.items()]
    return [views.marketplace(name, None, TITLES[name], plugins)] if plugins else []


async def list_marketplaces(
    app: App, config: Config, kinds: Collection[str], refetch: bool
) -> tuple[list[PluginMarketplaceEntry], list[str]]:
    """Also gives the featured ids. The kind "global" is the whole public catalogue."""
    service = Service(app, "list remote plugin catalog")
    installed = await service.installed()
    found: list[PluginMarketplaceEntry] = []
    featured: list[str] = []
    if "global" in kinds:
        public, featured = await app.get(_PublicCatalogue).get(service, refetch)
        own = [item for item in installed.values() if item.get("scope") == "GLOBAL"]
        found += _marketplace(GLOBAL, [*public, *own], installed)
    if "vertical" in kinds:
        found += _marketplace(GLOBAL, await service.all("list", scope="GLOBAL", collection="vertical"), installed)
    if "created-by-me-remote" in kinds and config.feature("remote_plugin"):
        found += _marketplace(OWN, await service.all("list", scope="USER"), installed)
    if "workspace-directory" in kinds:
        found += _marketplace(WORKSPACE, await service.all("list", scope="WORKSPACE"), installed)
    if "shared-with-me" in kinds and config.feature("plugin_sharing"):
        shared = {i.get("id"): i for i in await service.all("workspace/shared") if i.get("discoverability") != "LISTED"}
        by_link = [i for key, i in installed.items() if i.get("discoverability") == "UNLISTED" and key not in shared]
        found += _marketplace(f"{SHARED}-private", shared.values(), installed)
        found += _marketplace(f"{SHARED}-unlisted", by_link, installed)
    return found, featured


def _hidden(config: Config) -> list[str]:
    return [
        *([] if config.feature("remote_plugin") else [OWN]),
        *([] if config.feature("plugin_sharing") else [SHARED]),
    ]


async def installed_marketplaces(app: App, config: Config) -> list[PluginMarketplaceEntry]:
    installed = await Service(app, "list installed remote plugins").installed()
    ordered = sorted(installed.values(), key=lambda i: str(table(i.get("release")).get("display_name")).lower())
    found = []
    for name in TITLES:
        here = [item for item in ordered if (placed := items.plugin_id(item)) and placed.marketplace == name]
        found += [] if name in _hidden(config) else _marketplace(name, here, installed)
    return found


async def search(app: App, config: Config, params: PluginSearchParams) -> PluginSearchResponse:
    scope = {"global": "GLOBAL", "workspace": "WORKSPACE", "personal": "USER", None: None}[params.get("scope")]
    if not config.feature("remote_plugin"):
        if scope not in (None, "WORKSPACE"):
            return {"data": [], "nextCursor": None}
        scope = "WORKSPACE"
    limit = params.get("limit")
    query = {"q": params["searchTerm"].strip(), "limit": 16 if limit is None else min(max(limit, 1), 1000)}
    service = Service(app, "search remote plugin catalog")
    page, cursor = await service.page("search", scope=scope, pageToken=params.get("cursor"), **query)
    results = [result(items.summary(item, None), None) for item in page if items.plugin_id(item)]
    return {"data": [each for each in results if each["marketplaceName"] not in _hidden(config)], "nextCursor": cursor}


async def read_plugin(app: App, remote_id: str) -> PluginDetail:
    service = Service(app, "read remote plugin details")
    item, installed = await asyncio.gather(service.item(remote_id), service.installed())
    detail = items.detail(item, installed.get(remote_id))
    detail["apps"] = await app_summaries(app, items.apps(item))
    return detail


async def read_skill(app: App, marketplace: str, remote_id: str, skill: str) -> str | None:
    items.check_remote_id(remote_id)
    if not skill.strip("."):
        raise RpcError("invalid remote plugin skill name: cannot be empty")
    service = Service(app, "read remote plugin skill details")
    if marketplace not in TITLES:
        raise RpcError(f"{service.purpose}: remote marketplace `{marketplace}` is not supported")
    answer = table(await service.call("GET", f"/ps/plugins/{remote_id}/skills/{quote(skill, safe='')}"))
    if (answer.get("plugin_id"), answer.get("name")) != (remote_id, skill):
        raise service.failure("the backend answered with another skill")
    return string(answer.get("skill_md_contents"))
