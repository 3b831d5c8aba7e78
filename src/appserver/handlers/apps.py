"""The apps of a ChatGPT account."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.config.store import ConfigStore
from appserver.extensions.apps import listing
from appserver.extensions.apps.directory import MAX_BATCH
from appserver.protocol.errors import INVALID_PARAMS, RpcError
from appserver.rpc.methods import Context, method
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
    cursor, limit = params.get("cursor") or "0", params.get("limit")
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 20):
        raise RpcError(f"invalid cursor: {cursor}")
    apps = await listing.list_apps(ctx.app, _config(ctx, params.get("threadId")), params.get("forceRefetch", False))
    if (start := int(cursor)) > len(apps):
        raise RpcError(f"cursor {start} exceeds total apps {len(apps)}")
    if apps and not start:
        ctx.after(lambda: ctx.peer.notify("app/list/updated", {"data": apps}))
    end = len(apps) if limit is None else start + max(limit, 1)
    return {"data": apps[start:end], "nextCursor": str(end) if end < len(apps) else None}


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
