"""Runs the program that `notify` names when a turn completes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import orjson

from appserver.agent.capability import Capability
from appserver.runtime import log
from appserver.workspace.process import Processes

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.user_input import UserInput

# The report is one argument, and Linux takes 128 KiB in one.
MAX_TEXT_CHARS = 10_000


class Notify(Capability):
    _said: tuple[str, ...] = ()

    async def after_input(self, turn: TurnRun, inputs: list[UserInput]) -> None:
        room = MAX_TEXT_CHARS - sum(map(len, self._said))
        self._said += ("".join(part["text"] for part in inputs if part["type"] == "text")[:room],)

    def after_turn(self, turn: TurnRun) -> None:
        said, self._said = self._said, ()
        if turn.status != "completed" or turn.kind != "regular":
            return
        report = {
            "type": "agent-turn-complete",
            "thread-id": self.thread.id,
            "turn-id": turn.id,
            "cwd": turn.settings.cwd,
            "client": self.thread.origin.originator,
            "input-messages": said,
            "last-assistant-message": turn.last_message and turn.last_message["text"][:MAX_TEXT_CHARS],
        }
        turn.app.spawn(self._run([*turn.config.get("notify"), orjson.dumps(report).decode()]))

    async def _run(self, argv: list[str]) -> None:
        try:
            await self.thread.app.get(Processes).run(argv, cwd=self.thread.settings.cwd, leave_daemons=True)
        except OSError as error:
            log.warning("the notify program failed", program=argv[0], cause=repr(error))
