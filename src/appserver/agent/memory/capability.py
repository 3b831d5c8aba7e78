"""Shows a thread what earlier threads taught, and offers it for remembering."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from appserver.agent.capability import Capability, Section
from appserver.agent.memory.keeper import Keeper, setting
from appserver.threads import shortfall
from appserver.threads.user_state import Unusable

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.config.settings import Config
    from appserver.runtime.app import App

MAX_SHOWN_CHARS = 16_000


def recall(app: App, config: Config) -> str | None:
    wanted = config.feature("memories") and setting(config, "use_memories", True)
    return app.get(Keeper).folder.summary() if wanted else None


class Memory(Capability):
    _has_caught_up = _is_offered = False

    async def sections(self, turn: TurnRun) -> Sequence[Section]:
        keeper = turn.app.get(Keeper)
        is_users_own = self.thread.rollout is not None and not self.thread.origin.parent_id
        self._is_offered = is_users_own and setting(turn.config, "generate_memories", True)
        if self._is_offered and not self._has_caught_up:
            try:
                await keeper.catch_up(turn)
            except Unusable as error:
                # The summary may still draw on a thread that was to be forgotten.
                shortfall.warn(self.thread, shortfall.MEMORIES, error)
                self._is_offered = False
                return [Section("memories", "developer", "")]
            self._has_caught_up = True
        text = (summary := recall(turn.app, turn.config)) and (
            "Notes from earlier conversations with this user. They may be out of date, and what the user says now "
            f"comes first. Files that they name are under {keeper.folder.path}.\n\n{summary[:MAX_SHOWN_CHARS]}"
        )
        return [Section("memories", "developer", text or "")]

    async def before_end(self, turn: TurnRun) -> None:
        if self._is_offered and turn.kind == "regular":
            await turn.app.get(Keeper).note_turn(turn)
