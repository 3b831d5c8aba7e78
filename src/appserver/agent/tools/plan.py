"""`update_plan`: the checklist that the user sees."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from appserver.agent.capability import Capability
from appserver.agent.tool import Tool, ToolCall, ToolError, function
from appserver.agent.tuning import is_planning

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun

_STATUSES = {"pending": "pending", "in_progress": "inProgress", "completed": "completed"}
_STEP = {
    "type": "object",
    "properties": {"step": {"type": "string"}, "status": {"type": "string", "enum": [*_STATUSES]}},
    "required": ["step", "status"],
    "additionalProperties": False,
}
_SPEC = function(
    "update_plan",
    "Show the user your checklist for this task, replacing the last one. Keep one step in_progress at most.",
    {
        "explanation": {"type": "string", "description": "Why the plan changed."},
        "plan": {"type": "array", "items": _STEP},
    },
    required=["plan"],
)


async def _update_plan(turn: TurnRun, call: ToolCall) -> str:
    arguments = call.arguments()
    try:
        plan = [{"step": str(step["step"]), "status": _STATUSES[step["status"]]} for step in arguments["plan"]]
    except (KeyError, TypeError):
        raise ToolError(f"`plan` must list objects with a `step`, and a `status` out of {[*_STATUSES]}") from None
    explanation = arguments.get("explanation")
    turn.notify("turn/plan/updated", {"explanation": str(explanation) if explanation else None, "plan": plan})
    return "Plan updated"


class Planning(Capability):
    async def tools(self, turn: TurnRun) -> Sequence[Tool]:
        is_wanted = turn.config.get("tools", "update_plan", "enabled", default=True) and not is_planning(turn.settings)
        return (Tool(_SPEC, _update_plan),) if is_wanted else ()
