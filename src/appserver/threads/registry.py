"""The threads that are loaded, and how one comes to be."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.threads import rollout
from appserver.threads.history import History
from appserver.threads.live import LiveThread

if TYPE_CHECKING:
    from appserver.runtime.app import App
    from appserver.threads.settings import Origin, Settings


class Threads:
    def __init__(self, app: App) -> None:
        self._app = app
        self.loaded: dict[str, LiveThread] = {}

    def live(self, thread_id: str) -> LiveThread:
        if thread := self.loaded.get(thread_id):
            return thread
        raise RpcError(f"thread not found: {thread_id}")

    def create(self, origin: Origin, settings: Settings, *, ephemeral: bool = False) -> LiveThread:
        writer = None if ephemeral else rollout.RolloutWriter(rollout.path_for(self._app.home, origin))
        if writer:
            writer.append(origin)
        thread = LiveThread(self._app, origin, History(), writer)
        thread.apply_settings(settings)
        self.loaded[thread.id] = thread
        return thread

    async def resume(self, thread_id: str) -> LiveThread:
        if thread_id not in self.loaded:
            path, origin, history = await asyncio.to_thread(self.read, thread_id)
            self.loaded[thread_id] = LiveThread(self._app, origin, history, rollout.RolloutWriter(path))
        return self.loaded[thread_id]

    def read(self, thread_id: str) -> tuple[str, Origin, History]:
        import glob

        for path in glob.iglob(f"{glob.escape(self._app.home)}/sessions/*/*/*/*-{glob.escape(thread_id)}.jsonl"):
            origin, stored = rollout.read(path)
            history = History()
            for record in stored:
                history.apply(record)
            return path, origin, history
        raise RpcError(f"no rollout found for thread id {thread_id}")

    async def unload(self, thread: LiveThread) -> None:
        if self.loaded.pop(thread.id, None):
            await thread.aclose()
            self._app.broadcast("thread/status/changed", {"threadId": thread.id, "status": {"type": "notLoaded"}})
            self._app.broadcast("thread/closed", {"threadId": thread.id})

    async def aclose(self) -> None:
        threads, self.loaded = list(self.loaded.values()), {}
        await asyncio.gather(*(thread.aclose() for thread in threads))
