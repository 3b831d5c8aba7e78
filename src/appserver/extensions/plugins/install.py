"""Installs plugins from a marketplace file, and uninstalls them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from appserver.config.edit import Edit, edit_config, edit_file
from appserver.config.store import ConfigStore
from appserver.extensions.plugins.active import InstalledPlugins
from appserver.extensions.plugins.fetch import fetched
from appserver.extensions.plugins.marketplace import checked_manifest
from appserver.extensions.plugins.policy import allows_marketplace
from appserver.extensions.plugins.reconcile import Ledger
from appserver.extensions.plugins.remote.snapshot import Snapshot
from appserver.extensions.plugins.store import discard, store
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.extensions.plugins.layout import PluginId
    from appserver.extensions.plugins.marketplace import Entry, Marketplace
    from appserver.protocol.apps import AppSummary
    from appserver.runtime.app import App


async def install(app: App, marketplace: Marketplace, name: str) -> str:
    """Gives the installed root."""
    config, entry = app.get(ConfigStore).load(), marketplace.entry(name)
    if not config.feature("plugins"):
        raise RpcError("plugins feature is disabled")
    if not allows_marketplace(config, app.home, marketplace.name, marketplace.root):
        raise RpcError(f"marketplace `{marketplace.name}` has a reserved name, or requirements do not allow it")
    if not entry.for_us or entry.summary["installPolicy"] == "NOT_AVAILABLE":
        raise RpcError(f"plugin `{name}` is not available for install in marketplace `{marketplace.name}`")
    enable = partial(
        edit_file, app.home, app.get(ConfigStore).path, [Edit(("plugins", str(entry.id), "enabled"), True)]
    )
    with app.get(Ledger).own_change(entry.id):
        return await refresh(app, marketplace, entry, enable)


async def refresh(
    app: App, marketplace: Marketplace, entry: Entry, before_swap: Callable[[], object] | None = None
) -> str:
    """Replaces the cached files. That comes last, so any failure leaves the old version."""
    async with fetched(app, entry.summary["source"], marketplace.root) as folder:
        manifest = await asyncio.to_thread(checked_manifest, folder, entry.id.name, entry.fallback)
        return await store(app.home, entry.id, manifest, before_swap=before_swap)


async def apps_needing_auth(app: App, plugin_id: PluginId) -> list[AppSummary]:
    plugin = app.get(InstalledPlugins).load(str(plugin_id))
    if not plugin or not plugin.apps:
        return []
    from appserver.extensions.apps.listing import unconnected

    return await unconnected(app, plugin.apps)


async def uninstall(app: App, plugin_id: PluginId) -> None:
    # The next sync would bring back one of the account's plugins that was only deleted here.
    if remote := app.get(Snapshot).plugins().get(str(plugin_id)):
        from appserver.extensions.plugins.remote.bundles import Bundles

        await app.get(Bundles).uninstall(remote["remote_id"])
    with app.get(Ledger).own_change(plugin_id):
        await edit_config(app, [Edit(("plugins", str(plugin_id)), None)])
        discard(app, plugin_id)
