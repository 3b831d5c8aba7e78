"""Going on from a stored thread in a new one."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from appserver.agent import roster
from appserver.agent.goals import authority
from appserver.agent.goals.stored import StoredGoal
from appserver.agent.opening import configure, new_origin, opened, resumed_settings
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD_OR_PATH
from appserver.threads import forking, ids, labels, shortfall
from appserver.threads.codex_goal import adopt_goal
from appserver.threads.editing import inherit_labels
from appserver.threads.joining import history_now, join
from appserver.threads.loading import resolve
from appserver.threads.reader import Reader
from appserver.threads.registry import Threads
from appserver.threads.summary import describe
from appserver.threads.user_state import Unusable

if TYPE_CHECKING:
    from appserver.protocol.threads import (
        ThreadForkParams,
        ThreadForkResponse,
    )
    from appserver.threads.live import LiveThread

_OVERRIDES = (
    *("model", "modelProvider", "cwd", "runtimeWorkspaceRoots", "baseInstructions", "developerInstructions"),
    *("approvalPolicy", "approvalsReviewer", "sandbox", "permissions"),
)


@method("thread/fork", scope=THREAD_OR_PATH)
async def fork(ctx: Context, params: ThreadForkParams) -> ThreadForkResponse:
    """Make a thread with another's history, whole or up to a turn, and subscribe to it."""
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
    goal = None
    if params.get("deferGoalContinuation") and not ephemeral:
        await adopt_goal(ctx.app, source.id)
        goal = StoredGoal(ctx.app, source.id).read()
    settings = parent.settings if parent else resumed_settings(ctx.app, cut.settings, params, None)
    origin = new_origin(ctx.peer, params)._replace(
        forked_from_id=source.id,
        attached_to_id=source.id if attached else None,
        dynamic_tools=source.dynamic_tools,
        selected_roots=source.selected_roots,
        selected_servers=source.selected_servers,
        history_mode=source.history_mode,
    )

    async def make() -> LiveThread:
        return await threads.bring(origin.id, forking.fork(threads, cut, origin, settings, ephemeral=ephemeral))

    if parent and params.get("experimentalDisablePredictionMcp"):
        from appserver.extensions.mcp.borrowed import BorrowedTools, tools_of

        tools, thread = await tools_of(parent), await make()
        thread.has_mcp, thread.get(BorrowedTools).borrowed = False, tools
    else:
        async with roster.required_servers(ctx.peer, settings, params.get("config")) as hand_over:
            hand_over(thread := await make())
    configure(thread, params)
    if parent:
        thread.config_overrides, thread.cache_key = parent.config_overrides, parent.cache_key
    with thread.busy():
        try:
            if not ephemeral:
                await inherit_labels(ctx.app, source.id, thread.id, goal)
            if last is None and before is None:
                await authority.copy_waiting(source.id, thread)
        except Unusable as error:
            if not ephemeral:
                # The source's mode may be off, and nobody can tell.
                await asyncio.to_thread(labels.presume_not_to_remember, ctx.app, thread.id)
            ctx.after(partial(shortfall.warn, thread, shortfall.INHERITANCE, error, ctx.peer))
        view = await describe(ctx.app, thread.id)
        turns, _, _ = await history_now(thread, params)
    ctx.after(lambda: join(ctx.peer, thread))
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
