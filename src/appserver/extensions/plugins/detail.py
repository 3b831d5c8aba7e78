"""All that one plugin of a marketplace file brings."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from appserver.extensions.documents import listed, string, table
from appserver.extensions.hooks.hook import EVENTS, words
from appserver.extensions.plugins import views
from appserver.extensions.plugins.active import InstalledPlugins
from appserver.extensions.plugins.listing import States
from appserver.extensions.plugins.manifest import Manifest
from appserver.extensions.plugins.marketplace import checked_manifest, contained_folder
from appserver.extensions.skills import enablement
from appserver.extensions.skills.library import plugin_roots, shelve
from appserver.extensions.skills.scan import scan

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.extensions.plugins.marketplace import Marketplace
    from appserver.protocol.plugins import PluginDetail
    from appserver.runtime.app import App


async def read_plugin(app: App, config: Config, marketplace: Marketplace, name: str) -> PluginDetail:
    entry = marketplace.entry(name)
    detail = views.bare_detail(States(app, config).summary(entry), marketplace.path)
    source = entry.summary["source"]
    if source["type"] == "local":
        manifest = partial(checked_manifest, contained_folder(source["path"], marketplace.root), None, entry.fallback)
    elif detail["summary"]["installed"] and (plugin := app.get(InstalledPlugins).load(str(entry.id))):
        manifest = partial(Manifest, *plugin.manifest)
    else:
        detail["description"] = f"Install this plugin to see what it holds. Source: {views.describe_source(source)}."
        return detail
    apps = await asyncio.to_thread(lambda: _fill(detail, manifest(), config))
    if apps:
        from appserver.extensions.apps.directory import app_summaries

        detail["apps"] = await app_summaries(app, apps)
    return detail


def _fill(detail: PluginDetail, manifest: Manifest, config: Config) -> dict[str, str | None]:
    plugin_id = detail["summary"]["id"]
    scans = list(map(scan, plugin_roots(plugin_id, manifest, manifest.skill_folders())))
    detail["skills"] = [
        {
            "name": view["name"],
            "description": view["description"],
            "shortDescription": view.get("shortDescription"),
            "interface": view.get("interface"),
            "path": view["path"],
            "enabled": view["enabled"],
        }
        for view in shelve(scans, enablement.rules(config)).views
    ]
    own = table(table(manifest.fields.get("extensions")).get("com.openai"))
    if detail["summary"]["enabled"] and (path := manifest.locate(own.get("onboardingSkill"))):
        usable = (each for each in detail["skills"] if each["enabled"] and each["path"] == os.path.realpath(path))
        detail["onboardingSkill"] = next(usable, None)
    detail["description"] = string(manifest.fields.get("description"))
    detail["hooks"] = list(_hooks(plugin_id, manifest))
    detail["mcpServers"] = list(manifest.mcp_declarations())
    return manifest.apps()


def _hooks(plugin_id: str, manifest: Manifest) -> Iterator[Any]:
    for source in manifest.hooks()[0]:
        for event in EVENTS:
            for group_index, group in enumerate(listed(source.events.get(event))):
                for index in range(len(listed(table(group).get("hooks")))):
                    key = f"{plugin_id}:{source.key}:{words(event, '_')}:{group_index}:{index}"
                    yield {"key": key, "eventName": event[0].lower() + event[1:]}
