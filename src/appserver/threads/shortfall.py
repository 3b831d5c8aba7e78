"""Tells clients what a thread goes without while `UserState` is unusable. Its history is in its rollout."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.runtime.peer import Peer
    from appserver.threads.live import LiveThread
    from appserver.threads.user_state import Unusable

LASTING_WORK = "Any queued messages and goal of this thread are on hold, and its turns are not charged to the goal"
INHERITANCE = "This fork has none of its source's attachments or waiting goal notes, and its memory mode is off"
MEMORIES = "Memories are neither used nor made in this thread"


class _Told:
    def __init__(self, peer: Peer) -> None:
        self.lacks: set[tuple[str, str]] = set()


def warn(thread: LiveThread, lack: str, cause: Unusable, *joining: Peer) -> None:
    """Each client hears of each lack once."""
    for peer in (*thread.subscribers, *joining):
        if (thread.id, lack) not in (told := peer.get(_Told).lacks):
            told.add((thread.id, lack))
            peer.notify("warning", {"threadId": thread.id, "message": f"{lack}: {cause.message}"})
