"""Going on with a stored thread."""

from __future__ import annotations

import asyncio
import os
from functools import partial
from typing import TYPE_CHECKING

from appserver.agent import roster
from appserver.agent.lasting import catch_up, pick_up
from appserver.agent.opening import configure, new_origin, opened, resumed_settings
from appserver.agent.overrides import initial_settings
from appserver.agent.tuning import mode_of
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD_OR_PATH
from appserver.threads import shortfall
from appserver.threads.codex_goal import adopt_goal
from appserver.threads.joining import history_now, join
from appserver.threads.loading import resolve
from appserver.threads.reader import NO_ROLLOUT
from appserver.threads.registry import Threads
from appserver.threads.summary import describe
from appserver.threads.user_state import Unusable

if TYPE_CHECKING:
    from appserver.protocol.threads import (
        ThreadResumeParams,
        ThreadResumeResponse,
    )
    from appserver.threads.live import LiveThread


@method("thread/resume", scope=THREAD_OR_PATH)
async def resume(ctx: Context, params: ThreadResumeParams) -> ThreadResumeResponse:
    """Load a stored thread, or join a loaded one, and subscribe to it."""
    threads = ctx.app.get(Threads)
    before = set(threads.loaded)
    thread = await _resumed(ctx, params)
    with thread.busy():
        # Joining a thread that is in use changes nothing for those who use it.
        if thread.subscribers <= {ctx.peer} and not thread.active_turn_id:
            settings = resumed_settings(ctx.app, thread.settings, params, thread.config_overrides)
            overrides = params.get("config") or thread.config_overrides
            async with roster.required_servers(ctx.peer, settings, overrides, thread) as hand_over:
                hand_over(thread)
            configure(thread, params)
            thread.apply_settings(settings)
        try:
            if thread.id not in before:
                await adopt_goal(ctx.app, thread.id)
            await catch_up(thread)
        except Unusable as error:
            ctx.after(partial(shortfall.warn, thread, shortfall.LASTING_WORK, error, ctx.peer))
        view = await describe(ctx.app, thread.id)
        view["turns"], first_page, cursors = await history_now(thread, params)
    view["status"] = thread.status
    if thread.id not in before:
        ctx.after(lambda: ctx.app.broadcast("thread/status/changed", {"threadId": thread.id, "status": thread.status}))
    ctx.after(lambda: join(ctx.peer, thread))
    ctx.after(lambda: roster.on_open(thread, "resume"))
    ctx.after(lambda: pick_up(thread, ctx.peer))
    return {
        **opened(thread, view),
        "collaborationMode": mode_of(thread.settings),
        "initialTurnsPage": first_page,
        "turnsBackwardsCursor": cursors[0],
        "itemsBackwardsCursor": cursors[1],
    }


async def _resumed(ctx: Context, params: ThreadResumeParams) -> LiveThread:
    threads, thread_id, path = ctx.app.get(Threads), params["threadId"], params.get("path") or None
    running = threads.loaded.get(thread_id)
    if (history := params.get("history")) is not None:
        if running:
            raise RpcError(f"cannot resume thread {thread_id} with history while it is already running")
        if not history:
            raise RpcError("history must not be empty")
        from appserver.threads.editing import inject

        thread = threads.create(new_origin(ctx.peer, params), initial_settings(ctx.app, params))
        with thread.busy():
            await inject(thread, history)
        return thread
    if path:
        if not running:
            thread_id, path = await asyncio.to_thread(resolve, ctx.app, path)
            running = threads.loaded.get(thread_id)
        active = running.rollout.path if running and running.rollout else None
        if active and os.path.realpath(active) != os.path.realpath(os.path.join(ctx.app.home, path)):
            raise RpcError(
                f"cannot resume running thread {thread_id} with stale path: requested `{path}`, active `{active}`"
            )
    if running and not running.rollout:
        raise RpcError(NO_ROLLOUT.format(thread_id))
    return await threads.resume(thread_id, path)
