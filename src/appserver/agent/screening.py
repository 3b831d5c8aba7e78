"""Keeps a message through a crash while it waits for a hook, which must pass it before the rollout may have it."""

from __future__ import annotations

import contextlib
import time
from typing import TYPE_CHECKING

from appserver.agent.capability import Capability
from appserver.agent.queue import StoredQueue
from appserver.agent.runner import Runner
from appserver.runtime.clock import new_id
from appserver.threads import unscreened

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun, UserMessage
    from appserver.protocol.thread_controls import QueuedSubmission
    from appserver.threads.live import LiveThread


class Screening(Capability):
    def __init__(self, thread: LiveThread) -> None:
        super().__init__(thread)
        self._folder = unscreened.folder_of(thread.app.home, thread.id)
        # The id of each message that this process holds, by the name of its file.
        self._held: dict[str, str] = {}

    def hold(self, turn: TurnRun, message: UserMessage) -> UserMessage:
        submission: QueuedSubmission = {
            "id": new_id(),
            "input": message.inputs,
            "clientUserMessageId": message.client_id or "",
            "responsesapiClientMetadata": turn.client_metadata or None,
        }
        self._held[name := f"{time.time_ns()}-{submission['id']}.json"] = submission["id"]
        turn.enlist(self)
        # On a full disk, the turn fails at its next record.
        with contextlib.suppress(OSError):
            unscreened.save(self._folder, name, submission)
        return message._replace(item_id=submission["id"], is_unscreened=True)

    async def requeue(self) -> None:
        """What no turn holds any more goes to the front of the queue, so that the hook still judges it."""
        left = {name: each for name, each in unscreened.read(self._folder).items() if name not in self._held}
        if submissions := [*filter(None, left.values())]:
            await StoredQueue(self.thread.app, self.thread.id).put_first(submissions)
        unscreened.remove(self._folder, [*left])

    async def before_request(self, turn: TurnRun) -> None:
        self._release(turn)

    async def before_end(self, turn: TurnRun) -> None:
        self._release(turn)
        left, self._held = self._held, {}
        if left and not self.thread.get(Runner).closing:
            await self.requeue()
            StoredQueue(self.thread.app, self.thread.id).announce()

    def _release(self, turn: TurnRun) -> None:
        waiting = {message.item_id for message in turn.inbox}
        if done := [name for name, item_id in self._held.items() if item_id not in waiting]:
            unscreened.remove(self._folder, done)
            for name in done:
                del self._held[name]
