"""Naming, archiving and deleting threads."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads import editing, ids, upkeep

if TYPE_CHECKING:
    from appserver.protocol.history import (
        RolloutCompressResponse,
        ThreadArchiveParams,
        ThreadArchiveResponse,
        ThreadDeleteParams,
        ThreadDeleteResponse,
        ThreadMetadataUpdateParams,
        ThreadMetadataUpdateResponse,
        ThreadSetNameParams,
        ThreadSetNameResponse,
        ThreadUnarchiveParams,
        ThreadUnarchiveResponse,
    )


def _announce(ctx: Context, notification: str, thread_ids: list[str], **params: object) -> None:
    for each in thread_ids:
        ctx.after(partial(ctx.app.broadcast, notification, {"threadId": each, **params}))


@method("thread/name/set", scope=THREAD)
async def set_name(ctx: Context, params: ThreadSetNameParams) -> ThreadSetNameResponse:
    """Give a thread the title that lists show."""
    thread_id = ids.checked(params["threadId"])
    name = await editing.rename(ctx.app, thread_id, params["name"])
    _announce(ctx, "thread/name/updated", [thread_id], threadName=name)
    return {}


@method("thread/metadata/update", scope=THREAD)
async def update_metadata(ctx: Context, params: ThreadMetadataUpdateParams) -> ThreadMetadataUpdateResponse:
    """Change a thread's git details, its project or its Daybreak choice."""
    view = await editing.update_metadata(ctx.app, params["threadId"], params)
    if params.get("projectId") is not None:
        _announce(ctx, "thread/project/updated", [view["id"]], projectId=view["projectId"])
    return {"thread": view}


@method("thread/archive", scope=THREAD)
async def archive(ctx: Context, params: ThreadArchiveParams) -> ThreadArchiveResponse:
    """Unload a thread and its sub-agents, and move them to the archive."""
    _announce(ctx, "thread/archived", await upkeep.archive(ctx.app, ids.checked(params["threadId"], "session")))
    return {}


@method("thread/unarchive", scope=THREAD)
async def unarchive(ctx: Context, params: ThreadUnarchiveParams) -> ThreadUnarchiveResponse:
    """Bring a thread back from the archive."""
    thread_id = ids.checked(params["threadId"], "session")
    view = await upkeep.unarchive(ctx.app, thread_id)
    _announce(ctx, "thread/unarchived", [thread_id])
    return {"thread": view}


@method("thread/delete", scope=THREAD)
async def delete(ctx: Context, params: ThreadDeleteParams) -> ThreadDeleteResponse:
    """Delete a thread and its sub-agents for good. Its forks stay whole."""
    _announce(ctx, "thread/deleted", await upkeep.delete(ctx.app, ids.checked(params["threadId"])))
    return {}


@method("rollout/compress", experimental=True)
def compress(ctx: Context, params: None) -> RolloutCompressResponse:
    """Start compressing the rollouts that have not changed for a week."""
    ctx.app.get(upkeep.Compressor).start()
    return {}
