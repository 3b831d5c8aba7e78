"""Folds records into what a thread needs for its next turn. Live and stored threads both go through here."""

from __future__ import annotations

import threading
from collections.abc import Iterator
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

    @property
    def is_restored(self) -> bool:
        return not self._stored

    @property
    def context(self) -> list[dict[str, Any]]:
        """What the model sees. Appended to in place; replaced by a new list when earlier items change."""
        if self._stored:
            self.restore_context()
        return self._context

    @context.setter
    def context(self, items: list[dict[str, Any]]) -> None:
        with self._restoring:
            self._context, self._stored = items, None

    def restore_context(self) -> None:
        """Any thread may call this, to spare the first user of `context` the wait."""
        with self._restoring:
            for record in self._stored or ():
                self._context = _changed(self._context, record)
            self._stored = None

    def apply(self, record: records.Record) -> None:
        if type(record) is records.ContextAdded or type(record) is records.ContextReplaced:
            self.context = _changed(self.context, record)
        elif type(record) is records.ItemCompleted:
            self.preview = self.preview or preview_of(record.item)
        elif type(record) is records.TurnStarted:
            self.last_turn_id = record.turn["id"]
        elif type(record) is records.UsageCounted:
            self.usage_turn_id, self.usage = record
        elif type(record) is records.SettingsApplied:
            self.settings = record.settings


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
