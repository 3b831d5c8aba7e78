"""Shares plugins within a workspace, and checks shared ones out for editing."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING

import orjson

from appserver.config.store import ConfigStore
from appserver.extensions.archives import pack
from appserver.extensions.documents import Json, listed, read_object, string, table
from appserver.extensions.plugins import views
from appserver.extensions.plugins.layout import check_name
from appserver.extensions.plugins.marketplace import MARKETPLACE_FILES, checked_manifest
from appserver.extensions.plugins.remote import items
from appserver.extensions.plugins.remote.bundles import download
from appserver.extensions.plugins.remote.service import Service
from appserver.extensions.plugins.share_paths import set_shared_path, shared_paths
from appserver.extensions.staging import move_in, staging
from appserver.protocol.errors import RpcError
from appserver.runtime.files import write_atomically

if TYPE_CHECKING:
    from appserver.protocol.plugins import (
        PluginShareCheckoutResponse,
        PluginShareListItem,
        PluginShareSaveParams,
        PluginShareSaveResponse,
        PluginShareTarget,
        PluginShareUpdateTargetsParams,
        PluginShareUpdateTargetsResponse,
        PluginSummary,
    )
    from appserver.runtime.app import App

_WORKSPACE = "/public/plugins/workspace"


def _service(app: App, purpose: str, *, publishes: bool = True) -> Service:
    config = app.get(ConfigStore).load()
    if not config.feature("plugins"):
        raise RpcError("plugin sharing is not enabled")
    if publishes and not config.feature("plugin_sharing"):
        raise RpcError("plugin sharing is disabled")
    return Service(app, purpose)


def _targets(service: Service, discoverability: str | None, given: list[PluginShareTarget]) -> list[Json]:
    if any(target["principalType"] == "workspace" for target in given):
        advice = "use discoverability UNLISTED for workspace link access"
        raise RpcError(f"shareTargets cannot include workspace principals; {advice}")
    targets: list[Json] = [
        {"principal_type": each["principalType"], "principal_id": each["principalId"], "role": each["role"]}
        for each in given
    ]
    if discoverability == "UNLISTED":
        if not (account_id := service.backend.session(service.purpose).account_id):
            raise service.failure("workspace plugin share requires an account id")
        targets.append({"principal_type": "workspace", "principal_id": account_id, "role": "reader"})
    return targets


async def save(app: App, params: PluginShareSaveParams) -> PluginShareSaveResponse:
    service, path = _service(app, "save remote plugin share"), os.path.normpath(params["pluginPath"])
    remote_id, discoverability = params.get("remotePluginId"), params.get("discoverability")
    if remote_id is not None and items.check_remote_id(remote_id) and (discoverability or params.get("shareTargets")):
        raise RpcError(
            "discoverability and shareTargets are only supported when creating a plugin share;"
            " use plugin/share/updateTargets to update share settings"
        )
    if discoverability == "LISTED":
        raise RpcError("discoverability LISTED is not supported for plugin/share/save; use UNLISTED or PRIVATE")
    access = {
        "discoverability": discoverability,
        "share_targets": _targets(service, discoverability, params.get("shareTargets") or []),
    }
    checked_manifest(path)
    archive = await asyncio.to_thread(pack, path)
    file = {"filename": f"{os.path.basename(path)}.tar.gz", "mime_type": "application/gzip", "size_bytes": len(archive)}
    slot = table(await service.call("POST", f"{_WORKSPACE}/upload-url", file | _given({"plugin_id": remote_id})))
    if not slot.get("etag"):
        raise service.failure("workspace plugin upload response did not include an etag")
    headers = {"x-ms-blob-type": "BlockBlob", "content-type": "application/gzip"}
    await service.transfer("PUT", slot.get("upload_url"), headers, archive)
    body = {"file_id": slot.get("file_id"), "etag": slot["etag"]} | _given(access)
    saved = table(await service.call("POST", f"{_WORKSPACE}/{remote_id}" if remote_id else _WORKSPACE, body))
    if not (remote_id := string(saved.get("plugin_id"))):
        raise service.failure("workspace plugin create response did not include a plugin id")
    await asyncio.to_thread(set_shared_path, app.home, remote_id, path)
    url, can_publish = string(saved.get("share_url")) or "", saved.get("can_publish_to_workspace")
    return {"remotePluginId": remote_id, "shareUrl": url, "canPublishToWorkspace": can_publish}


def _given(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}


async def update_targets(app: App, params: PluginShareUpdateTargetsParams) -> PluginShareUpdateTargetsResponse:
    service, discoverability = _service(app, "update remote plugin share targets"), params["discoverability"]
    body = {"discoverability": discoverability, "targets": _targets(service, discoverability, params["shareTargets"])}
    path = f"/ps/plugins/{items.check_remote_id(params['remotePluginId'])}/shares"
    answer = table(await service.call("PUT", path, body))
    if answer.get("discoverability") not in ("LISTED", "UNLISTED", "PRIVATE"):
        raise service.failure("the answer does not say who can find the plugin")
    return {"principals": views.principals(answer.get("principals")), "discoverability": answer["discoverability"]}


async def list_shares(app: App) -> list[PluginShareListItem]:
    service = _service(app, "list remote plugin shares", publishes=False)
    created = [item for item in await service.all("workspace/created") if items.plugin_id(item)]
    installed, paths = await service.installed("WORKSPACE") if created else {}, shared_paths(app.home)
    return [
        {"plugin": items.summary(i, installed.get(i["id"])), "localPluginPath": paths.get(i["id"])} for i in created
    ]


async def delete(app: App, remote_id: str) -> None:
    service = _service(app, "delete remote plugin share", publishes=False)
    await service.call("DELETE", f"{_WORKSPACE}/{items.check_remote_id(remote_id)}")
    await asyncio.to_thread(set_shared_path, app.home, remote_id, None)


async def checkout(app: App, remote_id: str) -> PluginShareCheckoutResponse:
    """Into ~/plugins and the personal marketplace. A copy that is already there is left as it is."""
    service, home = _service(app, "checkout plugin share"), os.path.expanduser("~")
    item = await service.item(remote_id, download=True)
    summary = items.summary(item, None)
    if items.required_id(item).marketplace != items.SHARED:
        raise RpcError(f"remote plugin `{remote_id}` is not available for plugin/share/checkout")
    known = shared_paths(app.home).get(remote_id)
    path = known or f"{home}/plugins/{summary['name']}"
    if not known and os.path.lexists(path):
        raise RpcError(f"cannot check out remote plugin `{remote_id}` because the local plugin path already exists")
    if not path.startswith(f"{home}/"):
        raise RpcError("local plugin path must be inside the home directory to be listed in the personal marketplace")
    file = f"{home}/{MARKETPLACE_FILES[0]}"
    marketplace = _with_entry(file, summary, f".{path.removeprefix(home)}")
    if not os.path.lexists(path):
        async with staging(os.path.dirname(path)) as stage:
            await asyncio.to_thread(move_in, (await download(service, item, f"{stage}/bundle")).root, path)
    await asyncio.to_thread(set_shared_path, app.home, remote_id, path)
    os.makedirs(os.path.dirname(file), exist_ok=True)
    data = orjson.dumps(marketplace, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    await asyncio.to_thread(write_atomically, file, data)
    return {
        "remotePluginId": remote_id,
        "pluginId": f"{summary['name']}@{marketplace['name']}",
        "pluginName": summary["name"],
        "pluginPath": path,
        "marketplaceName": marketplace["name"],
        "marketplacePath": file,
        "remoteVersion": summary["version"],
    }


def _with_entry(file: str, plugin: PluginSummary, relative: str) -> Json:
    try:
        marketplace = read_object(file)
    except FileNotFoundError:
        marketplace = {"name": "codex-curated", "interface": {"displayName": "Personal"}}
    except ValueError as error:
        raise RpcError(f"failed to parse personal marketplace file {file}: {error}") from None
    check_name(str(marketplace.setdefault("name", "codex-curated")), "marketplace")
    if not isinstance(entries := marketplace.setdefault("plugins", []), list):
        raise RpcError(f"marketplace plugins must be an array: {file}")
    source = {"source": "local", "path": relative}
    same_name = [each.get("source") for each in map(table, listed(entries)) if each.get("name") == plugin["name"]]
    if any(each not in (source, relative) for each in same_name):
        raise RpcError(f"marketplace already contains plugin `{plugin['name']}` with a different source path")
    if not same_name:
        policy = {"installation": plugin["installPolicy"], "authentication": plugin["authPolicy"]}
        category = plugin["interface"] and plugin["interface"]["category"]
        entries.append(_given({"name": plugin["name"], "source": source, "policy": policy, "category": category}))
    return marketplace
