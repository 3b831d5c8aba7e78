"""A thread's goal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.goals import authority
from appserver.agent.goals.capability import Goals
from appserver.agent.goals.stored import StoredGoal
from appserver.agent.lasting import lasting_thread
from appserver.config.store import ConfigStore
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads.codex_goal import adopt_goal

if TYPE_CHECKING:
    from appserver.protocol.thread_controls import (
        ThreadGoal,
        ThreadGoalClearParams,
        ThreadGoalClearResponse,
        ThreadGoalGetParams,
        ThreadGoalGetResponse,
        ThreadGoalSetParams,
        ThreadGoalSetResponse,
    )


@method("thread/goal/set", scope=THREAD)
async def set_goal(ctx: Context, params: ThreadGoalSetParams) -> ThreadGoalSetResponse:
    """Create or change the thread's goal. While it is active, an idle thread starts turns toward it."""
    stored, goals = await _open(ctx, params["threadId"])
    if goals:
        await goals.charge()
    goal = await stored.set(params)
    if params.get("origin") == "user":
        await authority.note(ctx.app, params["threadId"], authority.described(params))
    ctx.after(lambda: _announce(ctx, params["threadId"], goals, goal))
    return {"goal": goal}


@method("thread/goal/get", scope=THREAD)
async def get_goal(ctx: Context, params: ThreadGoalGetParams) -> ThreadGoalGetResponse:
    """Read the thread's goal, if it has one."""
    stored, _ = await _open(ctx, params["threadId"])
    return {"goal": stored.read()}


@method("thread/goal/clear", scope=THREAD)
async def clear_goal(ctx: Context, params: ThreadGoalClearParams) -> ThreadGoalClearResponse:
    """Remove the thread's goal."""
    stored, goals = await _open(ctx, params["threadId"])
    if params.get("origin") == "user":
        await authority.note(ctx.app, params["threadId"], authority.CLEARED)
    if cleared := await stored.clear():
        ctx.after(lambda: _announce(ctx, params["threadId"], goals, None))
    return {"cleared": cleared}


async def _open(ctx: Context, thread_id: str) -> tuple[StoredGoal, Goals | None]:
    thread = await lasting_thread(ctx.app, thread_id, "goals")
    if not (thread.config() if thread else ctx.app.get(ConfigStore).load()).feature("goals"):
        raise RpcError("goals feature is disabled")
    if not thread:
        await adopt_goal(ctx.app, thread_id)
    return StoredGoal(ctx.app, thread_id), thread.get(Goals) if thread else None


def _announce(ctx: Context, thread_id: str, goals: Goals | None, goal: ThreadGoal | None) -> None:
    if goals:
        goals.changed(goal)
    elif goal:
        ctx.app.broadcast("thread/goal/updated", {"threadId": thread_id, "turnId": None, "goal": goal})
    else:
        ctx.app.broadcast("thread/goal/cleared", {"threadId": thread_id})
