"""The marketplaces on this machine, and the state of their plugins."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from appserver.extensions.documents import Json, table
from appserver.extensions.plugins import views
from appserver.extensions.plugins.active import InstalledPlugins, plugin_settings
from appserver.extensions.plugins.layout import is_name
from appserver.extensions.plugins.marketplace import Entry, Marketplace, find_marketplace_file, load_marketplace
from appserver.extensions.plugins.policy import allows_marketplace
from appserver.extensions.plugins.share_paths import shared_paths
from appserver.extensions.plugins.sources import MarketplaceSource
from appserver.protocol.errors import RpcError
from appserver.runtime.files import is_present

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.protocol.plugins import MarketplaceLoadErrorInfo, PluginMarketplaceEntry, PluginSummary
    from appserver.runtime.app import App

_MAX_CACHED = 64


class Found(NamedTuple):
    marketplaces: list[Marketplace]
    errors: list[MarketplaceLoadErrorInfo]


def configured_sources(config: Config) -> dict[str, MarketplaceSource]:
    configured = sorted(table(config.get("marketplaces")).items())
    return {name: MarketplaceSource.configured(settings) for name, settings in configured if is_name(name)}


class Marketplaces:
    def __init__(self, app: App) -> None:
        self._app = app
        self._cached: dict[str, Marketplace] = {}

    def _load(self, path: str, only: Collection[str] | None = None) -> Marketplace:
        known = self._cached.get(path)
        if not known or not known.is_current(only):
            if len(self._cached) >= _MAX_CACHED:
                self._cached = {}
            known = self._cached[path] = load_marketplace(path)
        return known

    async def holding(self, path: str, plugin: str) -> Marketplace:
        """Its other entries may be out of date."""
        known = self._cached.get(path := os.path.normpath(path))
        return known if known and known.is_current([plugin]) else await asyncio.to_thread(self._load, path)

    async def find(self, config: Config, cwds: Sequence[str] = (), only: Collection[str] | None = None) -> Found:
        """The personal marketplace, those of the repositories at `cwds`, and the configured ones.

        With `only`, the entries of other names may be out of date.
        """
        return await asyncio.to_thread(self._find, config, cwds, only)

    def _find(self, config: Config, cwds: Sequence[str], only: Collection[str] | None) -> Found:
        home, found = self._app.home, Found([], [])
        roots = [source.root(home, name) for name, source in configured_sources(config).items()]
        # The last is the public catalogue, which Codex keeps up to date.
        others = [*map(_project_file, cwds), *map(find_marketplace_file, [*roots, f"{home}/.tmp/plugins"])]
        paths = [find_marketplace_file(os.path.expanduser("~")), *sorted(filter(None, others))]
        for path in dict.fromkeys(filter(None, paths)):
            try:
                marketplace = self._load(path, only)
            except RpcError as error:
                found.errors.append({"marketplacePath": path, "message": error.message})
                continue
            if allows_marketplace(config, home, marketplace.name, marketplace.root):
                found.marketplaces.append(marketplace)
        return found


def _project_file(cwd: str) -> str | None:
    if path := find_marketplace_file(cwd := os.path.normpath(cwd)):
        return path
    while not is_present(f"{cwd}/.git"):
        if cwd == (cwd := os.path.dirname(cwd)):
            return None
    return find_marketplace_file(cwd)


class States:
    """Adds to marketplace entries what is true of them here and now."""

    def __init__(self, app: App, config: Config) -> None:
        self._installed, self._settings = app.get(InstalledPlugins), plugin_settings(app, config)
        self._shares = {path: remote_id for remote_id, path in shared_paths(app.home).items()}

    def configured_names(self) -> set[str]:
        """No plugin of another name counts as installed."""
        return {key.rpartition("@")[0] for key in self._settings}

    def summary(self, entry: Entry) -> PluginSummary:
        view = entry.summary
        settings = self._settings.get(view["id"])
        if settings is None and not self._shares:
            return view
        fields: Json = {}
        source = view["source"]
        if source["type"] == "local" and (remote_id := self._shares.get(source["path"])):
            fields["shareContext"] = views.share_context({"id": remote_id})
        if settings is not None:
            plugin = self._installed.load(view["id"])
            fields |= {"installed": bool(plugin), "enabled": bool(settings.get("enabled", True))}
            if plugin and source["type"] != "local":
                fields |= views.described(plugin.manifest, entry.category)
        return views.amended(view, fields)

    def listing(
        self, marketplaces: Iterable[Marketplace], only: Collection[str] | None = None
    ) -> list[PluginMarketplaceEntry]:
        """Of entries with the same id, the first is shown."""
        listed: list[PluginMarketplaceEntry] = []
        seen: dict[str, set[str]] = {}
        for marketplace in marketplaces:
            taken, entries = seen.setdefault(marketplace.name, set()), marketplace.entries
            names = entries if only is None else [name for name in entries if name in only]
            plugins = [self.summary(entries[name]) for name in names if name not in taken and entries[name].for_us]
            taken.update(names)
            if plugins:
                listed.append(views.marketplace(marketplace.name, marketplace.path, marketplace.display_name, plugins))
        return listed
