"""Decides which threads are remembered, and keeps their notes and the summary up to date."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from appserver.agent.memory import distilling
from appserver.agent.memory.folder import Folder
from appserver.config.store import ConfigStore
from appserver.protocol.errors import RpcError, TurnFailure
from appserver.providers.complete import complete
from appserver.providers.provider import Provider
from appserver.runtime import log
from appserver.runtime.clock import new_id, now_ms
from appserver.runtime.secrets import without_secrets
from appserver.threads import labels
from appserver.threads.registry import Threads
from appserver.threads.user_state import UserState, Values

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.config.settings import Config
    from appserver.runtime.app import App

# Keys of a thread's state: its latest turn, and the latest turn that was distilled.
_LATEST, _DISTILLED = "memoryLatest", "memoryDistilled"
# The owner of the rest: when memory was last reset, which notes the summary holds, and who is at work on it.
_OWNER, _RESET, _SUMMARIZED, _LEASE = "memory", "memoryReset", "memorySummarized", "memoryLease"
_LEASE_SECONDS = 600
_HOUR_MS = 3_600_000
_CHARS_PER_TOKEN = 2


def setting(config: Config, name: str, default: Any) -> Any:
    value = config.get("memories", name, default=default)
    if type(value) is not type(default):
        raise RpcError(f"failed to load configuration: memories.{name} must be like `{str(default).lower()}`")
    return value


class Keeper:
    def __init__(self, app: App) -> None:
        self._app, self._state = app, app.get(UserState)
        self.folder = Folder(app.home)
        self._task: asyncio.Task[None] | None = None

    def summarized_count(self) -> int:
        return len(self._state.get(_OWNER, _SUMMARIZED) or ())

    async def note_turn(self, turn: TurnRun) -> None:
        settings = turn.settings
        latest = {"turn": turn.id, "ms": now_ms(), "provider": settings.provider, "model": settings.model}
        await self._state.set(turn.thread.id, _LATEST, latest | {"cwd": settings.cwd})

    async def set_mode(self, thread_id: str, mode: str) -> None:
        def change(values: Values) -> None:
            values.set(thread_id, labels.MEMORY_MODE, mode)
            self._forget_unwanted(values)

        await self._state.transact(change)

    async def reset(self) -> None:
        def forget(values: Values) -> None:
            self.folder.clear()
            values.set(_OWNER, _RESET, new_id())
            values.set(_OWNER, _SUMMARIZED, None)
            for key in (_LATEST, _DISTILLED):
                for thread_id in values.all(key):
                    values.set(thread_id, key, None)

        await self._state.transact(forget)

    async def catch_up(self, turn: TurnRun) -> None:
        """Forgets at once, and learns in the background from threads other than this turn's."""
        await self._state.transact(self._forget_unwanted)
        if not self._task or self._task.done():
            self._task = self._app.spawn(self._catch_up(turn))

    async def _catch_up(self, turn: TurnRun) -> None:
        try:
            if not await self._state.transact(self._take_lease):
                return
            try:
                async with asyncio.timeout(_LEASE_SECONDS):
                    for thread_id, latest in await asyncio.to_thread(self._due, turn):
                        await self._distil(turn.config, thread_id, latest)
                    await self._summarize(turn)
            finally:
                await self._state.set(_OWNER, _LEASE, None)
        except (TurnFailure, RpcError, OSError) as error:
            log.warning("memories were not brought up to date", cause=str(error))

    def _take_lease(self, values: Values) -> bool:
        """Keeps several servers on one home from paying for the same work."""
        if free := (values.get(_OWNER, _LEASE) or 0) < now_ms():
            values.set(_OWNER, _LEASE, now_ms() + _LEASE_SECONDS * 1000)
        return free

    def _forget_unwanted(self, values: Values) -> None:
        """Drops the notes of threads that were deleted or disabled, and a summary that draws on one."""
        for thread_id in self.folder.noted() - self._wanted(values):
            self.folder.write_note(thread_id, None)
            values.set(thread_id, _DISTILLED, None)
        if not self.folder.noted().issuperset(values.get(_OWNER, _SUMMARIZED) or ()):
            self.folder.write_summary("")
            values.set(_OWNER, _SUMMARIZED, None)

    def _wanted(self, values: Values) -> set[str]:
        return values.all(_LATEST).keys() - labels.not_to_remember(self._app)

    def _due(self, turn: TurnRun) -> list[tuple[str, Any]]:
        newest = now_ms() - setting(turn.config, "min_rollout_idle_hours", 6) * _HOUR_MS
        oldest = now_ms() - setting(turn.config, "max_rollout_age_days", 10) * 24 * _HOUR_MS
        barred, distilled = labels.not_to_remember(self._app), self._state.all(_DISTILLED)
        due = [
            (thread_id, latest)
            for thread_id, latest in self._state.all(_LATEST).items()
            if thread_id != turn.thread.id and thread_id not in barred
            if oldest <= latest["ms"] <= newest and distilled.get(thread_id) != latest["turn"]
        ]
        return sorted(due, key=lambda each: (each[1].get("failed", 0), -each[1]["ms"]))[
            : setting(turn.config, "max_rollouts_per_startup", 2)
        ]

    async def _distil(self, config: Config, thread_id: str, latest: Any) -> None:
        reset, text = self._state.get(_OWNER, _RESET), ""
        try:
            # Turn ids sort by time, so what was said before a reset stays forgotten.
            turns = [turn for turn in await self._app.get(Threads).turns(thread_id) if turn["id"] > (reset or "")]
            cautious = setting(config, "disable_on_external_context", False)
            if turns and not (cautious and distilling.used_external_context(turns)):
                # The thread goes only to the provider that has seen it already.
                provider = Provider(self._app, self._app.get(ConfigStore).load(), latest["provider"])
                model = setting(config, "extract_model", latest["model"])
                request = await asyncio.to_thread(distilling.note_request, model, turns, _budget(provider, model))
                text = without_secrets((await complete(provider, request))[0]).strip()
        except (TurnFailure, RpcError) as error:
            log.warning("a thread was not distilled", thread=thread_id, cause=str(error))
            # It goes to the back of the line, so that it cannot hold up the others.
            await self._state.update(thread_id, _LATEST, lambda now: now and now | {"failed": now_ms()})
            return
        note = f"Project: {latest['cwd']}\n\n{text[: distilling.MAX_NOTE_CHARS]}\n"

        def keep(values: Values) -> None:
            if thread_id in self._wanted(values):
                self.folder.write_note(thread_id, None if text.strip(".") in ("", "NONE") else note)
                values.set(thread_id, _DISTILLED, latest["turn"])

        await self._unless_reset(reset, keep)

    async def _summarize(self, turn: TurnRun) -> None:
        reset, distilled, noted = self._state.get(_OWNER, _RESET), self._state.all(_DISTILLED), self.folder.noted()
        newest = sorted(noted & distilled.keys(), key=distilled.__getitem__, reverse=True)
        sources = {
            each: distilled[each] for each in newest[: setting(turn.config, "max_raw_memories_for_consolidation", 256)]
        }
        if not sources or sources == self._state.get(_OWNER, _SUMMARIZED):
            return
        model = setting(turn.config, "consolidation_model", turn.settings.model)
        notes = await asyncio.to_thread(lambda: {each: self.folder.note(each) for each in sources})
        text, _ = await complete(turn.provider, distilling.summary_request(model, notes, _budget(turn.provider, model)))

        def keep(values: Values) -> None:
            if text.strip() and sources.keys() <= self._wanted(values):
                self.folder.write_summary(without_secrets(text))
                values.set(_OWNER, _SUMMARIZED, sources)

        await self._unless_reset(reset, keep)

    async def _unless_reset(self, reset: str | None, keep: Callable[[Values], None]) -> None:
        """Files change only inside a transaction, so a reset in any process comes wholly before or after."""
        await self._state.transact(lambda values: keep(values) if values.get(_OWNER, _RESET) == reset else None)


def _budget(provider: Provider, model: str) -> int:
    return min(provider.context_window(model) * _CHARS_PER_TOKEN, 200_000)
