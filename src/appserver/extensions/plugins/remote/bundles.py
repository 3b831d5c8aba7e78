"""Keeps the cache in step with the plugins that the account has installed."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from typing import TYPE_CHECKING

import orjson

from appserver.extensions.apps.directory import app_summaries
from appserver.extensions.archives import unpack
from appserver.extensions.documents import Json, strings, table, trimmed
from appserver.extensions.plugins.layout import PluginId, check_version, is_name
from appserver.extensions.plugins.marketplace import checked_manifest
from appserver.extensions.plugins.reconcile import Ledger
from appserver.extensions.plugins.remote import items
from appserver.extensions.plugins.remote.service import Service
from appserver.extensions.plugins.remote.snapshot import Snapshot
from appserver.extensions.plugins.store import discard, mark_remote, plugin_stage, store, write_inside
from appserver.protocol.errors import RpcError
from appserver.runtime import log

if TYPE_CHECKING:
    from appserver.extensions.plugins.manifest import Manifest
    from appserver.protocol.plugins import PluginInstallResponse
    from appserver.runtime.app import App

_BACKGROUND_PAUSE_SECONDS = 60


async def download(service: Service, item: Json, target: str) -> Manifest:
    reply = await service.transfer("GET", table(item.get("release")).get("bundle_download_url"), {})
    await asyncio.to_thread(unpack, reply.body, target)
    return checked_manifest(target, item["name"])


def _record(item: Json) -> Json:
    off = strings(item.get("disabled_skill_names"))
    return {"remote_id": item["id"], "enabled": item.get("enabled") is True, "disabled_skills": off}


class Bundles:
    def __init__(self, app: App) -> None:
        self._app, self._snapshot, self._ledger = app, app.get(Snapshot), app.get(Ledger)
        self._changing = asyncio.Lock()
        self._next_background_sync = 0.0

    def sync_soon(self) -> None:
        async def run() -> None:
            try:
                await self.sync()
            except (RpcError, OSError) as error:
                log.info("cannot sync the account's plugins", error=str(error))

        if time.monotonic() > self._next_background_sync:
            self._next_background_sync = time.monotonic() + _BACKGROUND_PAUSE_SECONDS
            self._app.spawn(run())

    async def sync(self) -> tuple[list[str], list[str]]:
        """The backend ids of the plugins that failed, and of those among them whose bundle did."""
        async with self._changing:
            service, account = Service(self._app, "reconcile remote installed plugins"), self._snapshot.account()
            # One row that we cannot place fails the pass, since leaving it out would uninstall it.
            wanted = {
                items.required_id(item): item for item in await service.all("installed", includeDownloadUrls="true")
            }
            failed: set[str] = set()
            missing: set[str] = set()
            for plugin_id, item in wanted.items():
                root = plugin_id.installed_root(self._app.home)
                is_current = root and os.path.basename(root) == trimmed(table(item.get("release")).get("version"))
                try:
                    if is_current:
                        await asyncio.to_thread(mark_remote, plugin_id.versions_folder(self._app.home), item["id"])
                    else:
                        await self._materialize(service, item)
                except (RpcError, OSError) as error:
                    log.warning("cannot sync a plugin", plugin=str(plugin_id), error=str(error))
                    failed.add(item["id"])
                    missing.update(() if is_current else [item["id"]])
            await self._snapshot.save(account, {str(plugin_id): _record(item) for plugin_id, item in wanted.items()})
            for marketplace in items.TITLES:
                with contextlib.suppress(FileNotFoundError):
                    for name in os.listdir(f"{self._app.home}/plugins/cache/{marketplace}"):
                        if is_name(name) and PluginId(name, marketplace) not in wanted:
                            discard(self._app, PluginId(name, marketplace))
            return sorted(failed), sorted(missing)

    async def _materialize(self, service: Service, item: Json) -> None:
        release, plugin_id = table(item.get("release")), items.required_id(item)
        if not (version := trimmed(release.get("version"))):
            raise service.failure(f"backend did not return a release version for remote plugin `{item['id']}`")
        check_version(version)
        async with plugin_stage(self._app.home) as stage:
            manifest = await download(service, item, f"{stage}/bundle")
            if plugin_id.marketplace == items.GLOBAL and (apps := release.get("app_manifest")):
                write_inside(
                    manifest.root, manifest.locate(manifest.fields.get("apps")) or ".app.json", orjson.dumps(apps)
                )
            await store(self._app.home, plugin_id, manifest, version, item["id"])

    async def install(self, remote_id: str, attempt_id: str | None = None) -> PluginInstallResponse:
        """The bundle comes first, so that the account never has a plugin that cannot be had."""
        async with self._changing:
            service, account = Service(self._app, "install remote plugin"), self._snapshot.account()
            item = await service.item(remote_id, download=True)
            summary, plugin_id = items.summary(item, None), items.required_id(item)
            if summary["availability"] == "DISABLED_BY_ADMIN":
                raise RpcError(f"remote plugin {remote_id} is disabled by admin")
            if summary["installPolicy"] == "NOT_AVAILABLE":
                raise RpcError(f"remote plugin {remote_id} is not available for install")
            with self._ledger.own_change(plugin_id):
                await self._materialize(service, item)
                body = {"install_attempt_id": attempt_id} if attempt_id else None
                answer = await _switch(service, remote_id, True, body, includeAppsNeedingAuth="true")
                plugins = self._snapshot.plugins() | {str(plugin_id): _record(item | {"enabled": True})}
                await self._snapshot.save(account, plugins)
        categories = items.apps(item)
        needed = {app_id: categories.get(app_id) for app_id in strings(answer.get("app_ids_needing_auth"))}
        return {"authPolicy": summary["authPolicy"], "appsNeedingAuth": await app_summaries(self._app, needed)}

    async def uninstall(self, remote_id: str) -> None:
        items.check_remote_id(remote_id)
        async with self._changing:
            service = Service(self._app, "uninstall remote plugin")
            plugin_id = items.required_id(await service.item(remote_id))
            await _switch(service, remote_id, False)
            with self._ledger.own_change(plugin_id):
                plugins = {key: each for key, each in self._snapshot.plugins().items() if key != str(plugin_id)}
                await self._snapshot.save(self._snapshot.account(), plugins)
                discard(self._app, plugin_id)


async def _switch(service: Service, remote_id: str, on: bool, body: Json | None = None, **query: str) -> Json:
    action = "install" if on else "uninstall"
    answer = table(await service.call("POST", f"/ps/plugins/{remote_id}/{action}", body, **query))
    if (answer.get("id"), answer.get("enabled")) != (remote_id, on):
        raise service.failure(f"the backend did not confirm the {action} of `{remote_id}`")
    return answer
