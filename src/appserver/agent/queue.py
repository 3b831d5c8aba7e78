"""Messages that wait for a turn of their own. They are stored, so they outlive the server."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from appserver.agent.capability import Capability
from appserver.agent.inputs import check_input
from appserver.agent.loop import converse
from appserver.agent.runner import Runner
from appserver.agent.turn import TurnRun, UserMessage
from appserver.protocol.errors import RpcError
from appserver.runtime.clock import new_id, now_ms
from appserver.threads import records
from appserver.threads.registry import Threads
from appserver.threads.user_state import UserState

if TYPE_CHECKING:
    from appserver.protocol.thread_controls import QueuedSubmission
    from appserver.protocol.user_input import UserInput
    from appserver.runtime.app import App
    from appserver.threads.live import LiveThread
    from appserver.threads.rollout.stored import StoredThread

MAX_QUEUED = 100
_KEY = "queue"


class StoredQueue:
    """A thread's queue, whether or not the thread is loaded."""

    def __init__(self, app: App, thread_id: str) -> None:
        self._state, self._id = app.get(UserState), thread_id
        self._threads = app.get(Threads)
        self._thread = self._threads.loaded.get(thread_id)

    def waiting(self) -> list[QueuedSubmission]:
        return self._without_started(self._state.get(self._id, _KEY))

    async def add(self, submission: QueuedSubmission) -> None:
        submission["input"] = await self._lasting(submission["input"])

        def change(queue: list[QueuedSubmission]) -> None:
            if len(queue) >= MAX_QUEUED:
                raise RpcError(f"queue cannot contain more than {MAX_QUEUED} submissions")
            queue.append(submission)

        await self._edit(change)

    async def put_first(self, submissions: list[QueuedSubmission]) -> None:
        """For messages that were accepted already, so no limit refuses them."""
        new = await self._not_in_history(submissions)

        def change(queue: list[QueuedSubmission]) -> None:
            known = {each["id"] for each in queue}
            queue[:0] = [each for each in new if each["id"] not in known]

        await self._edit(change)

    async def settle(self) -> None:
        """Drops a message that reached the rollout just before a crash. Only an earlier process can have left one."""
        queue = self._thread and self._thread.get(Queue)
        if queue and queue.is_settled:
            return
        if waiting := self.waiting():
            fresh = {each["id"] for each in await self._not_in_history(waiting)}
            for each in waiting:
                if each["id"] not in fresh:
                    await self.delete(each["id"])
        if queue:
            queue.is_settled = True

    async def _not_in_history(self, submissions: list[QueuedSubmission]) -> list[QueuedSubmission]:
        """A message's item has its id, and no turn completes while its message is still kept elsewhere."""

        def taken(stored: StoredThread) -> set[str]:
            spans = (span for span in stored.outline.spans if span.turn["status"] != "completed")
            turns = (items for span in spans for items in stored.items([span], messages_only=True).values())
            return {item["id"] for items in turns for item in items}

        ids = await self._threads.read(self._id, taken)
        return [each for each in submissions if each["id"] not in ids]

    async def update(self, submission_id: str, changes: Any) -> QueuedSubmission:
        changes["input"] = await self._lasting(changes["input"])
        return find(await self._edit(lambda queue: find(queue, submission_id).update(changes)), submission_id)

    async def delete(self, submission_id: str) -> bool:
        found: list[QueuedSubmission] = []

        def change(queue: list[QueuedSubmission]) -> None:
            found.extend(each for each in queue if each["id"] == submission_id)
            queue[:] = [each for each in queue if each not in found]

        await self._edit(change)
        return bool(found)

    async def reorder(self, ids: list[str]) -> None:
        def change(queue: list[QueuedSubmission]) -> None:
            if sorted(ids) != sorted(each["id"] for each in queue):
                raise RpcError("queue reorder must include every queued submission exactly once")
            queue.sort(key=lambda each: ids.index(each["id"]))

        await self._edit(change)

    def announce(self) -> None:
        """Tells the thread's clients of a change, and starts the first message if the thread is idle."""
        if self._thread:
            self._thread.notify("thread/queue/changed", {})
            self._thread.get(Queue).pick_up()

    async def forget_started(self) -> None:
        await self._edit(lambda queue: None)

    async def _lasting(self, inputs: list[UserInput]) -> list[UserInput]:
        """A pasted image's file may be gone by the time its message starts."""
        if not inputs:
            raise RpcError("only user input can be added to the user-message queue")
        check_input(inputs)
        if not any(part["type"] == "localImage" for part in inputs):
            return inputs
        cwd = self._thread.settings.cwd if self._thread else ""
        try:
            return await asyncio.to_thread(lambda: [_inlined(part, cwd) for part in inputs])
        except (OSError, ValueError) as error:
            raise RpcError(f"local queued attachment is invalid: {error}") from None

    async def _edit(self, change: Callable[[list[QueuedSubmission]], None]) -> list[QueuedSubmission]:
        def edited(stored: list[QueuedSubmission] | None) -> list[QueuedSubmission] | None:
            change(queue := self._without_started(stored))
            return queue or None

        return await self._state.update(self._id, _KEY, edited) or []

    def _without_started(self, stored: list[QueuedSubmission] | None) -> list[QueuedSubmission]:
        queue = self._thread and self._thread.peek(Queue)
        return [each for each in stored or () if not queue or each["id"] != queue.started]


