"""Work that is stored with a thread, and goes on when the thread is loaded again: its queue and its goal."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from appserver.agent.roster import GOAL_NOTES, has_goal, has_queue
from appserver.protocol.errors import RpcError
from appserver.threads import shortfall, unscreened
from appserver.threads.registry import Threads
from appserver.threads.user_state import Unusable, UserState

if TYPE_CHECKING:
    from appserver.runtime.app import App
    from appserver.runtime.peer import Peer
    from appserver.threads.live import LiveThread


async def lasting_thread(app: App, thread_id: str, feature: str) -> LiveThread | None:
    """None for a thread that is stored and not loaded. Refuses one that is not stored."""
    threads = app.get(Threads)
    if thread := threads.loaded.get(thread_id):
        if not thread.rollout:
            raise RpcError(f"ephemeral thread does not support {feature}: {thread_id}")
        return thread
    await threads.read(thread_id, lambda stored: None, missing="thread not found: {}", brief=True)
    return None


async def catch_up(thread: LiveThread) -> None:
    """Takes in what was left for the thread while it was not loaded."""
    if thread.app.get(UserState).get(thread.id, GOAL_NOTES):
        from appserver.agent.goals import authority

        await authority.add_waiting(thread)
    if os.path.isdir(unscreened.folder_of(thread.app.home, thread.id)):
        from appserver.agent.screening import Screening

        await thread.get(Screening).requeue()
    if has_queue(thread, thread.config()):
        from appserver.agent.queue import StoredQueue

        await StoredQueue(thread.app, thread.id).settle()


def pick_up(thread: LiveThread, peer: Peer) -> None:
    config = thread.config()
    try:
        queue, goal = has_queue(thread, config), has_goal(thread, config)
    except Unusable as error:
        shortfall.warn(thread, shortfall.LASTING_WORK, error)
        return
    if queue:
        from appserver.agent.queue import Queue

        thread.get(Queue).pick_up()
    if goal:
        from appserver.agent.goals.capability import Goals

        thread.get(Goals).resume()
    elif config.feature("goals"):
        # A client that was away may still show a goal.
        peer.notify("thread/goal/cleared", {"threadId": thread.id})
