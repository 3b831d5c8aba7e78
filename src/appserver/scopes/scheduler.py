"""First come, first served for each key; keys do not wait for each other."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Hashable


class _Queue:
    __slots__ = ("holders", "shared", "waiting")

    def __init__(self) -> None:
        self.holders = 0
        self.shared = False
        self.waiting: deque[Ticket] = deque()


class Ticket:
    """A place in one key's queue."""

    __slots__ = ("_key", "_scheduler", "_woken", "granted", "released", "shared")

    def __init__(self, scheduler: Scheduler, key: Hashable, shared: bool) -> None:
        self._scheduler, self._key, self.shared = scheduler, key, shared
        self.granted = self.released = False
        self._woken: asyncio.Future[None] | None = None

    async def wait(self) -> None:
        if not self.granted:
            self._woken = asyncio.get_running_loop().create_future()
            await self._woken

    def release(self) -> None:
        """Lets go of the key, or leaves the queue. Safe to repeat."""
        if not self.released:
            self.released = True
            self._scheduler._leave(self._key, self)

    def _grant(self) -> None:
        self.granted = True
        if self._woken and not self._woken.done():
            self._woken.set_result(None)


class Scheduler:
    def __init__(self, _owner: object = None) -> None:
        self._queues: dict[Hashable, _Queue] = {}

    def __len__(self) -> int:
        """The number of keys that are held. Nothing is kept for the others."""
        return len(self._queues)

    def waiting(self) -> int:
        return sum(len(queue.waiting) for queue in self._queues.values())

    def enter(self, key: Hashable, shared: bool = False) -> Ticket:
        """Takes the next place at once, so the order of calls is the order of service."""
        queue = self._queues.get(key)
        if queue is None:
            queue = self._queues[key] = _Queue()
        ticket = Ticket(self, key, shared)
        queue.waiting.append(ticket)
        self._admit(queue)
        return ticket

    def _leave(self, key: Hashable, ticket: Ticket) -> None:
        queue = self._queues[key]
        if ticket.granted:
            queue.holders -= 1
        else:
            queue.waiting.remove(ticket)
        self._admit(queue)
        if not queue.holders:
            del self._queues[key]

    @staticmethod
    def _admit(queue: _Queue) -> None:
        while queue.waiting and (not queue.holders or (queue.shared and queue.waiting[0].shared)):
            ticket = queue.waiting.popleft()
            queue.holders += 1
            queue.shared = ticket.shared
            ticket._grant()
