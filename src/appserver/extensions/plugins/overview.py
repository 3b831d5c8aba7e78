"""The plugins of this machine and of the account, side by side."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from appserver.config.store import ConfigStore
from appserver.extensions.plugins import search
from appserver.extensions.plugins.listing import Marketplaces, States
from appserver.extensions.plugins.remote.snapshot import Snapshot
from appserver.protocol.errors import RpcError
from appserver.runtime import log

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.protocol.plugins import (
        PluginInstalledResponse,
        PluginListParams,
        PluginListResponse,
        PluginSearchParams,
        PluginSearchResponse,
    )
    from appserver.runtime.app import App


def is_signed_in(app: App) -> bool:
    return app.get(Snapshot).account() is not None


def _config(app: App, cwds: Sequence[str] | None) -> Config:
    """A project's settings count when it is the only one that was asked about."""
    return app.get(ConfigStore).load(cwds[0] if cwds and len(cwds) == 1 else None)


async def _local(
    app: App, config: Config, cwds: Sequence[str] | None, besides_configured: Collection[str] | None = None
) -> PluginInstalledResponse:
    """Every plugin, or only the configured ones and those named."""
    states = States(app, config)
    only = None if besides_configured is None else {*states.configured_names(), *besides_configured}
    found = await app.get(Marketplaces).find(config, cwds or (), only)
    return {"marketplaces": states.listing(found.marketplaces, only), "marketplaceLoadErrors": found.errors}


async def list_plugins(app: App, params: PluginListParams) -> PluginListResponse:
    config, asked = _config(app, params.get("cwds")), params.get("marketplaceKinds")
    answer: PluginListResponse = {"marketplaces": [], "marketplaceLoadErrors": [], "featuredPluginIds": []}
    if not config.feature("plugins"):
        return answer
    if asked is None or "local" in asked:
        answer = {**await _local(app, config, params.get("cwds")), "featuredPluginIds": []}
    kinds: set[str] = {kind for kind in asked or () if kind != "local"}
    if asked is None and config.feature("remote_plugin") and is_signed_in(app):
        kinds = {"global"}
    if kinds:
        from appserver.extensions.plugins.remote import bundles, catalogue

        try:
            remote, featured = await catalogue.list_marketplaces(app, config, kinds, params.get("forceRefetch", False))
        except RpcError as error:
            if asked is not None:
                raise
            log.warning("listing only local plugins", error=error.message)
            return answer
        # The backend's catalogue takes the place of Codex's copy of the public one.
        local = [each for each in answer["marketplaces"] if "global" not in kinds or each["name"] != "openai-curated"]
        answer["marketplaces"], answer["featuredPluginIds"] = local + remote, featured
        app.get(bundles.Bundles).sync_soon()
    return answer


async def installed_plugins(app: App, cwds: Sequence[str] | None, also: Collection[str]) -> PluginInstalledResponse:
    config = _config(app, cwds)
    if not config.feature("plugins"):
        return {"marketplaces": [], "marketplaceLoadErrors": []}
    answer = await _local(app, config, cwds, also)
    for marketplace in answer["marketplaces"]:
        marketplace["plugins"] = [each for each in marketplace["plugins"] if each["installed"] or each["name"] in also]
    answer["marketplaces"] = [marketplace for marketplace in answer["marketplaces"] if marketplace["plugins"]]
    if is_signed_in(app):
        from appserver.extensions.plugins.remote import bundles, catalogue

        try:
            answer["marketplaces"] += await catalogue.installed_marketplaces(app, config)
            app.get(bundles.Bundles).sync_soon()
        except RpcError as error:
            log.warning("listing only local plugins", error=error.message)
    return answer


async def search_plugins(app: App, params: PluginSearchParams) -> PluginSearchResponse:
    config = _config(app, params.get("cwds"))
    answer: PluginSearchResponse = {"data": [], "nextCursor": None}
    if not params["searchTerm"].strip() or not config.feature("plugins"):
        return answer
    if is_signed_in(app):
        from appserver.extensions.plugins.remote import catalogue

        answer = await catalogue.search(app, config, params)
    if params.get("cursor") is None:
        local = (await _local(app, config, params.get("cwds")))["marketplaces"]
        answer["data"] = search.first_page(params["searchTerm"], params.get("scope"), local, answer["data"])
    return answer
