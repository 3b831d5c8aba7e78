"""Plugins. What installs them, or needs an account, is imported when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.config.store import ConfigStore
from appserver.extensions.plugins import overview
from appserver.extensions.plugins.layout import PluginId
from appserver.extensions.plugins.listing import Marketplaces
from appserver.extensions.plugins.reconcile import Ledger
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import exclusive

if TYPE_CHECKING:
    from appserver.protocol.plugins import (
        PluginInstalledParams,
        PluginInstalledResponse,
        PluginInstallParams,
        PluginInstallResponse,
        PluginListParams,
        PluginListResponse,
        PluginReadParams,
        PluginReadResponse,
        PluginReconcileParams,
        PluginReconcileResponse,
        PluginSearchParams,
        PluginSearchResponse,
        PluginUninstallParams,
        PluginUninstallResponse,
    )


def _marketplace_path(ctx: Context, name: str, params: PluginReadParams | PluginInstallParams) -> str | None:
    """None when the plugin is the backend's."""
    path = params.get("marketplacePath")
    if (path is None) == (params.get("remoteMarketplaceName") is None):
        raise RpcError(f"{name} requires exactly one of marketplacePath or remoteMarketplaceName")
    if not ctx.app.get(ConfigStore).load().feature("plugins"):
        raise RpcError("plugins feature is disabled")
    return path


@method("plugin/list", scope=exclusive("config"))
async def list_plugins(ctx: Context, params: PluginListParams) -> PluginListResponse:
    """List marketplaces, with each plugin's state."""
    return await overview.list_plugins(ctx.app, params)


@method("plugin/installed")
async def installed(ctx: Context, params: PluginInstalledParams) -> PluginInstalledResponse:
    """List the installed plugins, and any that the client wants to suggest."""
    return await overview.installed_plugins(
        ctx.app, params.get("cwds"), params.get("installSuggestionPluginNames") or ()
    )


@method("plugin/search", experimental=True)
async def search(ctx: Context, params: PluginSearchParams) -> PluginSearchResponse:
    """Find plugins by name or keyword."""
    return await overview.search_plugins(ctx.app, params)


@method("plugin/read", scope=exclusive("config"))
async def read(ctx: Context, params: PluginReadParams) -> PluginReadResponse:
    """Describe a plugin, with its skills, hooks, apps and MCP servers."""
    if path := _marketplace_path(ctx, "plugin/read", params):
        from appserver.extensions.plugins.detail import read_plugin

        marketplace = await ctx.app.get(Marketplaces).holding(path, params["pluginName"])
        config = ctx.app.get(ConfigStore).load(marketplace.root)
        return {"plugin": await read_plugin(ctx.app, config, marketplace, params["pluginName"])}
    from appserver.extensions.plugins.remote import catalogue

    return {"plugin": await catalogue.read_plugin(ctx.app, params["pluginName"])}


@method("plugin/install", scope=exclusive("config"))
async def install(ctx: Context, params: PluginInstallParams) -> PluginInstallResponse:
    """Install a plugin and enable it. A failure leaves the old version in place."""
    if not (path := _marketplace_path(ctx, "plugin/install", params)):
        from appserver.extensions.plugins.remote.bundles import Bundles

        return await ctx.app.get(Bundles).install(params["pluginName"], params.get("installAttemptId"))
    from appserver.extensions.plugins.install import apps_needing_auth, install

    marketplace = await ctx.app.get(Marketplaces).holding(path, params["pluginName"])
    await install(ctx.app, marketplace, params["pluginName"])
    entry = marketplace.entry(params["pluginName"])
    return {"authPolicy": entry.summary["authPolicy"], "appsNeedingAuth": await apps_needing_auth(ctx.app, entry.id)}


@method("plugin/uninstall", scope=exclusive("config"))
async def uninstall(ctx: Context, params: PluginUninstallParams) -> PluginUninstallResponse:
    """Remove a plugin, given as `name@marketplace` or by the backend's id."""
    if "@" in params["pluginId"]:
        from appserver.extensions.plugins.install import uninstall

        await uninstall(ctx.app, PluginId.parse(params["pluginId"]))
    else:
        from appserver.extensions.plugins.remote.bundles import Bundles

        await ctx.app.get(Bundles).uninstall(params["pluginId"])
    return {}


@method("plugin/reconcile", scope=exclusive("plugin sync"))
async def reconcile(ctx: Context, params: PluginReconcileParams) -> PluginReconcileResponse:
    """Sync the account's plugins, and report every plugin that has changed since the last pass."""
    ledger = ctx.app.get(Ledger)
    failures: tuple[list[str], list[str]] = [], []
    if ctx.app.get(ConfigStore).load().feature("plugins") and overview.is_signed_in(ctx.app):
        from appserver.extensions.plugins.remote.bundles import Bundles

        failures = await ctx.app.get(Bundles).sync()
    changed = ledger.changes()
    if any(plugin["hasSkills"] for plugin in changed):
        ctx.after(lambda: ctx.app.broadcast("skills/changed", {}))
    return {
        "changedPlugins": changed,
        "failedRemotePluginIds": failures[0],
        "failedMaterializationRemotePluginIds": failures[1],
    }
