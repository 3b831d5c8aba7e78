"""Folds records into what a thread needs for its next turn. Live and stored threads both go through here."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Iterator
from functools import reduce
from typing import TYPE_CHECKING, Any

from appserver.threads import records
from appserver.threads.rollout.items import text_of

if TYPE_CHECKING:
    from appserver.protocol.turns import ThreadTokenUsage
    from appserver.threads.settings import Settings

MAX_PREVIEW_CHARS = 4096
# The provider stores nothing for us, so it would not know these.
_NOT_FOR_THE_MODEL = ("id", "status", "internal_chat_message_metadata_passthrough")
# Rollouts hold other items too, such as `ghost_snapshot`, for which a provider would refuse every request.
_SENT_TYPES = frozenset(
    """message agent_message reasoning function_call function_call_output custom_tool_call custom_tool_call_output
    local_shell_call tool_search_call tool_search_output web_search_call image_generation_call additional_tools
    compaction context_compaction configuration_update""".split()  # noqa: SIM905
)
# Codex's, so that each server reads the other's notes.
GOAL_NOTE_OPENING = '<codex_internal_context source="user_goal">'


class History:
    """Past turns are not kept here: they are read from the rollout when a client asks."""

    def __init__(self, stored: Iterator[records.Record] | None = None) -> None:
        """`stored` gives the earlier changes to the context, without I/O. They are taken when it is first needed."""
        self.settings: Settings | None = None
        self.usage: ThreadTokenUsage | None = None
        self.usage_turn_id = ""
        self.last_turn_id = self.preview = ""
        self._context: list[dict[str, Any]] = []
        self._stored, self._restoring = stored, threading.Lock()
        # Changes that came before the stored ones were all taken, since a commit must not wait for those.
        self._later: list[records.Record] = []

    @property
    def context(self) -> list[dict[str, Any]]:
        """What the model sees. Appended to in place; replaced by a new list when earlier items change.

        On the event loop and outside a turn, await `restored` first.
        """
        if self._stored:
            self._restore()
        if self._later:
            self._context, self._later = reduce(_changed, self._later, self._context), []
        return self._context

    @context.setter
    def context(self, items: list[dict[str, Any]]) -> None:
        with self._restoring:
            self._context, self._stored, self._later = items, None, []

    async def restored(self) -> None:
        """After this, `context` does not block."""
        if self._stored:
            await asyncio.to_thread(self._restore)

    def _restore(self) -> None:
        with self._restoring:
            self._context, self._stored = reduce(_changed, self._stored or (), self._context), None

    def apply(self, record: records.Record) -> None:
        if type(record) is records.ContextAdded or type(record) is records.ContextReplaced:
            if self._stored:
                self._later.append(record)
            else:
                self._context = _changed(self.context, record)
        elif type(record) is records.ItemCompleted:
            self.preview = self.preview or preview_of(record.item)
        elif type(record) is records.TurnStarted:
            self.last_turn_id = record.turn["id"]
        elif type(record) is records.UsageCounted:
            self.usage_turn_id, self.usage = record
        elif type(record) is records.SettingsApplied:
            self.settings = record.settings


def is_goal_note(item: dict[str, Any]) -> bool:
    """Whether it tells what the user in person did to the thread's goal."""
    match item:
        case {"role": "user", "content": [{"text": str(text)}]}:
            return text.startswith(GOAL_NOTE_OPENING)
    return False


def _changed(context: list[dict[str, Any]], record: records.Record) -> list[dict[str, Any]]:
    if type(record) is records.ContextReplaced:
        return [_for_the_model(item) for item in record.items if item["type"] in _SENT_TYPES]
    if type(record) is records.ContextAdded and record.item["type"] in _SENT_TYPES:
        context.append(_for_the_model(record.item))
    return context


def _for_the_model(item: dict[str, Any]) -> dict[str, Any]:
    item = item.copy()
    if item["type"] == "tool_search_output":
        # Codex cannot read one without its status, and a compaction or a sub-agent stores the context again.
        return {key: value for key, value in item.items() if key == "status" or key not in _NOT_FOR_THE_MODEL}
    for key in _NOT_FOR_THE_MODEL:
        item.pop(key, None)
    return item


def preview_of(item: Any) -> str:
    if item["type"] != "userMessage":
        return ""
    has_image = any(part["type"] in ("image", "localImage") for part in item["content"])
    return text_of(item).strip()[:MAX_PREVIEW_CHARS] or ("[Image]" if has_image else "")
