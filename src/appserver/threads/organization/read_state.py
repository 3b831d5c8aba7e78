"""Where the unread part of each thread begins."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import orjson

from appserver.protocol.errors import RpcError
from appserver.runtime import log
from appserver.runtime.clock import new_id
from appserver.threads import codex_state
from appserver.threads.user_state import UserState, Values

if TYPE_CHECKING:
    from appserver.protocol.threads import ThreadReadState
    from appserver.runtime.app import App

_KEY = "readState"
# What a turn changes is saved a moment later, so that turns wait for one sync and not two.
_SAVE_SECONDS = 0.5


class ReadStates:
    closes_last = True

    def __init__(self, app: App) -> None:
        self._app, self._state = app, app.get(UserState)
        self._unsaved: dict[str, ThreadReadState] = {}
        self._saver: asyncio.Task[None] | None = None
        self._writing = asyncio.Lock()

    def of(self, thread_ids: Sequence[str]) -> dict[str, ThreadReadState]:
        """Blocks, briefly."""
        unsaved = self._unsaved.copy()
        found = {each: values[_KEY] for each, values in self._state.of(thread_ids, [_KEY]).items()} | unsaved
        if missing := [each for each in thread_ids if each not in found]:
            sql = "SELECT r.* FROM json_each(?) JOIN thread_read_receipts r ON thread_id = value"
            for row in codex_state.query(self._app, sql, [orjson.dumps(missing).decode()]):
                found[row["thread_id"]] = {
                    "firstUnread": _position(row["first_unread_turn"]),
                    "revision": row["revision"],
                }
        return {each: found.get(each) or {"firstUnread": None, "revision": f"initial:{each}"} for each in thread_ids}

    def turn_ended(self, thread_id: str, turn_id: str, *, is_first: bool) -> None:
        """A thread's first turn has nothing to look up, so a new server answers it without opening a database."""
        # A turn must end even when the database cannot be read.
        with contextlib.suppress(RpcError, OSError):
            earlier = None if is_first else self._current(thread_id)["firstUnread"]
            self._change(thread_id, earlier or _position(turn_id))

    def reverted(self, thread_id: str, turn_ids: Sequence[str]) -> None:
        first: Any = self._current(thread_id)["firstUnread"]
        self._change(thread_id, None if first and first.get("turnId") in turn_ids else first)

    def forget(self, thread_id: str) -> None:
        self._unsaved.pop(thread_id, None)

    async def mark(self, thread_id: str, *, read: bool, expected: str) -> ThreadReadState:
        """Refused unless the client has seen the latest state, so that no unseen turn is marked as read."""
        state: ThreadReadState = {"firstUnread": None if read else _position(""), "revision": new_id()}

        def write(values: Values) -> None:
            if (current := self._current(thread_id))["revision"] != expected:
                raise RpcError("read state changed", data={"reason": "readStateConflict", "readState": current})
            values.set(thread_id, _KEY, state)

        async with self._writing:
            await self._state.transact(write)
            if (later := self._unsaved.get(thread_id)) and later["revision"] != expected:
                return later
            self.forget(thread_id)
        return state

    def _current(self, thread_id: str) -> ThreadReadState:
        return self._unsaved.get(thread_id) or self.of([thread_id])[thread_id]

    def _change(self, thread_id: str, first_unread: Any) -> None:
        state = self._unsaved[thread_id] = {"firstUnread": first_unread, "revision": new_id()}
        self._app.broadcast("thread/readState/changed", {"threadId": thread_id, "readState": state})
        if not self._saver or self._saver.done():
            self._saver = self._app.spawn(self._save_soon())

    async def _save_soon(self) -> None:
        while self._unsaved:
            await asyncio.sleep(_SAVE_SECONDS)
            if not await self._save():
                return

    async def _save(self) -> bool:
        async with self._writing:
            saving = self._unsaved.copy()

            def write(values: Values) -> None:
                for thread_id, state in saving.items():
                    values.set(thread_id, _KEY, state)

            try:
                await self._state.transact(write)
            except (RpcError, OSError) as error:
                log.warning("cannot save which threads are unread", cause=str(error))
                return False
            self._unsaved = {each: state for each, state in self._unsaved.items() if saving.get(each) is not state}
        return True

    async def aclose(self) -> None:
        if self._unsaved:
            await self._save()


def _position(turn_id: str | None) -> Any:
    """As in Codex's database, the empty id stands for the start of the thread."""
    if turn_id is None:
        return None
    return {"type": "turn", "turnId": turn_id} if turn_id else {"type": "threadStart"}
