"""The directory's apps, joined with those that the account has connected and those that plugins declare."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.agent.roster import has_apps
from appserver.config.store import ConfigStore
from appserver.extensions.apps.directory import Directory, app_info, app_summaries, read_apps
from appserver.extensions.apps.hosted import Catalog, hosted_spec
from appserver.extensions.apps.tool import AppTool, is_app_enabled
from appserver.extensions.documents import Json, table, trimmed
from appserver.extensions.mcp.capability import is_for_model
from appserver.extensions.plugins.active import active_plugins
from appserver.protocol.errors import INTERNAL_ERROR, RpcError
from appserver.runtime import log

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.protocol.apps import AppInfo, AppsReadResponse, AppSummary, InstalledApp
    from appserver.runtime.app import App


async def _connected(app: App, config: Config, refetch: bool) -> dict[str, list[AppTool]]:
    """The backend says which apps are connected only by the tools that its MCP server lists."""
    catalog, spec = app.get(Catalog), hosted_spec(app, config)
    if refetch or not catalog.is_fresh(spec.revision):
        try:
            await catalog.refresh(spec)
        except RpcError as error:
            if refetch or catalog.tools(spec.revision) is None:
                raise RpcError(
                    f"failed to refresh installed connector runtime state: {error}", INTERNAL_ERROR
                ) from None
    apps: dict[str, list[AppTool]] = {}
    for tool in catalog.tools(spec.revision) or ():
        if tool.is_connected:
            apps.setdefault(tool.app_id, []).append(tool)
    return apps


async def _if_reachable(app: App, config: Config, refetch: bool) -> dict[str, Json] | None:
    """The connected apps, as the directory would describe them."""
    try:
        apps = await _connected(app, config, refetch)
    except RpcError as error:
        log.warning("cannot tell which apps are connected", error=error.message)
        return None
    return {
        key: {"id": key, "name": tool.app_name, "description": tool.app_description} for key, (tool, *_) in apps.items()
    }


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
    directory, reached = await asyncio.gather(app.get(Directory).apps(refetch), _if_reachable(app, config, refetch))
    connected, declared = reached or {}, _declared(app, config)
    apps: list[AppInfo] = [
        {
            **(directory.get(app_id) or app_info(connected.get(app_id, {"id": app_id}))),
            "isAccessible": app_id in connected,
            "isEnabled": is_app_enabled(config, app_id),
            "pluginDisplayNames": declared.get(app_id, []),
        }
        for app_id in {*directory, *connected, *declared}
    ]
    return sorted(apps, key=lambda each: (not each["isAccessible"], each["name"], each["id"]))


async def installed_apps(app: App, config: Config, refetch: bool) -> list[InstalledApp]:
    connected = await _connected(app, config, refetch) if has_apps(app, config) else {}
    return [
        {
            "id": app_id,
            "runtimeName": tools[0].app_name,
            "enabled": is_app_enabled(config, app_id),
            "callable": any(is_for_model(tool.listed) and tool.is_enabled(config) for tool in tools),
        }
        for app_id, tools in sorted(connected.items())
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
    config = app.get(ConfigStore).load()
    if not categories or not has_apps(app, config) or (connected := await _if_reachable(app, config, True)) is None:
        return []
    return await app_summaries(app, {key: value for key, value in categories.items() if key not in connected})
