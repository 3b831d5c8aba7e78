"""Charges turns to the thread's goal, and starts the next turn while the goal is active."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from appserver.agent.capability import Capability, Section
from appserver.agent.context import tagged
from appserver.agent.goals.stored import StoredGoal
from appserver.agent.loop import converse
from appserver.agent.prompts import prompt
from appserver.agent.runner import Runner
from appserver.agent.tuning import is_planning
from appserver.agent.turn import TurnRun
from appserver.providers.conversation import message

if TYPE_CHECKING:
    from appserver.agent.tool import ToolCall
    from appserver.protocol.thread_controls import ThreadGoal
    from appserver.threads.live import LiveThread

# A model that only talks, turn after turn, would spend the user's money without end.
MAX_TURNS_WITHOUT_TOOLS = 5

_OVER_BUDGET = (
    "The goal's token budget is spent. Start nothing new: say what is done and what is left, and end your turn. "
    "Mark the goal complete only if it is."
)


class Goals(Capability):
    def __init__(self, thread: LiveThread) -> None:
        super().__init__(thread)
        self.stored = StoredGoal(thread.app, thread.id)
        self._runner = thread.get(Runner)
        # The turn that is being charged, with its tokens and the time at the last charge.
        self._meter: tuple[TurnRun, int, float] | None = None
        self._spare_seconds = 0.0
        self._turns_without_tools = 0
        self._is_behind = False

    def changed(self, goal: ThreadGoal | None, turn_id: str | None = None) -> None:
        """Tells the clients, and acts on the goal as it now is."""
        if goal:
            self.thread.notify("thread/goal/updated", {"turnId": turn_id, "goal": goal})
        else:
            self.thread.notify("thread/goal/cleared", {})
        self._turns_without_tools = 0
        if turn := self._runner.turn:
            turn.enlist(self)
            self._is_behind = True
            self._follow(turn, goal)
        else:
            self.pick_up()

    def resume(self) -> None:
        self.thread.notify("thread/goal/updated", {"turnId": None, "goal": self.stored.read()})
        if not self._runner.was_stopped:
            self.pick_up()

    def pick_up(self) -> None:
        goal = self.stored.read()
        if not (goal and goal["status"] == "active" and self._runner.is_free) or is_planning(self.thread.settings):
            return

        async def go_on(turn: TurnRun) -> None:
            await turn.standing.refresh(turn)
            budget = f" of a budget of {goal['tokenBudget']}" if goal["tokenBudget"] else ""
            used = f"Tokens used so far: {goal['tokensUsed']}{budget}."
            turn.add_context(message("user", tagged("goal_continuation", f"{prompt('goal')}\n\n{used}")))
            await converse(turn)

        turn = TurnRun(self.thread)
        turn.metadata["turn_trigger"] = "goal"
        self._turns_without_tools += 1
        self._runner.start(turn, go_on)

    async def sections(self, turn: TurnRun) -> Sequence[Section]:
        goal = self.stored.read()
        self._follow(turn, goal)
        objective = goal["objective"] if goal and goal["status"] == "active" and turn.kind != "review" else ""
        return (Section("thread_goal", "user", objective),)

    async def before_request(self, turn: TurnRun) -> None:
        if self._meter and turn.tokens_spent > self._meter[1]:
            goal = await self.charge()
            if goal and goal["status"] == "budgetLimited":
                turn.add_context(message("user", tagged("goal_budget", _OVER_BUDGET)))
        if self._is_behind:
            self._is_behind = False
            await turn.standing.refresh(turn)

    async def before_tool(self, turn: TurnRun, call: ToolCall) -> ToolCall:
        self._turns_without_tools = 0
        return call

    async def before_end(self, turn: TurnRun) -> None:
        ending = None
        if turn.error:
            ending = "usageLimited" if turn.error["codexErrorInfo"] == "usageLimitExceeded" else "blocked"
        elif self._turns_without_tools >= MAX_TURNS_WITHOUT_TOOLS:
            ending = "blocked"
        try:
            await self.charge(ending)
        finally:
            self._meter = None

    def after_turn(self, turn: TurnRun) -> None:
        is_stuck = self._turns_without_tools >= MAX_TURNS_WITHOUT_TOOLS
        if turn.status == "completed" and not self._runner.was_stopped and not is_stuck:
            self.pick_up()

    async def charge(self, ending: str | None = None) -> ThreadGoal | None:
        """Adds what the running turn has used since the last charge."""
        if not self._meter:
            return None
        turn, charged, since = self._meter
        self._meter = turn, turn.tokens_spent, time.monotonic()
        tokens = turn.tokens_spent - charged
        seconds, self._spare_seconds = divmod(self._spare_seconds + time.monotonic() - since, 1)
        if not (tokens or seconds or ending):
            return None

        def changes(goal: ThreadGoal) -> dict[str, Any]:
            return {
                "tokensUsed": goal["tokensUsed"] + tokens,
                "timeUsedSeconds": goal["timeUsedSeconds"] + int(seconds),
                "status": ending if ending and goal["status"] == "active" else goal["status"],
            }

        goal = await self.stored.revise(changes)
        if goal:
            turn.notify("thread/goal/updated", {"goal": goal})
        self._follow(turn, goal)
        return goal

    def _follow(self, turn: TurnRun, goal: ThreadGoal | None) -> None:
        is_charged = turn.status == "inProgress" and turn.kind == "regular" and not is_planning(turn.settings)
        if not (goal and goal["status"] == "active" and is_charged):
            self._meter = None
        elif not self._meter or self._meter[0] is not turn:
            self._meter = turn, turn.tokens_spent, time.monotonic()