class Queue(Capability):
    """A message leaves the store only once the rollout has it, so a crash cannot lose it. See also `settle`."""

    def __init__(self, thread: LiveThread) -> None:
        super().__init__(thread)
        self.started: str | None = None
        self.is_settled = not thread.loaded_at
        self._is_stored = self._is_in_rollout = False
        self._shown: dict[str, records.TurnQueued] = {}
        thread.observers.append(self._observe)

    def _observe(self, _number: int, record: records.Record) -> None:
        if type(record) is records.ItemStarted and record.item["id"] == self.started:
            self._is_in_rollout = True

    def start(self, submission: QueuedSubmission) -> TurnRun:
        runner = self.thread.get(Runner)
        if not runner.is_free:
            raise RpcError("thread already has an active or pending turn")
        turn = TurnRun(self.thread)
        if queued := self._shown.get(submission["id"]):
            turn.id = turn.root_id = queued.turn_id
        turn.enlist(self)
        turn.client_metadata = submission["responsesapiClientMetadata"] or {}
        message = UserMessage(submission["input"], submission["clientUserMessageId"] or None)
        turn.deliver(message._replace(item_id=submission["id"], is_unscreened=turn.screens_input))
        runner.start(turn, converse)
        self.started, self._is_stored, self._is_in_rollout = submission["id"], True, False
        self._shown.pop(submission["id"], None)
        self.thread.notify("thread/queue/changed", {})
        self._show_waiting()
        return turn

    def pick_up(self) -> None:
        runner = self.thread.get(Runner)
        if runner.turn:
            runner.turn.enlist(self, first=True)
        elif runner.is_free and not runner.was_stopped and (waiting := self._stored.waiting()):
            self.start(waiting[0])
        self._show_waiting()

    def _show_waiting(self) -> None:
        """Gives each message a turn, for the numbered events. What a full disk refuses waits for the next change."""
        positions = {each["id"]: position for position, each in enumerate(self._stored.waiting())}
        with contextlib.suppress(OSError):
            for gone in [each for each in self._shown if each not in positions]:
                self.thread.commit(self._shown[gone]._replace(position=None))
                del self._shown[gone]
            for submission_id, position in positions.items():
                shown = self._shown.get(submission_id) or records.TurnQueued(new_id(), None, now_ms())
                if shown.position != position:
                    self.thread.commit(shown := shown._replace(position=position))
                    self._shown[submission_id] = shown

    async def before_request(self, turn: TurnRun) -> None:
        await self._stored.settle()
        await self.before_end(turn)

    async def before_end(self, turn: TurnRun) -> None:
        if not (self._is_stored and self.started):
            return
        is_waiting = any(message.item_id == self.started for message in turn.inbox)
        if (turn.status == "failed" or is_waiting) and not self._is_in_rollout:
            self.started = None
            self.thread.notify("thread/queue/changed", {})
        else:
            await self.thread.sync()
            await self._stored.forget_started()
            self._is_stored = False

    def after_turn(self, turn: TurnRun) -> None:
        # While the disk is full, the same messages would start again and again.
        if not self._is_stored or (not self.started and turn.status == "completed"):
            self.pick_up()

    @property
    def _stored(self) -> StoredQueue:
        return StoredQueue(self.thread.app, self.thread.id)


def find(queue: list[QueuedSubmission], submission_id: str) -> QueuedSubmission:
    for each in queue:
        if each["id"] == submission_id:
            return each
    raise RpcError(f"queued submission not found: {submission_id}")


def _inlined(part: UserInput, cwd: str) -> UserInput:
    if part["type"] != "localImage":
        return part
    from appserver.agent import images

    detail = part.get("detail")
    return {"type": "image", "url": images.from_file(os.path.join(cwd, part["path"]), detail), "detail": detail}
