"""Marking threads as read or unread."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads import ids
from appserver.threads.organization.read_state import ReadStates
from appserver.threads.summary import is_ephemeral

if TYPE_CHECKING:
    from appserver.protocol.organization import ThreadReadStateUpdateParams, ThreadReadStateUpdateResponse


@method("thread/readState/update", scope=THREAD, experimental=True)
async def update(ctx: Context, params: ThreadReadStateUpdateParams) -> ThreadReadStateUpdateResponse:
    """Mark a thread as read or unread, unless it has changed since the client saw it."""
    thread_id = ids.checked(params["threadId"])
    if await is_ephemeral(ctx.app, thread_id):
        raise RpcError("thread read state unavailable")
    read = params["operation"]["type"] == "read"
    state = await ctx.app.get(ReadStates).mark(thread_id, read=read, expected=params["expectedRevision"])
    ctx.after(lambda: ctx.app.broadcast("thread/readState/changed", {"threadId": thread_id, "readState": state}))
    return {"readState": state}
