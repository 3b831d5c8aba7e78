"""What the user has allowed in a thread beyond its sandbox."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from appserver.config.permissions import Permissions
from appserver.workspace.command import access_under
from appserver.workspace.sandbox.access import Access, Grant

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.threads.live import LiveThread

_NOTHING = Grant()


class Allowed:
    """Lasts while the thread is loaded."""

    def __init__(self, _thread: LiveThread) -> None:
        # The commands and the files that the user accepted for the session.
        self.accepted: set[Hashable] = set()
        self._for_session = self._for_turn = _NOTHING
        self._turn_id = ""
        # The turn in which the user granted permissions on condition that each use is reviewed.
        self.strict_turn_id = ""

    def checks_everything(self, turn: TurnRun) -> bool:
        return turn.settings.approval_policy == "untrusted" or turn.id == self.strict_turn_id

    def grant(self, turn: TurnRun) -> Grant:
        return self._for_session.plus(self._for_turn) if turn.id == self._turn_id else self._for_session

    def add(self, turn: TurnRun, grant: Grant, scope: str) -> None:
        if scope == "session":
            self._for_session = self._for_session.plus(grant)
        else:
            earlier = self._for_turn if turn.id == self._turn_id else _NOTHING
            self._for_turn, self._turn_id = earlier.plus(grant), turn.id


async def access_of(turn: TurnRun, extra: Grant = _NOTHING) -> Access | None:
    settings, grant = turn.settings, turn.thread.get(Allowed).grant(turn).plus(extra)
    permissions = Permissions(settings.sandbox, settings.permission_profile)
    return await access_under(turn.app, turn.config, permissions, settings.workspace_roots, grant)
