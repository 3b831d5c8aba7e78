"""Going on from a stored thread: in it, or in a fork of it."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from appserver.agent import roster
from appserver.agent.lasting import catch_up, pick_up
from appserver.agent.opening import configure, new_origin, opened, resumed_settings
from appserver.agent.overrides import initial_settings
from appserver.agent.tuning import mode_of
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD_OR_PATH
from appserver.threads import ids, paging
from appserver.threads.codex_goal import adopt_goal
from appserver.threads.loading import resolve
from appserver.threads.reader import NO_ROLLOUT, Reader
from appserver.threads.registry import Threads
from appserver.threads.summary import describe

if TYPE_CHECKING:
    from appserver.protocol.threads import (
        ThreadForkParams,
        ThreadForkResponse,
        ThreadResumeParams,
        ThreadResumeResponse,
        TurnsPage,
    )
    from appserver.protocol.turns import Turn
    from appserver.threads.live import LiveThread
    from appserver.threads.rollout.stored import StoredThread

_OVERRIDES = (
    *("model", "modelProvider", "cwd", "runtimeWorkspaceRoots", "baseInstructions", "developerInstructions"),
    *("approvalPolicy", "approvalsReviewer", "sandbox", "permissions"),
)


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
        if thread.id not in before:
            await adopt_goal(ctx.app, thread.id)
        await catch_up(thread)
        view = await describe(ctx.app, thread.id)
        view["turns"], first_page, cursors = await _history(thread, params)
    view["status"] = thread.status
    if thread.id not in before:
        ctx.after(lambda: ctx.app.broadcast("thread/status/changed", {"threadId": thread.id, "status": thread.status}))
    ctx.after(lambda: _join(ctx, thread))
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


async def _history(
    thread: LiveThread, params: Mapping[str, Any]
) -> tuple[list[Turn], TurnsPage | None, tuple[str | None, str | None]]:
    """As it is at this instant, so that a client who subscribes now misses nothing of a running turn."""
    wanted, seen = params.get("initialTurnsPage"), thread.sequence
    turns: list[Turn] = []

    def read(stored: StoredThread) -> tuple[list[Turn], TurnsPage | None, tuple[str | None, str | None]]:
        if not params.get("excludeTurns"):
            last = max(0, len(turns) - 1)
            turns[last:] = stored.turns(stored.outline.spans[last:])
        return turns, None if wanted is None else paging.turns_page(stored, wanted), paging.backwards_cursors(stored)

    if not thread.rollout:
        return [], None, (None, None)
    found = await thread.app.get(Threads).read(thread.id, read)
    if thread.sequence != seen:
        # Only the last turn is read again, and here, where nothing can be committed meanwhile.
        with thread.app.get(Reader).opened(thread.rollout.path) as stored:
            stored.live_from = thread.loaded_at
            found = read(stored)
    return found


def _join(ctx: Context, thread: LiveThread) -> None:
    history = thread.history
    if history.usage:
        counted = {"threadId": thread.id, "turnId": history.usage_turn_id, "tokenUsage": history.usage}
        ctx.peer.notify("thread/tokenUsage/updated", counted)
    thread.subscribe(ctx.peer)
    thread.spawn(asyncio.to_thread(history.restore_context))


@method("thread/fork", scope=THREAD_OR_PATH)
async def fork(ctx: Context, params: ThreadForkParams) -> ThreadForkResponse:
    """Make a thread with another's history, whole or up to a turn, and subscribe to it."""
    from appserver.threads import forking
    from appserver.threads.editing import inherit_labels

    threads, ephemeral = ctx.app.get(Threads), bool(params.get("ephemeral"))
    last, before, attached = params.get("lastTurnId"), params.get("beforeTurnId"), params.get("attachToSource")
    if last is not None and before is not None:
        raise RpcError("`beforeTurnId` cannot be combined with `lastTurnId`")
    if attached and (ephemeral or params.get("deferGoalContinuation")):
        raise RpcError("`attachToSource` cannot be combined with `ephemeral` or `deferGoalContinuation`")
    parent = _predicted(threads, params)
    path = await _source_path(ctx, params)
    cut = await asyncio.to_thread(forking.find_cut, threads, path, last, before)
    source = cut.chain.origin
    if ephemeral and source.history_mode == "paginated" and not params.get("excludeTurns"):
        raise RpcError("ephemeral paginated thread/fork requires `excludeTurns: true`")
    settings = parent.settings if parent else resumed_settings(ctx.app, cut.settings, params, None)
    origin = new_origin(ctx.peer, params)._replace(
        forked_from_id=source.id,
        attached_to_id=source.id if attached else None,
        dynamic_tools=source.dynamic_tools,
        skill_roots=source.skill_roots,
        history_mode=source.history_mode,
    )
    async with roster.required_servers(ctx.peer, settings, params.get("config")) as hand_over:
        thread = await threads.bring(origin.id, forking.fork(threads, cut, origin, settings, ephemeral=ephemeral))
        hand_over(thread)
    configure(thread, params)
    if parent:
        thread.config_overrides, thread.cache_key = parent.config_overrides, parent.cache_key
    with thread.busy():
        if not ephemeral:
            await inherit_labels(ctx.app, source.id, thread.id, with_goal=bool(params.get("deferGoalContinuation")))
        view = await describe(ctx.app, thread.id)
        turns, _, _ = await _history(thread, params)
    ctx.after(lambda: _join(ctx, thread))
    ctx.after(lambda: roster.on_open(thread, "fork"))
    if not attached:
        ctx.after(lambda: ctx.app.broadcast("thread/started", {"thread": view}))
    return opened(thread, {**view, "turns": turns})


def _predicted(threads: Threads, params: ThreadForkParams) -> LiveThread | None:
    """The thread whose requests the fork must repeat, so that the provider's cache serves them."""
    mode = "`experimentalPredictionMode`"
    if not params.get("experimentalPredictionMode"):
        if params.get("experimentalDisablePredictionMcp"):
            raise RpcError("`experimentalDisablePredictionMcp` requires `experimentalPredictionMode: true`")
        return None
    if not params.get("ephemeral"):
        raise RpcError(f"{mode} requires `ephemeral: true`")
    if any(map(params.get, ("path", "lastTurnId", "beforeTurnId"))):
        raise RpcError(f"{mode} requires a thread id without a path or turn cutoff")
    configured = (params.get("config") or {}).keys() - {"thread_unload_delay_secs"}
    if configured or "serviceTier" in params or any(params.get(name) is not None for name in _OVERRIDES):
        raise RpcError(f"{mode} cannot be combined with configuration overrides")
    return threads.live(params["threadId"])


async def _source_path(ctx: Context, params: ThreadForkParams) -> str:
    if path := params.get("path"):
        return (await asyncio.to_thread(resolve, ctx.app, path))[1]
    thread_id = ids.checked(params["threadId"], "session")
    if (source := ctx.app.get(Threads).loaded.get(thread_id)) and source.rollout:
        # A fork must not point at bytes that a power cut could take.
        await source.sync()
        return source.rollout.path
    return await asyncio.to_thread(ctx.app.get(Reader).locate, thread_id)
