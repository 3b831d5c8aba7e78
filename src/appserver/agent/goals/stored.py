"""A thread's goal as it is stored, and the rules for changing it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from appserver.protocol.errors import RpcError
from appserver.runtime.clock import now_ms
from appserver.threads.user_state import UserState

if TYPE_CHECKING:
    from appserver.protocol.thread_controls import ThreadGoal
    from appserver.runtime.app import App

MAX_OBJECTIVE_CHARS = 4000
_KEY = "goal"


class StoredGoal:
    def __init__(self, app: App, thread_id: str) -> None:
        self._state, self._id = app.get(UserState), thread_id

    def read(self) -> ThreadGoal | None:
        goal: ThreadGoal | None = self._state.get(self._id, _KEY)
        return goal

    async def set(self, changes: Mapping[str, Any], *, afresh: bool = False) -> ThreadGoal:
        """Takes `objective`, `status` and `tokenBudget`. Only a null budget means anything: no limit."""
        fields = _checked(changes)

        def change(old: ThreadGoal | None) -> ThreadGoal:
            if old and afresh and old["status"] != "complete":
                raise RpcError("this thread has an unfinished goal, which only the user can replace")
            if not old and "objective" not in fields:
                raise RpcError(f"cannot update goal for thread {self._id}: no goal exists")
            return _revised(self._blank() if afresh or not old else old, fields)

        return await self._state.update(self._id, _KEY, change)

    async def revise(self, changes: Callable[[ThreadGoal], dict[str, Any]]) -> ThreadGoal | None:
        """Does nothing to a goal that has been cleared meanwhile."""
        return await self._state.update(self._id, _KEY, lambda old: old and _revised(old, changes(old)))

    async def clear(self) -> bool:
        if existed := self.read() is not None:
            await self._state.set(self._id, _KEY, None)
        return existed

    def _blank(self) -> ThreadGoal:
        now = now_ms() // 1000
        return {
            "threadId": self._id,
            "objective": "",
            "status": "active",
            "tokenBudget": None,
            "tokensUsed": 0,
            "timeUsedSeconds": 0,
            "createdAt": now,
            "updatedAt": now,
        }


def _checked(changes: Mapping[str, Any]) -> dict[str, Any]:
    fields = {"status": changes["status"]} if changes.get("status") else {}
    if (objective := changes.get("objective")) is not None:
        fields["objective"] = objective.strip()
        if not fields["objective"]:
            raise RpcError("goal objective must not be empty")
        if len(fields["objective"]) > MAX_OBJECTIVE_CHARS:
            raise RpcError(f"goal objective must be at most {MAX_OBJECTIVE_CHARS} characters")
    if "tokenBudget" in changes:
        fields["tokenBudget"] = budget = changes["tokenBudget"]
        if budget is not None and budget <= 0:
            raise RpcError("goal budgets must be positive when provided")
    return fields


def _revised(old: ThreadGoal, fields: dict[str, Any]) -> ThreadGoal:
    goal: Any = {**old, **fields, "updatedAt": now_ms() // 1000}
    is_spent = goal["tokenBudget"] is not None and goal["tokensUsed"] >= goal["tokenBudget"]
    was_limited = old["status"] == "budgetLimited" and goal["status"] in ("paused", "blocked")
    if was_limited or (is_spent and goal["status"] == "active"):
        goal["status"] = "budgetLimited"
    revised: ThreadGoal = goal
    return revised
