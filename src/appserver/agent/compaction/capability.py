"""Decides when a context has grown too long."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.capability import Capability
from appserver.agent.compaction.size import estimate
from appserver.agent.transcript import is_from_model

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.errors import TurnFailure
    from appserver.protocol.user_input import UserInput


class AutoCompaction(Capability):
    # The turn that compacted, and how many responses it had had. It may compact again after the next one.
    _last: tuple[str, int] | None = None

    async def before_input(self, turn: TurnRun, inputs: list[UserInput]) -> bool:
        # The new message then follows the summary whole.
        await self.before_request(turn)
        return True

    async def before_request(self, turn: TurnRun) -> None:
        if turn.kind == "regular" and _is_full(turn):
            await self._compact(turn)

    async def recover(self, turn: TurnRun, failure: TurnFailure) -> bool:
        return failure.info == "contextWindowExceeded" and await self._compact(turn)

    async def _compact(self, turn: TurnRun) -> bool:
        from appserver.agent.compaction.summary import compact

        if self._last == (turn.id, turn.responses):
            return False
        await compact(turn, automatic=True)
        self._last = turn.id, turn.responses
        return True


def token_limit(turn: TurnRun) -> int:
    most = turn.provider.context_window(turn.settings.model) * 95 // 100
    return min(int(turn.config.get("model_auto_compact_token_limit", default=most)), most)


def _is_full(turn: TurnRun) -> bool:
    """The provider counted everything up to its last answer, so only what came after is estimated."""
    if not (usage := turn.thread.history.usage):
        return False
    tokens = usage["last"]["totalTokens"]
    for item in reversed(turn.context):
        if is_from_model(item):
            return tokens >= token_limit(turn)
        tokens += estimate(item)
    return False
