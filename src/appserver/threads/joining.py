"""What a client is told as it joins a thread, by resuming or forking."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from appserver.threads import paging
from appserver.threads.reader import Reader
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.threads import (
        TurnsPage,
    )
    from appserver.protocol.turns import Turn
    from appserver.runtime.peer import Peer
    from appserver.threads.live import LiveThread
    from appserver.threads.rollout.stored import StoredThread


async def history_now(
    thread: LiveThread, params: Mapping[str, Any]
) -> tuple[list[Turn], TurnsPage | None, tuple[str | None, str | None]]:
    """As it is at this instant, so that a client who subscribes now misses nothing of a running turn."""
    wanted, seen = params.get("initialTurnsPage"), thread.sequence
    turns: list[Turn] = []

    def read(stored: StoredThread) -> tuple[list[Turn], TurnsPage | None, tuple[str | None, str | None]]:
        if not params.get("excludeTurns"):
            last = max(0, len(turns) - 1)
            turns[last:] = stored.turns(stored.outline.spans[last:])
        return turns, None if wanted is None else paging.turns_page(stored, wanted), paging.backwards_cursors(stored)

    if not thread.rollout:
        return [], None, (None, None)
    found = await thread.app.get(Threads).read(thread.id, read)
    if thread.sequence != seen:
        # Only the last turn is read again, and here, where nothing can be committed meanwhile.
        with thread.app.get(Reader).opened(thread.rollout.path) as stored:
            stored.live_from = thread.loaded_at
            found = read(stored)
    return found


def join(peer: Peer, thread: LiveThread) -> None:
    history = thread.history
    if history.usage:
        counted = {"threadId": thread.id, "turnId": history.usage_turn_id, "tokenUsage": history.usage}
        peer.notify("thread/tokenUsage/updated", counted)
    thread.subscribe(peer)
    thread.spawn(history.restored())
