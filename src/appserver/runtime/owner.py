"""Lifetimes: whatever runs or holds a resource belongs to an owner, and ends with it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Self, TypeVar

from appserver.runtime import log

T = TypeVar("T")


class Owner:
    """The app, a connection or a thread.

    A part is any object built from its owner alone. If it has `async def aclose()`, that runs when the owner closes:
    the newest part first, and those that set `closes_last = True` after all others.
    """

    def __init__(self) -> None:
        self._parts: dict[Callable[[Any], Any], Any] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    def get(self, part: Callable[[Self], T]) -> T:
        """This owner's one `part`, built on first use."""
        built: T | None = self._parts.get(part)
        if built is None:
            built = self._parts[part] = part(self)
        return built

    def peek(self, part: Callable[[Self], T]) -> T | None:
        return self._parts.get(part)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("a background task failed", exc_info=error)

    async def aclose(self) -> None:
        closed: set[Callable[[Any], Any]] = set()
        await self._close_parts(closed, last=False)
        if tasks := self._tasks - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        await self._close_parts(closed, last=True)
        self._parts.clear()

    async def _close_parts(self, closed: set[Callable[[Any], Any]], *, last: bool) -> None:
        # Closing one part may build another, so look again until none is left.
        while due := [key for key in self._parts if key not in closed and (last or not hasattr(key, "closes_last"))]:
            closed.add(due[-1])
            if close := getattr(self._parts[due[-1]], "aclose", None):
                try:
                    await close()
                except Exception as error:
                    log.error("a part failed to close", exc_info=error)
