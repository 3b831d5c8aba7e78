"""Starting threads, and letting them go."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.agent import roster
from appserver.agent.opening import configure, new_origin, opened
from appserver.agent.overrides import initial_settings
from appserver.agent.tuning import with_environment
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads import ids
from appserver.threads.registry import Threads
from appserver.threads.settings import given
from appserver.threads.views import live_view

if TYPE_CHECKING:
    from appserver.protocol.threads import (
        ThreadLoadedListParams,
        ThreadLoadedListResponse,
        ThreadStartParams,
        ThreadStartResponse,
        ThreadUnsubscribeParams,
        ThreadUnsubscribeResponse,
    )


@method("thread/start")
async def start(ctx: Context, params: ThreadStartParams) -> ThreadStartResponse:
    """Make a thread, and subscribe to it."""
    declared = None
    if tools := params.get("dynamicTools"):
        from appserver.agent.tools.declared import checked

        declared = checked(tools)
    settings, ephemeral = initial_settings(ctx.app, with_environment(params)), bool(params.get("ephemeral"))
    settings = settings._replace(has_environment=params.get("environments") != [])
    chosen = given(projectId=params.get("projectId"), daybreakEnabled=params.get("daybreakEnabled"))
    if chosen:
        from appserver.threads import editing

        if ephemeral:
            raise RpcError(f"{next(iter(chosen))} is not supported for ephemeral threads")
        await editing.check_project(ctx.app, params.get("projectId"))
    origin = new_origin(ctx.peer, params)._replace(
        dynamic_tools=declared, history_mode=params.get("historyMode") or "paginated"
    )
    if origin.selected_roots:
        from appserver.extensions.plugins.selected import declared_servers

        origin = origin._replace(selected_servers=await asyncio.to_thread(declared_servers, origin.selected_roots))
    async with roster.required_servers(ctx.peer, settings, params.get("config")) as hand_over:
        hand_over(thread := ctx.app.get(Threads).create(origin, settings, ephemeral=ephemeral))
    configure(thread, params)
    if params.get("daybreakProgramPropagationEnrolled") is not False:
        thread.is_daybreak_enrolled = thread.config().feature("daybreak_program_propagation")
    thread.subscribe(ctx.peer)
    view = await editing.update_metadata(ctx.app, thread.id, chosen) if chosen else live_view(thread)
    ctx.after(lambda: ctx.app.broadcast("thread/started", {"thread": view}))
    ctx.after(lambda: roster.on_open(thread, params.get("sessionStartSource") or "startup"))
    return opened(thread, view)


@method("thread/unsubscribe", scope=THREAD)
def unsubscribe(ctx: Context, params: ThreadUnsubscribeParams) -> ThreadUnsubscribeResponse:
    """Stop hearing of a thread. It unloads once it has no subscriber and no work."""
    thread = ctx.app.get(Threads).loaded.get(ids.checked(params["threadId"]))
    if not thread:
        return {"status": "notLoaded"}
    if ctx.peer not in thread.subscribers:
        return {"status": "notSubscribed"}
    thread.unsubscribe(ctx.peer)
    return {"status": "unsubscribed"}


@method("thread/loaded/list")
def list_loaded(ctx: Context, params: ThreadLoadedListParams) -> ThreadLoadedListResponse:
    """List the ids of the threads that are in memory."""
    cursor, limit = params.get("cursor"), params.get("limit")
    try:
        after = "" if cursor is None else ids.checked(cursor)
    except RpcError:
        raise RpcError(f"invalid cursor: {cursor}") from None
    loaded = sorted(each for each in ctx.app.get(Threads).loaded if each > after)
    page = loaded if limit is None else loaded[: max(1, limit)]
    return {"data": page, "nextCursor": page[-1] if len(page) < len(loaded) else None}
