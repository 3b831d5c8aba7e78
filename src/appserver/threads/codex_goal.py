"""Takes over a goal that was set, changed or cleared in Codex."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.threads import codex_state
from appserver.threads.rollout.spelling import Json, camel
from appserver.threads.user_state import UserState, Values

if TYPE_CHECKING:
    from appserver.runtime.app import App

_FILE = "goals_1.sqlite"
# Codex's goal as we last saw it. Our own changes hold for as long as it stays so.
_SEEN = "codexGoal"


async def adopt_goal(app: App, thread_id: str) -> None:
    if not codex_state.exists(app, _FILE):
        return
    sql = "SELECT * FROM thread_goals WHERE thread_id = ?"
    rows = await asyncio.to_thread(codex_state.query, app, sql, [thread_id], _FILE)
    theirs = _goal(rows[0]) if rows else None

    def adopt(values: Values) -> None:
        ours, seen = values.get(thread_id, "goal"), values.get(thread_id, _SEEN)
        is_latest = theirs and (not ours or theirs["updatedAt"] >= ours["updatedAt"])
        if is_latest or ours == seen:
            values.set(thread_id, "goal", theirs)
        values.set(thread_id, _SEEN, theirs)

    if theirs != app.get(UserState).get(thread_id, _SEEN):
        await app.get(UserState).transact(adopt)


def _goal(row: Json) -> Json:
    return {
        "threadId": row["thread_id"],
        "objective": row["objective"],
        "status": camel(row["status"]),
        "tokenBudget": row["token_budget"],
        "tokensUsed": row["tokens_used"],
        "timeUsedSeconds": row["time_used_seconds"],
        "createdAt": row["created_at_ms"] // 1000,
        "updatedAt": row["updated_at_ms"] // 1000,
    }
