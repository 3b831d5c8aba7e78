"""Messages that wait for the running turn to end."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.lasting import lasting_thread
from appserver.agent.queue import Queue, StoredQueue, find
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.runtime.clock import new_id
from appserver.scopes.keys import THREAD
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.thread_controls import (
        QueuedSubmission,
        ThreadQueueAddParams,
        ThreadQueueAddResponse,
        ThreadQueueDeleteParams,
        ThreadQueueDeleteResponse,
        ThreadQueueListParams,
        ThreadQueueListResponse,
        ThreadQueueReorderParams,
        ThreadQueueReorderResponse,
        ThreadQueueStartParams,
        ThreadQueueStartResponse,
        ThreadQueueUpdateParams,
        ThreadQueueUpdateResponse,
    )


@method("thread/queue/add", scope=THREAD, experimental=True)
async def add(ctx: Context, params: ThreadQueueAddParams) -> ThreadQueueAddResponse:
    """Queue a message. It gets a turn of its own once the thread is idle."""
    queue = await _open(ctx, params["threadId"])
    submission: QueuedSubmission = {
        "id": new_id(),
        "input": params["input"],
        "clientUserMessageId": params["clientUserMessageId"],
        "responsesapiClientMetadata": params.get("responsesapiClientMetadata"),
    }
    await queue.add(submission)
    ctx.after(queue.announce)
    return {"queuedSubmission": submission}


@method("thread/queue/list", scope=THREAD, experimental=True)
async def list_queued(ctx: Context, params: ThreadQueueListParams) -> ThreadQueueListResponse:
    """List the queued messages, the next to start first."""
    waiting = (await _open(ctx, params["threadId"])).waiting()
    cursor = params.get("cursor") or "0"
    if not cursor.isdecimal() or len(cursor) > 18:
        raise RpcError(f"invalid queue pagination cursor: {cursor[:100]}")
    end = int(cursor) + (params.get("limit") or len(waiting))
    return {"data": waiting[int(cursor) : end], "nextCursor": str(end) if end < len(waiting) else None}


@method("thread/queue/update", scope=THREAD, experimental=True)
async def update(ctx: Context, params: ThreadQueueUpdateParams) -> ThreadQueueUpdateResponse:
    """Replace a queued message, keeping its place."""
    queue = await _open(ctx, params["threadId"])
    changes = {key: value for key in ("input", "responsesapiClientMetadata") if (value := params.get(key)) is not None}
    submission = await queue.update(params["queuedSubmissionId"], changes)
    ctx.after(queue.announce)
    return {"queuedSubmission": submission}


@method("thread/queue/delete", scope=THREAD, experimental=True)
async def delete(ctx: Context, params: ThreadQueueDeleteParams) -> ThreadQueueDeleteResponse:
    """Take a message out of the queue."""
    queue = await _open(ctx, params["threadId"])
    if deleted := await queue.delete(params["queuedSubmissionId"]):
        ctx.after(queue.announce)
    return {"deleted": deleted}


@method("thread/queue/reorder", scope=THREAD, experimental=True)
async def reorder(ctx: Context, params: ThreadQueueReorderParams) -> ThreadQueueReorderResponse:
    """Put all the queued messages in a new order."""
    queue = await _open(ctx, params["threadId"])
    await queue.reorder(params["queuedSubmissionIds"])
    ctx.after(queue.announce)
    return {}


@method("thread/queue/start", scope=THREAD, experimental=True)
async def start(ctx: Context, params: ThreadQueueStartParams) -> ThreadQueueStartResponse:
    """Start a queued message on an idle thread, as after an interrupt."""
    thread = ctx.app.get(Threads).live(params["threadId"])
    await (queue := StoredQueue(ctx.app, thread.id)).settle()
    waiting = queue.waiting()
    chosen = params.get("queuedSubmissionId")
    if not chosen and not waiting:
        raise RpcError("queue is empty")
    return {"turn": thread.get(Queue).start(find(waiting, chosen) if chosen else waiting[0]).accepted()}


async def _open(ctx: Context, thread_id: str) -> StoredQueue:
    await lasting_thread(ctx.app, thread_id, "queued submissions")
    await (queue := StoredQueue(ctx.app, thread_id)).settle()
    return queue
