"""What the backend's directory says of apps."""

from __future__ import annotations

import contextlib
import re
import time
from typing import TYPE_CHECKING, Any

from appserver.agent.roster import has_apps
from appserver.config.store import ConfigStore
from appserver.extensions.apps.hosted import account_key
from appserver.extensions.apps.tool import install_url
from appserver.extensions.documents import Json, listed, string, table, trimmed
from appserver.extensions.plugins.remote.items import texts
from appserver.extensions.plugins.remote.service import MAX_PAGES, Service
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.protocol.apps import AppInfo, AppSummary, ConnectorMetadata
    from appserver.runtime.app import App

MAX_BATCH = 100
_FRESH_SECONDS = 3600
_PERSONAL_PLANS = ("free", "go", "plus", "pro", "prolite", "promax", "unknown", None)


def _either(given: Json, name: str) -> Any:
    return given.get(name, given.get(re.sub("(?=[A-Z])", "_", name).lower()))


def app_info(given: Json) -> AppInfo:
    name = trimmed(given.get("name")) or given["id"]
    info: AppInfo = texts(given, "id", "logoUrl", "logoUrlDark", "distributionChannel")
    branding, metadata = table(given.get("branding")), table(_either(given, "appMetadata"))
    about = ("category", "developer", "website", "privacyPolicy", "termsOfService")
    facts = texts(metadata, "seoDescription", "developer", "version", "versionId", "versionNotes")
    others = ("review", "categories", "subCategories", "firstPartyRequiresInstall", "showInComposerWhenUnlinked")
    shots = [texts(table(each), "url", "fileId", "userPrompt") for each in listed(metadata.get("screenshots"))]
    facts |= {key: _either(metadata, key) for key in others} | {"screenshots": shots or None}
    discoverable = {"isDiscoverableApp": _either(branding, "isDiscoverableApp") is True}
    return {
        **info,
        "name": name,
        "description": trimmed(given.get("description")),
        "iconAssets": table(_either(given, "iconAssets")) or None,
        "iconDarkAssets": table(_either(given, "iconDarkAssets")) or None,
        "branding": texts(branding, *about) | discoverable if branding else None,
        "appMetadata": facts if metadata else None,
        "labels": table(given.get("labels")) or None,
        "installUrl": install_url(name, given["id"]),
        "isAccessible": False,
        "isEnabled": True,
        "pluginDisplayNames": [],
    }


class Directory:
    def __init__(self, app: App) -> None:
        self._app = app
        self._kept: tuple[object, float, dict[str, AppInfo]] = None, 0, {}

    async def apps(self, refetch: bool) -> dict[str, AppInfo]:
        key = account_key(self._app)
        if refetch or self._kept[0] != key or self._kept[1] < time.monotonic():
            merged: dict[str, Json] = {}
            for each in map(table, await self._fetch()):
                if (app_id := string(each.get("id"))) and each.get("visibility") != "HIDDEN":
                    merged[app_id] = each | {k: v for k, v in merged.get(app_id, {}).items() if v}
            self._kept = key, time.monotonic() + _FRESH_SECONDS, {k: app_info(v) for k, v in merged.items()}
        return self._kept[2]

    async def _fetch(self) -> list[Any]:
        service, found, token = Service(self._app, "list apps"), [], None
        for _ in range(MAX_PAGES):
            page = table(await service.call("GET", "/connectors/directory/list", token=token, external_logos="true"))
            found += listed(page.get("apps"))
            if not (token := trimmed(_either(page, "nextToken"))):
                break
        else:
            raise service.failure(f"the list has more than {MAX_PAGES} pages")
        if service.backend.session(service.purpose).plan not in _PERSONAL_PLANS:
            with contextlib.suppress(RpcError):
                page = await service.call("GET", "/connectors/directory/list_workspace", external_logos="true")
                found += listed(table(page).get("apps"))
        return found


async def read_apps(app: App, app_ids: list[str], include_tools: bool) -> dict[str, ConnectorMetadata]:
    body = {"app_ids": app_ids, "include_tools": include_tools}
    answer = table(await Service(app, "read app metadata").call("POST", "/ps/apps/batch", body))
    found: dict[str, ConnectorMetadata] = {}
    for given in map(table, listed(answer.get("apps"))):
        if (app_id := given.get("id")) in app_ids:
            name, tools = string(given.get("name")) or app_id, given.get("tools")
            found[app_id] = texts(given, "id", "description", "iconUrl", "distributionChannel") | {
                "name": name,
                "iconUrlDark": string(given.get("icon_dark_url", given.get("icon_url_dark"))),
                "installUrl": install_url(name, app_id),
                "pluginDisplayNames": [],
                "toolSummaries": list(map(_tool, map(table, listed(tools))))
                if include_tools and tools is not None
                else None,
            }
    return found


def _tool(given: Json) -> Json:
    flags = {"isEnabled": given.get("is_enabled") is not False, "isReadOnly": given.get("is_read_only") is True}
    required = {key: string(given.get(key)) or "" for key in ("name", "description")}
    return {**texts(given, "title", "disabledReason"), **required, **flags}


async def app_summaries(app: App, categories: dict[str, str | None]) -> list[AppSummary]:
    """The apps that a plugin declares. They need an account, and go by their ids when the backend does not answer."""
    if not categories or not has_apps(app, app.get(ConfigStore).load()):
        return []
    known: dict[str, Any] = {}
    with contextlib.suppress(RpcError):
        known = await read_apps(app, list(categories)[:MAX_BATCH], False)
    summaries: list[AppSummary] = []
    for app_id, category in categories.items():
        name, description = known.get(app_id, {}).get("name", app_id), known.get(app_id, {}).get("description")
        url = install_url(name, app_id)
        summaries.append(
            {"id": app_id, "name": name, "description": description, "installUrl": url, "category": category}
        )
    return summaries
