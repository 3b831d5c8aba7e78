"""`notify`: a program that is told of each finished turn."""

from __future__ import annotations

from typing import TYPE_CHECKING

import orjson

from appserver.agent.capability import Capability
from appserver.runtime import log
from appserver.workspace.process import Processes

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.user_input import UserInput
    from appserver.threads.live import LiveThread


class Notify(Capability):
    def __init__(self, thread: LiveThread) -> None:
        super().__init__(thread)
        self._prompts: list[str] = []

    async def after_input(self, turn: TurnRun, inputs: list[UserInput]) -> None:
        self._prompts += (part["text"] for part in inputs if part["type"] == "text")

    async def before_end(self, turn: TurnRun) -> None:
        prompts, self._prompts, last = self._prompts, [], turn.last_message
        if turn.status == "completed" and turn.kind == "regular" and not self.thread.origin.parent_id:
            event = {
                "type": "agent-turn-complete",
                "thread-id": self.thread.id,
                "turn-id": turn.id,
                "cwd": turn.settings.cwd,
                "client": self.thread.origin.originator,
                "input-messages": prompts,
                "last-assistant-message": last["text"] if last and last["type"] == "agentMessage" else None,
            }
            turn.app.spawn(self._run([*turn.config.get("notify"), orjson.dumps(event).decode()], turn.settings.cwd))

    async def _run(self, argv: list[str], cwd: str) -> None:
        try:
            await self.thread.app.get(Processes).run(argv, cwd=cwd, limit=0, leave_daemons=True)
        except (OSError, ValueError) as error:
            log.warning("the notify program failed", error=repr(error))
