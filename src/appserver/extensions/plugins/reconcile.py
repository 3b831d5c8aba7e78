"""Tells what has changed among the active plugins since the last pass."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from appserver.config.store import ConfigStore
from appserver.extensions.plugins.active import ActivePlugin, InstalledPlugins, active_plugins, plugin_settings
from appserver.extensions.plugins.layout import PluginId
from appserver.protocol.errors import RpcError
from appserver.runtime.files import Stamp, stamp

if TYPE_CHECKING:
    from appserver.protocol.plugins import PluginReconcileChangedPlugin
    from appserver.runtime.app import App


class Ledger:
    def __init__(self, app: App) -> None:
        self._app = app
        # None stands for a plugin that went before this process had read it.
        self._seen: dict[str, ActivePlugin | None] = dict(self._at_start())

    def _at_start(self) -> Iterator[tuple[str, ActivePlugin | None]]:
        """Worked out afterwards, so that starting costs nothing."""
        store, installed = self._app.get(ConfigStore), self._app.get(InstalledPlugins)
        config = store.first or store.load()
        for key, settings in plugin_settings(self._app, config).items() if config.feature("plugins") else ():
            if not settings.get("enabled", True):
                continue
            if plugin := installed.first.get(key) or installed.load(key):
                if not self._is_recent(plugin.revision):
                    yield key, plugin
                continue
            with contextlib.suppress(RpcError):
                if self._is_recent(stamp(os.path.dirname(PluginId.parse(key).versions_folder(self._app.home)))):
                    yield key, None

    def _is_recent(self, seen: Stamp) -> bool:
        return seen is not None and seen[-1] // 1_000_000 > self._app.started_ms

    def _active(self) -> dict[str, ActivePlugin]:
        return {plugin.id: plugin for plugin in active_plugins(self._app, self._app.get(ConfigStore).load())}

    @contextlib.contextmanager
    def own_change(self, plugin_id: PluginId) -> Iterator[None]:
        """A client knows what it has asked for, so the next pass leaves that out."""
        yield
        self._seen.pop(key := str(plugin_id), None)
        if self._app.get(InstalledPlugins).load(key) and (plugin := self._active().get(key)):
            self._seen[key] = plugin

    def changes(self) -> list[PluginReconcileChangedPlugin]:
        """Threads read their plugins afresh at each use, so these changes are already in effect."""
        before, now = self._seen, self._active()
        self._seen = dict(now)
        changed: list[PluginReconcileChangedPlugin] = []
        for key in sorted({*before, *now}):
            old, new = before.get(key), now.get(key)
            if old and new and (old.root, old.revision) == (new.root, new.revision):
                continue
            known = [plugin for plugin in (old, new) if plugin]
            changed.append(
                {
                    "id": key,
                    "hasMcps": not known or any(plugin.mcp_servers for plugin in known),
                    "hasApps": not known or any(plugin.apps for plugin in known),
                    "hasHooks": not known or any(plugin.hooks for plugin in known),
                    "hasSkills": not known or any(plugin.skill_folders for plugin in known),
                }
            )
        return changed
