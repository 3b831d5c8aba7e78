"""One client's place in one thread's events: first the past, then the present, with no gap and no repeat."""

from __future__ import annotations

import asyncio
from bisect import bisect_right, insort
from collections import deque
from contextlib import aclosing
from operator import itemgetter
from typing import TYPE_CHECKING

from appserver.protocol.errors import STREAM_ENDED, RpcError
from appserver.runtime import log
from appserver.threads import records
from appserver.threads.events.projection import METHOD, Projection
from appserver.threads.names import Names
from appserver.threads.reader import NO_ROLLOUT, Reader
from appserver.threads.registry import Threads
from appserver.threads.rollout.decode import UNREADABLE
from appserver.threads.summary import describe

if TYPE_CHECKING:
    from appserver.protocol.threads import Thread
    from appserver.runtime.peer import Peer

_MAX_WAITING = 10_000
_number = itemgetter(0)


class Subscriptions:
    """A part of a peer."""

    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._by_thread: dict[str, Subscription] = {}

    async def prepare(self, thread_id: str, after: int | None) -> Subscription:
        """Replaces any earlier one. It sends nothing until it is started."""
        view = await describe(self._peer.app, thread_id, NO_ROLLOUT)
        subscription = Subscription(self._peer, view)
        try:
            await subscription.seek(after)
        except BaseException:
            subscription.close()
            raise
        self.end(view["id"])
        self._by_thread[view["id"]] = subscription
        return subscription

    def end(self, thread_id: str) -> None:
        if subscription := self._by_thread.pop(thread_id, None):
            subscription.close()

    async def aclose(self) -> None:
        for thread_id in list(self._by_thread):
            self.end(thread_id)


class Subscription:
    def __init__(self, peer: Peer, view: Thread) -> None:
        self._peer, self._id, self._threads = peer, view["id"], peer.app.get(Threads)
        self._is_ephemeral = view["ephemeral"]
        archived = bool(view["path"]) and peer.app.get(Reader).shelf.is_archived(view["path"] or "")
        self._projection = Projection(view, archived)
        # Runs while the client is not yet, or no longer, up with the present.
        self._task: asyncio.Task[None] | None = None
        self._is_live = False
        # The last numbers that the projection has taken, that the client came with, and that have been observed.
        self._folded = self._had = self._observed = 0
        # The last event's number. The rollout is replayed up to it; later records, and those that it lacks, wait.
        self.latest = 0
        self._waiting: deque[records.Numbered] = deque()
        self._has_missed = False
        self._threads.observers.setdefault(self._id, []).append(self._observe)

    async def seek(self, after: int | None) -> None:
        await self._mark()
        self._had = self.latest if after is None else min(after, self.latest)
        if not self._is_ephemeral and self._had and (start := await self._threads.turn_boundary(self._id, self._had)):
            self._folded = start
            self._projection.skip_ahead()
        elif self._is_ephemeral and self._had < self.latest:
            thread = self._threads.live(self._id)
            if self.latest > 1:
                raise RpcError(f"ephemeral threads keep no history: {self._id}")
            self._waiting = deque([(1, records.SettingsApplied(thread.settings))])

    def start(self) -> None:
        self._task = self._peer.spawn(self._catch_up(from_rollout=True))

    def close(self) -> None:
        observers = self._threads.observers.get(self._id, [])
        if self._observe in observers:
            observers.remove(self._observe)
        if not observers:
            self._threads.observers.pop(self._id, None)
        if self._task:
            self._task.cancel()

    async def _mark(self) -> None:
        """Divides the past, which the rollout has, from what will be observed."""
        await self._threads.settled(self._id)
        if self._id not in self._threads.loaded:
            self.latest, closing = await self._threads.stored_end(self._id)
            self._waiting, self._has_missed = deque(closing), False
            for number, record in closing[-1:]:
                self.latest = number + records.width(record) - 1
        if thread := self._threads.loaded.get(self._id):
            self.latest, self._has_missed = thread.last_event, False
            self._waiting = deque(each for each in thread.unfinished.in_order() if each[0] <= self.latest)
        self._observed = thread.sequence if thread else self.latest

    def _observe(self, number: int, record: records.Record) -> None:
        if (number > self._observed + 1 and self._has_run_elsewhere()) or len(self._waiting) >= _MAX_WAITING:
            self._has_missed = True
        self._observed = max(self._observed, number + records.width(record) - 1)
        if type(record) in (records.TurnStarted, records.TurnEnded, records.SettingsApplied, records.Reverted):
            self._refresh_labels()
        if self._is_live and not self._has_missed and not self._peer.is_behind:
            self._deliver(self._events([(number, record)]))
            return
        if not self._has_missed:
            self._waiting.append((number, record))
        if self._is_live:
            self._is_live, self._task = False, self._peer.spawn(self._catch_up(from_rollout=False))

    def _has_run_elsewhere(self) -> bool:
        """Numbers jump when a thread is loaded, and another process may have spent those between."""
        thread = self._threads.loaded.get(self._id)
        return not thread or thread.loaded_event > self._observed

    def _refresh_labels(self) -> None:
        self._projection.name = self._peer.app.get(Names).all().get(self._id, self._projection.name)
        self._projection.archived = False

    async def _catch_up(self, *, from_rollout: bool) -> None:
        try:
            if from_rollout:
                await self._replay()
            while self._waiting or self._has_missed:
                await self._peer.room()
                if self._has_missed and self._is_ephemeral:
                    raise RpcError("this client fell too far behind an ephemeral thread")
                if self._has_missed:
                    await self._mark()
                    await self._replay()
                else:
                    self._deliver(self._events([self._waiting.popleft()]))
        except (RpcError, OSError) as error:
            self._peer.notify("warning", {"threadId": self._id, "message": f"{STREAM_ENDED}: {error}"})
            self._task = None
            self.close()
        else:
            self._is_live = True

    async def _replay(self) -> None:
        """Some of what the client has is folded too, since an item's ordinal is the number at which it began."""
        async with aclosing(self._threads.replay(self._id, self._folded)) as batches:
            async for batch in batches:
                past = batch[: bisect_right(batch, self.latest, key=_number)]
                while past and self._waiting and self._waiting[0][0] < past[-1][0]:
                    insort(past, self._waiting.popleft(), key=_number)
                self._deliver(self._events(past, is_past=True))
                if batch and batch[-1][0] > self.latest:
                    return
                await self._peer.room()

    def _events(self, numbered: list[records.Numbered], *, is_past: bool = False) -> list[bytes]:
        messages: list[bytes] = []
        take, folded, had = self._projection.take, self._folded, self._had
        self._projection.begin_batch(is_past=is_past)
        for number, record in numbered:
            if number > folded:
                try:
                    events = take(number, record)
                except UNREADABLE as error:
                    log.warning("a damaged record gives no event", thread=self._id, number=number, cause=repr(error))
                    continue
                folded = number + (len(events) or 1) - 1
                messages += events if number > had else events[had + 1 - number :]
        self._folded = folded
        return messages

    def _deliver(self, messages: list[bytes]) -> None:
        if messages:
            self._peer.deliver(METHOD, messages)
