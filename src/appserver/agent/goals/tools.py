"""What the model may do with the goal."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import orjson

from appserver.agent.goals.capability import Goals
from appserver.agent.tool import ToolCall, ToolError
from appserver.agent.tools.arguments import clamped, required_text
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.thread_controls import ThreadGoal


async def get_goal(turn: TurnRun, call: ToolCall) -> str:
    return _report(turn.thread.get(Goals).stored.read())


async def create_goal(turn: TurnRun, call: ToolCall) -> str:
    given = call.arguments()
    budget = None if given.get("token_budget") is None else clamped(given, "token_budget", 0, 0, 1 << 53)
    return await _set(turn, {"objective": required_text(given, "objective"), "tokenBudget": budget}, afresh=True)


async def update_goal(turn: TurnRun, call: ToolCall) -> str:
    status = call.arguments().get("status")
    if status not in ("complete", "blocked", "paused"):
        raise ToolError("`status` must be complete, blocked or paused; only the user resumes a goal")
    return await _set(turn, {"status": status}, afresh=False)


async def _set(turn: TurnRun, changes: dict[str, Any], *, afresh: bool) -> str:
    if not turn.thread.rollout:
        raise ToolError("an ephemeral thread cannot have a goal")
    goals = turn.thread.get(Goals)
    await goals.charge()
    try:
        goal = await goals.stored.set(changes, afresh=afresh)
    except RpcError as error:
        raise ToolError(error.message) from None
    goals.changed(goal, turn.id)
    return _report(goal)


def _report(goal: ThreadGoal | None) -> str:
    remaining = max(0, goal["tokenBudget"] - goal["tokensUsed"]) if goal and goal["tokenBudget"] else None
    return orjson.dumps({"goal": goal, "remainingTokens": remaining}).decode()
