"""Opening threads, and reading them."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.agent.opening import opened
from appserver.agent.overrides import initial_settings, overridden
from appserver.rpc.methods import Context, method
from appserver.runtime.clock import new_id, now_ms
from appserver.scopes.keys import THREAD, THREAD_OR_PATH
from appserver.threads.registry import Threads
from appserver.threads.settings import Origin
from appserver.threads.views import live_view, stored_view

if TYPE_CHECKING:
    from appserver.protocol.threads import (
        ThreadLoadedListParams,
        ThreadLoadedListResponse,
        ThreadReadParams,
        ThreadReadResponse,
        ThreadResumeParams,
        ThreadResumeResponse,
        ThreadStartParams,
        ThreadStartResponse,
    )


@method("thread/start")
def start(ctx: Context, params: ThreadStartParams) -> ThreadStartResponse:
    """Make a thread, and subscribe to it."""
    settings, thread_id = initial_settings(ctx.app, params), new_id()
    origin = Origin(
        id=thread_id,
        session_id=thread_id,
        created_ms=now_ms(),
        originator=ctx.peer.name,
        thread_source=params.get("threadSource"),
        dynamic_tools=params.get("dynamicTools"),
    )
    thread = ctx.app.get(Threads).create(origin, settings, ephemeral=bool(params.get("ephemeral")))
    thread.config_overrides = params.get("config")
    thread.raw_events = params.get("experimentalRawEvents", False)
    thread.subscribe(ctx.peer)
    view = live_view(thread)
    ctx.app.broadcast("thread/started", {"thread": view})
    return opened(thread, view)


@method("thread/resume", scope=THREAD_OR_PATH)
async def resume(ctx: Context, params: ThreadResumeParams) -> ThreadResumeResponse:
    """Load a stored thread, or join a loaded one, and subscribe to it."""
    thread = await ctx.app.get(Threads).resume(params["threadId"])
    thread.config_overrides = params.get("config") or thread.config_overrides
    thread.apply_settings(overridden(ctx.app, thread.settings, params, thread.config_overrides))
    ctx.after(lambda: thread.subscribe(ctx.peer))
    return {
        **opened(thread, live_view(thread, with_turns=not params.get("excludeTurns"))),
        "collaborationMode": thread.settings.collaboration_mode,
        "initialTurnsPage": None,
        "turnsBackwardsCursor": None,
        "itemsBackwardsCursor": None,
    }


@method("thread/read", scope=THREAD)
async def read(ctx: Context, params: ThreadReadParams) -> ThreadReadResponse:
    """Read a thread without loading it."""
    threads, with_turns = ctx.app.get(Threads), params.get("includeTurns", False)
    if thread := threads.loaded.get(params["threadId"]):
        return {"thread": live_view(thread, with_turns=with_turns), "readState": None}
    stored = await asyncio.to_thread(threads.read, params["threadId"])
    return {"thread": stored_view(*stored, with_turns=with_turns), "readState": None}


@method("thread/loaded/list")
def list_loaded(ctx: Context, params: ThreadLoadedListParams) -> ThreadLoadedListResponse:
    """List the ids of the threads that are in memory."""
    ids = sorted(each for each in ctx.app.get(Threads).loaded if each > (params.get("cursor") or ""))
    page = ids[: params.get("limit") or None]
    return {"data": page, "nextCursor": page[-1] if len(page) < len(ids) else None}
