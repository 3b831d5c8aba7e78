"""Plugins and marketplaces as the command line names and shows them."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

from appserver.config.store import ConfigStore
from appserver.extensions.documents import Json
from appserver.extensions.plugins.layout import PluginId
from appserver.extensions.plugins.listing import Marketplaces, configured_sources
from appserver.extensions.plugins.overview import is_signed_in, list_plugins
from appserver.extensions.plugins.remote.items import OWN, SHARED, WORKSPACE
from appserver.extensions.plugins.views import describe_source
from appserver.protocol.errors import RpcError
from appserver.runtime import log

if TYPE_CHECKING:
    from appserver.protocol.plugins import PluginListMarketplaceKind, PluginMarketplaceEntry, PluginSource
    from appserver.runtime.app import App

_KINDS: dict[str | None, list[PluginListMarketplaceKind]] = {
    OWN: ["created-by-me-remote"],
    WORKSPACE: ["workspace-directory"],
    SHARED: ["shared-with-me"],
}


class Group(NamedTuple):
    name: str
    path: str | None
    # Each with its source in words.
    rows: list[tuple[Json, str]]


async def _listed(app: App, only: str | None) -> list[PluginMarketplaceEntry]:
    kinds = _KINDS.get(only) if is_signed_in(app) else None
    answer = await list_plugins(app, {"marketplaceKinds": kinds})
    for error in answer["marketplaceLoadErrors"]:
        log.warning(error["message"])
    return [each for each in answer["marketplaces"] if kinds or only in (None, each["name"])]


async def install_by_id(app: App, plugin_id: PluginId) -> tuple[str, str]:
    """Gives the installed root, and when the plugin asks the user to sign in."""
    from appserver.extensions.plugins.install import install

    if not app.get(ConfigStore).load().feature("plugins"):
        raise RpcError("plugins feature is disabled")
    for marketplace in await _listed(app, plugin_id.marketplace):
        for plugin in (each for each in marketplace["plugins"] if each["id"] == str(plugin_id)):
            if path := marketplace["path"]:
                holder = await app.get(Marketplaces).holding(path, plugin_id.name)
                return await install(app, holder, plugin_id.name), plugin["authPolicy"]
            from appserver.extensions.plugins.remote.bundles import Bundles

            await app.get(Bundles).install(str(plugin["remotePluginId"]))
            return str(plugin_id.installed_root(app.home)), plugin["authPolicy"]
    raise RpcError(f"plugin `{plugin_id.name}` was not found in marketplace `{plugin_id.marketplace}`")


def _origin(app: App, name: str) -> Json:
    if not (source := configured_sources(app.get(ConfigStore).load()).get(name)):
        return {}
    return {"marketplaceSource": {"sourceType": source.settings()["source_type"], "source": source.location}}


def _source(source: PluginSource, remote_id: str | None) -> Json:
    given: Json = dict(source)
    kind = given.pop("type")
    fields = {"ref" if key == "refName" else key: value for key, value in {**given, "id": remote_id}.items() if value}
    return {"source": "git-subdir" if kind == "git" and "path" in fields else kind, **fields}


async def plugin_rows(app: App, only: str | None) -> list[Group]:
    groups = []
    for marketplace in await _listed(app, only):
        groups.append(group := Group(marketplace["name"], marketplace["path"], []))
        origin = _origin(app, group.name)
        for plugin in marketplace["plugins"]:
            plugin_id = PluginId.parse(plugin["id"])
            root = plugin_id.installed_root(app.home) if plugin["installed"] else None
            row = {
                "pluginId": plugin["id"],
                "name": plugin["name"],
                "marketplaceName": plugin_id.marketplace,
                "version": os.path.basename(root) if root else plugin["localVersion"] or plugin["version"],
                "installed": plugin["installed"],
                "enabled": plugin["enabled"],
                "source": _source(plugin["source"], plugin["remotePluginId"]),
                **origin,
                "installPolicy": plugin["installPolicy"],
                "authPolicy": plugin["authPolicy"],
            }
            group.rows.append((row, describe_source(plugin["source"])))
    return groups


async def marketplace_rows(app: App) -> list[Json]:
    found = await app.get(Marketplaces).find(app.get(ConfigStore).load())
    for error in found.errors:
        log.warning(error["message"])
    return [{"name": each.name, "root": each.root, **_origin(app, each.name)} for each in found.marketplaces]
