"""Marking threads as read or unread."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads.organization.read_state import ReadStates
from appserver.threads.summary import describe

if TYPE_CHECKING:
    from appserver.protocol.organization import ThreadReadStateUpdateParams, ThreadReadStateUpdateResponse


@method("thread/readState/update", scope=THREAD, experimental=True)
async def update(ctx: Context, params: ThreadReadStateUpdateParams) -> ThreadReadStateUpdateResponse:
    """Mark a thread as read or unread, unless it has changed since the client saw it."""
    view = await describe(ctx.app, params["threadId"])
    if view["ephemeral"]:
        raise RpcError("thread read state unavailable")
    read = params["operation"]["type"] == "read"
    state = await ctx.app.get(ReadStates).mark(view["id"], read=read, expected=params["expectedRevision"])
    ctx.after(lambda: ctx.app.broadcast("thread/readState/changed", {"threadId": view["id"], "readState": state}))
    return {"readState": state}
