"""What is remembered from one thread to the next."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.memory.capability import recall
from appserver.agent.memory.keeper import Keeper
from appserver.protocol.errors import INVALID_PARAMS, RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD, exclusive, shared_read
from appserver.threads.reader import NO_ROLLOUT
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.memory import (
        MemoryResetResponse,
        MemoryStatusParams,
        MemoryStatusResponse,
        ThreadMemoryModeSetParams,
        ThreadMemoryModeSetResponse,
        ThreadMemoryReadParams,
        ThreadMemoryReadResponse,
    )


@method("thread/memoryMode/set", scope=THREAD, experimental=True)
async def set_mode(ctx: Context, params: ThreadMemoryModeSetParams) -> ThreadMemoryModeSetResponse:
    """Allow or forbid remembering a thread. Forbidding it also forgets what was learned from it."""
    threads, thread_id = ctx.app.get(Threads), params["threadId"]
    if (thread := threads.loaded.get(thread_id)) and not thread.rollout:
        raise RpcError(f"ephemeral thread does not support metadata updates: {thread_id}")
    thread_id = await threads.read(thread_id, lambda stored: stored.chain.origin.id, NO_ROLLOUT)
    await ctx.app.get(Keeper).set_mode(thread_id, params["mode"])
    return {}


@method("thread/memory/read", scope=shared_read("memory"), experimental=True)
def read(ctx: Context, params: ThreadMemoryReadParams) -> ThreadMemoryReadResponse:
    """Read the summary of memories that a loaded thread is shown."""
    return {"summary": recall(ctx.app, ctx.app.get(Threads).live(params["threadId"]).config())}


@method("memory/status", scope=shared_read("memory"), experimental=True)
def status(ctx: Context, params: MemoryStatusParams) -> MemoryStatusResponse:
    """Count the threads that the summary draws on, and say whether that is enough."""
    enough = 20 if (given := params.get("minConsolidatedThreads")) is None else given
    if not 1 <= enough <= 4096:
        raise RpcError("minConsolidatedThreads must be between 1 and 4096", INVALID_PARAMS)
    count = ctx.app.get(Keeper).summarized_count()
    return {"v2ConsolidatedThreads": count, "v2Ready": count >= enough}


@method("memory/reset", scope=exclusive("memory"), experimental=True)
async def reset(ctx: Context, params: None) -> MemoryResetResponse:
    """Forget everything. Threads keep their memory modes."""
    await ctx.app.get(Keeper).reset()
    return {}
