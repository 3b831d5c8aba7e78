"""The threads that are loaded: how one comes to be, and how it goes."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from appserver.protocol.errors import RpcError
from appserver.runtime import log
from appserver.threads import ids, records
from appserver.threads.git_info import git_info
from appserver.threads.history import History
from appserver.threads.live import LiveThread, Observer
from appserver.threads.promptly import promptly
from appserver.threads.rollout import meta
from appserver.threads.rollout.locks import WriterLock, is_held
from appserver.threads.rollout.writer import RolloutWriter, path_for

if TYPE_CHECKING:
    from appserver.protocol.turns import Turn
    from appserver.runtime.app import App
    from appserver.threads.rollout.chain import Chain
    from appserver.threads.rollout.stored import StoredThread
    from appserver.threads.settings import Origin, Settings

T = TypeVar("T")

# A stored thread goes soon, so that another process can take it over. An ephemeral one cannot come back.
_UNLOAD_SECONDS, _UNLOAD_EPHEMERAL_SECONDS = 0.25, 60


class Threads:
    def __init__(self, app: App) -> None:
        self.app = app
        self.loaded: dict[str, LiveThread] = {}
        # By thread id. These go on observing a thread that unloads and loads again.
        self.observers: dict[str, list[Observer]] = {}
        self._changing: dict[str, asyncio.Task[object]] = {}
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def live(self, thread_id: str) -> LiveThread:
        if thread := self.loaded.get(thread_id) or self.loaded.get(ids.checked(thread_id)):
            return thread
        raise RpcError(f"thread not found: {thread_id}")

    def create(self, origin: Origin, settings: Settings, *, ephemeral: bool = False) -> LiveThread:
        writer = None
        if not ephemeral:
            origin = origin._replace(git=git_info(settings.cwd))
            writer = self.new_writer(origin)
        thread = LiveThread(self, origin, History(), writer)
        try:
            if writer:
                writer.create(meta.to_stored(origin, settings), reserving=True)
            thread.apply_settings(settings)
        except BaseException:
            if writer:
                writer.close()
            raise
        self.loaded[thread.id] = thread
        return thread

    def new_writer(self, origin: Origin, ordinal: int = 0) -> RolloutWriter:
        home = self.app.home
        path, lock = path_for(home, origin.id, origin.created_ms), WriterLock(home, origin.id)
        return RolloutWriter(path, lock, ordinal if origin.history_mode == "paginated" else None)

    async def resume(self, thread_id: str, path: str | None = None) -> LiveThread:
        """Loads a thread unless it is loaded: from `path`, or else from its current rollout in our home."""
        from appserver.threads.loading import load

        thread_id = ids.checked(thread_id, "session")
        await self.settled(thread_id)
        if thread := self.loaded.get(thread_id):
            self.unload_when_idle(thread)
            return thread
        return await self.bring(thread_id, load(self, thread_id, path))

    async def bring(self, thread_id: str, loading: Awaitable[LiveThread]) -> LiveThread:
        """Loading goes on if its caller is cancelled, since it holds a lock. The thread then unloads again."""
        is_wanted = True

        async def run() -> LiveThread | Exception:
            try:
                thread = await loading
            except Exception as error:
                return error
            finally:
                del self._changing[thread_id]
            if not is_wanted:
                self.unload_when_idle(thread)
            return thread

        task = self._changing[thread_id] = self.app.spawn(run())
        try:
            outcome = await asyncio.shield(task)
        except asyncio.CancelledError:
            is_wanted = False
            if thread := self.loaded.get(thread_id):
                self.unload_when_idle(thread)
            raise
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def settled(self, thread_id: str) -> None:
        """Waits while this thread is loading or unloading."""
        while (task := self._changing.get(thread_id)) and not task.done():
            await asyncio.wait([task])

    async def read(
        self, thread_id: str, work: Callable[[StoredThread], T], missing: str | None = None, *, brief: bool = False
    ) -> T:
        """Runs `work` on a thread as it is stored: off the loop, or if `brief`, `promptly`.

        `missing` is the error when it is not stored.
        """
        from appserver.threads.reader import NOT_LOADED, Reader

        thread_id = ids.checked(thread_id)
        reader, thread = self.app.get(Reader), self.loaded.get(thread_id)
        if thread and not thread.rollout:
            raise RpcError(f"ephemeral threads keep no history: {thread_id}")

        def run() -> T:
            path = thread.rollout.path if thread and thread.rollout else reader.locate(thread_id, missing or NOT_LOADED)
            with reader.opened(path) as stored:
                stored.live_from = thread.loaded_at if thread else None
                return work(stored)

        return await (promptly if brief else asyncio.to_thread)(run)

    async def turns(self, thread_id: str) -> list[Turn]:
        return await self.read(thread_id, lambda stored: stored.turns(stored.outline.spans))

    async def replay(self, thread_id: str, after: int = 0) -> AsyncGenerator[list[records.Numbered]]:
        """The stored records that spent a number past `after`, in batches."""
        from appserver.threads.rollout.replaying import replay

        if (thread := self.loaded.get(thread_id)) and not thread.rollout:
            return
        # Each batch is one small sequential read, which costs less than passing it from a thread.
        for batch in replay(await self._chain(thread_id), after):
            yield batch
            await asyncio.sleep(0)

    async def stored_end(self, thread_id: str) -> tuple[int, list[records.Numbered]]:
        """The number of the last stored event, and the records that will end what a crash left unfinished."""
        from appserver.threads.rollout.replaying import last_event_at_rest

        if last := await asyncio.to_thread(last_event_at_rest, await self._chain(thread_id)):
            return last, []
        return await self.read(thread_id, lambda stored: (stored.outline.last_event, self._closing(stored)))

    async def _chain(self, thread_id: str) -> Chain:
        from appserver.threads.reader import NOT_LOADED, Reader

        reader, thread = self.app.get(Reader), self.loaded.get(thread_id)
        path = thread and thread.rollout and thread.rollout.path
        return await asyncio.to_thread(lambda: reader.chain(path or reader.locate(ids.checked(thread_id), NOT_LOADED)))

    async def turn_boundary(self, thread_id: str, number: int) -> int:
        """A number before the start of the turn that holds `number`, and of every command that was running then."""
        return await self.read(
            thread_id, lambda s: max((each.before for each in s.outline.spans if each.number <= number), default=0)
        )

    async def last_sequence(self, thread_id: str) -> int:
        """Every stored record has a number up to this, and every later one a greater."""
        if thread := self.loaded.get(thread_id):
            return thread.sequence
        return await self.read(thread_id, lambda stored: stored.outline.numbering.spent, brief=True)

    def _closing(self, stored: StoredThread) -> list[records.Numbered]:
        """How a turn that died will end when its thread is next resumed, under the numbers that it will have then."""
        from appserver.threads.rollout.recovery import closing_records

        closing = closing_records(stored.chain, stored.outline)
        if not closing or is_held(self.app.home, stored.chain.origin.id):
            return []
        numbers = itertools.accumulate(map(records.width, closing), initial=stored.outline.numbering.spent + 1)
        return list(zip(numbers, closing, strict=False))

    def unload_when_idle(self, thread: LiveThread) -> None:
        if not thread.is_idle or self.loaded.get(thread.id) is not thread:
            return
        delay = _UNLOAD_SECONDS if thread.rollout else _UNLOAD_EPHEMERAL_SECONDS
        try:
            delay = float(thread.config().get("thread_unload_delay_secs", default=delay))
        except (RpcError, OSError, TypeError, ValueError):
            log.debug("the configuration gives no unload delay", thread=thread.id)
        self._cancel_timer(thread.id)
        self._timers[thread.id] = asyncio.get_running_loop().call_later(delay, self._unload_if_idle, thread)

    def _unload_if_idle(self, thread: LiveThread) -> None:
        del self._timers[thread.id]
        # A sub-agent stays for its parent, and a parent for the sub-agents that are still at work.
        if self._is_family_idle(thread) and thread.origin.parent_id not in self.loaded:
            self._begin_unload(thread, announced=True)
        elif thread.is_idle and (parent := self.loaded.get(thread.origin.parent_id or "")):
            self.unload_when_idle(parent)

    def _is_family_idle(self, thread: LiveThread) -> bool:
        children = (each for each in self.loaded.values() if each.origin.parent_id == thread.id)
        return thread.is_idle and not any(child.active_turn_id for child in children)

    def _cancel_timer(self, thread_id: str) -> None:
        if timer := self._timers.pop(thread_id, None):
            timer.cancel()

    async def unload(self, thread: LiveThread, *, announced: bool = True) -> None:
        self._begin_unload(thread, announced=announced)
        await self.settled(thread.id)

    def _begin_unload(self, thread: LiveThread, *, announced: bool) -> None:
        async def close() -> None:
            from appserver.threads.reader import Reader

            try:
                await thread.aclose()
            finally:
                del self._changing[thread.id]
            if thread.rollout:
                self.app.get(Reader).forget(thread.rollout.path)
            self.app.broadcast("thread/status/changed", {"threadId": thread.id, "status": {"type": "notLoaded"}})
            if announced:
                self.app.broadcast("thread/closed", {"threadId": thread.id})
            for child in [each for each in self.loaded.values() if each.origin.parent_id == thread.id]:
                self.unload_when_idle(child)

        if self.loaded.get(thread.id) is thread:
            del self.loaded[thread.id]
            self._cancel_timer(thread.id)
            self._changing[thread.id] = self.app.spawn(close())

    async def aclose(self) -> None:
        while self.loaded or not all(task.done() for task in self._changing.values()):
            threads, self.loaded = list(self.loaded.values()), {}
            for thread_id in list(self._timers):
                self._cancel_timer(thread_id)
            await asyncio.gather(*(thread.aclose() for thread in threads), *map(self.settled, list(self._changing)))
