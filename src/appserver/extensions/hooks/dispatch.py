"""Runs the trusted hooks of an event, tells clients, and keeps the context that they add."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from appserver.config.document import ConfigError
from appserver.extensions.documents import Json
from appserver.extensions.hooks.discovery import Discovery, verified
from appserver.extensions.hooks.handlers import run_hook
from appserver.extensions.hooks.hook import DEFAULT_CONTEXT_TOKENS, Hook, words
from appserver.extensions.hooks.outcome import Outcome
from appserver.providers.conversation import message
from appserver.runtime.clock import new_id, now_ms
from appserver.runtime.files import make_private_dirs, write_atomically
from appserver.runtime.text import abridge

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.config.settings import Config
    from appserver.threads.live import LiveThread

MAX_AT_ONCE = 16
MAX_IN_BACKGROUND = 64
_LAPSED = "plugin contents changed; hook approval required"
_ABOUT_THE_THREAD = ("SessionStart", "SessionEnd", "SubagentStart")
_WITHOUT_MODE = ("PreModelRequest", "PostModelRequest", "PreCompact", "PostCompact", "SessionEnd")


class Dispatcher:
    def __init__(self, thread: LiveThread) -> None:
        self._thread, self._discovery = thread, Discovery(thread.app)
        self._slots = asyncio.Semaphore(MAX_AT_ONCE)
        self._in_background = 0
        self._context: list[str] = []
        self._warned: set[str] = set()
        self.saved_outputs = os.path.join(thread.app.home, "appserver", "hook-outputs", thread.id)

    def declared(self, turn: TurnRun | None, event: str, subjects: Sequence[str] = ()) -> list[Hook]:
        thread = self._thread
        found = self._discovery.find(self._config(turn), thread.settings.disabled_plugin_ids)
        return [hook for hook in found.hooks if hook.enabled and hook.event == event and hook.matches(subjects)]

    async def fire(
        self, turn: TurnRun | None, event: str, fields: Json, subjects: Sequence[str] = (), about: str | None = None
    ) -> list[Outcome]:
        """Outcomes in the order of declaration. `about` is the id of the call or request that is at stake."""
        thread, hooks = self._thread, self.declared(turn, event, subjects)
        # Only a client can say this, for one thread. No file can.
        if (thread.config_overrides or {}).get("bypass_hook_trust") is not True:
            hooks = await self._trusted(hooks)
        if not hooks:
            return []
        given = self._common_fields(turn, event) | fields
        for hook in hooks:
            if hook.in_background:
                self._start_in_background(hook, given)
        awaited = [hook for hook in hooks if not hook.in_background]
        async with asyncio.TaskGroup() as group:
            runs = [group.create_task(self._run(turn, hook, given, about)) for hook in awaited]
        for hook, run in zip(awaited, runs, strict=True):
            await self._keep_context(hook, run.result())
        return [run.result() for run in runs]

    def _config(self, turn: TurnRun | None) -> Config:
        """As it is now, so that a plugin or a trust that is withdrawn stops counting within a turn."""
        try:
            return self._thread.config()
        except ConfigError:
            if not turn:
                raise
            return turn.config

    async def _trusted(self, hooks: list[Hook]) -> list[Hook]:
        due = await verified(self._thread.app, [hook for hook in hooks if hook.trust in ("trusted", "managed")])
        lapsed = [f"skipping {hook.key}: {_LAPSED}" for hook in due.hooks if hook.trust == "modified"]
        for warning in (*due.warnings, *lapsed):
            if warning not in self._warned:
                self._warned.add(warning)
                self._thread.notify("warning", {"message": warning})
        return [hook for hook in due.hooks if hook.trust != "modified"]

    def hand_over_context(self, turn: TurnRun) -> None:
        texts, self._context = self._context, []
        for text in texts:
            turn.add_context(message("developer", text))

    def _common_fields(self, turn: TurnRun | None, event: str) -> Json:
        thread, origin = self._thread, self._thread.origin
        settings = turn.settings if turn else thread.settings
        fields: Json = {
            "session_id": origin.session_id,
            "transcript_path": thread.rollout.path if thread.rollout else None,
            "cwd": settings.cwd,
            "hook_event_name": event,
        }
        if turn:
            fields |= {"model": settings.model} | ({} if event == "SessionStart" else {"turn_id": turn.id})
        if event not in _WITHOUT_MODE:
            fields["permission_mode"] = "bypassPermissions" if settings.approval_policy == "never" else "default"
        if origin.parent_id:
            fields |= {"agent_id": thread.id, "agent_type": origin.agent_role or "default"}
        return fields

    async def _run(self, turn: TurnRun | None, hook: Hook, given: Json, about: str | None) -> Outcome:
        run_id = ":".join(filter(None, (words(hook.event, "-"), str(hook.order), hook.origin.path, about)))
        outcome, turn_id = Outcome(hook.event, run_id), turn.id if turn else None
        async with self._slots:
            started = now_ms()
            run = {"id": run_id, **hook.summary(), "executionMode": "sync", "startedAt": started // 1000}
            run["scope"] = "thread" if hook.event in _ABOUT_THE_THREAD else "turn"
            pending: Json = {"status": "running", "completedAt": None, "durationMs": None, "entries": []}
            self._thread.notify("hook/started", {"turnId": turn_id, "run": run | pending})
            try:
                await run_hook(self._thread, hook, given, outcome)
            except asyncio.CancelledError:
                outcome.fail("the turn ended before the hook did")
                raise
            finally:
                run |= {"status": outcome.status, "completedAt": now_ms() // 1000, "durationMs": now_ms() - started}
                self._thread.notify("hook/completed", {"turnId": turn_id, "run": run | {"entries": outcome.entries}})
        return outcome

    def _start_in_background(self, hook: Hook, given: Json) -> None:
        async def run() -> None:
            try:
                await run_hook(self._thread, hook, given, outcome := Outcome(hook.event, hook.key))
                await self._keep_context(hook, outcome)
            finally:
                self._in_background -= 1
            for entry in outcome.entries:
                if entry["kind"] in ("warning", "error"):
                    self._thread.notify("warning", {"message": entry["text"]})

        if self._in_background < MAX_IN_BACKGROUND:
            self._in_background += 1
            self._thread.spawn(run())
        else:
            self._thread.notify("warning", {"message": f"skipped {hook.key}: {MAX_IN_BACKGROUND} hooks are running"})

    async def _keep_context(self, hook: Hook, outcome: Outcome) -> None:
        if outcome.context and outcome.status != "failed":
            self._context.append(await self.fitted(outcome.context, hook.context_tokens))

    async def fitted(self, text: str, tokens: int | None = None) -> str:
        """Text past the limit goes to a file that the model may read. A limit of 0 is none."""
        limit = 4 * (DEFAULT_CONTEXT_TOKENS if tokens is None else tokens)
        if not limit or len(text) <= limit:
            return text
        path = os.path.join(self.saved_outputs, f"{new_id()}.txt")
        try:
            make_private_dirs(self.saved_outputs)
            await asyncio.to_thread(write_atomically, path, text.encode(), private=True)
        except OSError:
            return abridge(text, limit)
        return f"{abridge(text, limit)}\n\nFull hook output saved to: {path}"
