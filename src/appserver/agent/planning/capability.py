"""Tells the model its collaboration mode, and in plan mode shows its plan as an item of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from appserver.agent.capability import Capability, Section
from appserver.agent.planning.splitter import Piece, PlanSplitter
from appserver.agent.showing import HiddenMessage, agent_message
from appserver.agent.tuning import is_planning
from appserver.providers.conversation import Item, text_of

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun


class Collaboration(Capability):
    async def sections(self, turn: TurnRun) -> Sequence[Section]:
        mode = turn.settings.collaboration_mode
        instructions = mode["settings"]["developer_instructions"] if mode else None
        return (Section("collaboration_mode", "developer", instructions or ""),)

    async def before_request(self, turn: TurnRun) -> None:
        if is_planning(turn.settings):
            turn.shown = {**turn.shown, "message": _MessageWithPlan}


class _MessageWithPlan(HiddenMessage):
    """Each of the two items begins with its first text, so a message that is all plan shows no empty message."""

    def __init__(self, turn: TurnRun, item: Item) -> None:
        super().__init__(turn, item)
        self._splitter = PlanSplitter()
        self._message: Any = None
        self._plan: Any = None
        self._leading = ""

    def take(self, texts: list[str]) -> None:
        for text in texts:
            self._stream(self._splitter.feed(text))

    def finish(self, item: Item) -> None:
        self._stream(self._splitter.finish())
        whole = PlanSplitter()
        said: list[str] = []
        plan: list[str] | None = None
        for in_plan, text in [*whole.feed(text_of(item)), *whole.finish()]:
            if not in_plan:
                said.append(text)
            elif plan is None or not text:
                plan = [text]
            else:
                plan.append(text)
        if self._plan or plan is not None:
            self.turn.complete_item(self._begin_plan() | {"text": "".join(plan or ())})
        if self._message or "".join(said).strip():
            message = self._begin_message()
            self.turn.complete_item(message | {"text": "".join(said), "phase": item.get("phase", message["phase"])})

    def _stream(self, pieces: list[Piece]) -> None:
        for in_plan, text in pieces:
            if in_plan:
                plan = self._begin_plan()
                if text:
                    self.turn.stream("item/plan/delta", plan["id"], [text])
            elif self._message or text.strip():
                self.turn.stream("item/agentMessage/delta", self._begin_message()["id"], [self._leading + text])
                self._leading = ""
            else:
                self._leading += text

    def _begin_plan(self) -> Any:
        blank: Any = {"type": "plan", "id": f"{self.id}-plan", "text": ""}
        self._plan = self._plan or self.turn.start_item(blank)
        return self._plan

    def _begin_message(self) -> Any:
        self._message = self._message or self.turn.start_item(agent_message(self.id, "", self.first.get("phase")))
        return self._message
