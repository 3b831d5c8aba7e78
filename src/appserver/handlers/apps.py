"""The apps of a ChatGPT account."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.config.store import ConfigStore
from appserver.extensions.apps import listing
from appserver.extensions.apps.directory import MAX_BATCH
from appserver.protocol.errors import INVALID_PARAMS, RpcError
from appserver.rpc.methods import Context, method
from appserver.rpc.paging import page
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.protocol.apps import (
        AppsInstalledParams,
        AppsInstalledResponse,
        AppsListParams,
        AppsListResponse,
        AppsReadParams,
        AppsReadResponse,
    )


def _config(ctx: Context, thread_id: str | None) -> Config:
    return ctx.app.get(ConfigStore).load() if thread_id is None else ctx.app.get(Threads).live(thread_id).config()


@method("app/list", duty="backend")
async def list_apps(ctx: Context, params: AppsListParams) -> AppsListResponse:
    """List the apps of the directory, and say which the account has connected."""
    apps = await listing.list_apps(ctx.app, _config(ctx, params.get("threadId")), params.get("forceRefetch", False))
    data, cursor = page(apps, params.get("cursor"), params.get("limit"), "apps")
    if data and data[0] is apps[0]:
        ctx.after(lambda: ctx.peer.notify("app/list/updated", {"data": apps}))
    return {"data": data, "nextCursor": cursor}


@method("app/read", duty="backend")
async def read(ctx: Context, params: AppsReadParams) -> AppsReadResponse:
    """Describe apps by id, and on request their tools."""
    if len(params["appIds"]) > MAX_BATCH:
        raise RpcError(f"app/read accepts at most {MAX_BATCH} appIds", INVALID_PARAMS)
    config, app_ids = _config(ctx, params.get("threadId")), list(dict.fromkeys(params["appIds"]))
    return await listing.describe_apps(ctx.app, config, app_ids, params.get("includeTools", False))


@method("app/installed", duty="backend")
async def installed(ctx: Context, params: AppsInstalledParams) -> AppsInstalledResponse:
    """List the apps that the account has connected."""
    config = _config(ctx, params.get("threadId"))
    return {"apps": await listing.installed_apps(ctx.app, config, params.get("forceRefresh", False))}
