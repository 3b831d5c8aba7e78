"""The plugins that Claude Code has enabled, with their marketplaces."""

from __future__ import annotations

import contextlib
import os
from functools import partial
from typing import TYPE_CHECKING

from appserver.config.store import ConfigStore
from appserver.extensions.documents import read_object, table, trimmed
from appserver.extensions.importing.place import Place, Plan, Step
from appserver.extensions.plugins import subscriptions
from appserver.extensions.plugins.console import install_by_id
from appserver.extensions.plugins.layout import PluginId
from appserver.extensions.plugins.listing import configured_sources
from appserver.extensions.plugins.sources import MarketplaceSource
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.runtime.app import App

_OFFICIAL = {"claude-plugins-official": {"source": {"source": "github", "repo": "anthropics/claude-plugins-official"}}}


def plugins(place: Place) -> Plan:
    known = dict(_OFFICIAL)
    with contextlib.suppress(OSError, ValueError):
        known |= read_object(f"{place.user}/.claude/plugins/known_marketplaces.json")
    known |= table(place.settings.get("extraKnownMarketplaces"))
    config, steps = place.app.get(ConfigStore).load(), []
    for key, enabled in sorted(table(place.settings.get("enabledPlugins")).items()):
        with contextlib.suppress(RpcError):
            plugin_id = PluginId.parse(key)
            if enabled is True and config.get("plugins", key) is None:
                source = configured_sources(config).get(name := plugin_id.marketplace) or _source(
                    place, known.get(name)
                )
                detail = {"marketplaceName": name, "pluginNames": [plugin_id.name]}
                steps.append(Step(key, partial(_install, place.app, plugin_id, source), detail))
    return Plan(f"Migrate enabled plugins from {place.claude}/settings.json", steps)


def _source(place: Place, entry: object) -> MarketplaceSource:
    given = table(table(entry).get("source"))
    field = {"github": "repo", "git": "url", "directory": "path", "local": "path"}.get(str(given.get("source")), "")
    location = trimmed(given.get(field)) or ""
    if field == "path":
        location = os.path.join(place.repository or place.claude, os.path.expanduser(location))
    return MarketplaceSource.parse(location, trimmed(given.get("ref")))


async def _install(app: App, plugin_id: PluginId, source: MarketplaceSource) -> str:
    await subscriptions.add(app, source)
    await install_by_id(app, plugin_id)
    return str(plugin_id)
