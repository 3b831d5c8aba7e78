"""Folds records into a thread's state. Live and stored threads both go through here, so they cannot disagree."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from appserver.threads import records

if TYPE_CHECKING:
    from appserver.protocol.items import ThreadItem
    from appserver.protocol.turns import ThreadTokenUsage, Turn
    from appserver.threads.settings import Settings

# The provider stores nothing for us, so it would not know these.
_NOT_FOR_THE_MODEL = ("id", "status", "internal_chat_message_metadata_passthrough")


class History:
    def __init__(self) -> None:
        self.settings: Settings | None = None
        self.usage: ThreadTokenUsage | None = None
        self.preview = ""
        # What the model sees. Appended to in place; replaced by a new list when earlier items change.
        self.context: list[dict[str, Any]] = []
        self._turns: dict[str, Turn] = {}
        self._items: dict[str, dict[str, ThreadItem]] = {}

    def apply(self, record: records.Record) -> None:
        match record:
            case records.SettingsApplied(settings):
                self.settings = settings
            case records.TurnStarted(turn) | records.TurnEnded(turn):
                self._turns[turn["id"]] = turn
            case records.ItemStarted(turn_id, item) | records.ItemCompleted(turn_id, item):
                self._items.setdefault(turn_id, {})[item["id"]] = item
                if not self.preview and item["type"] == "userMessage":
                    self.preview = "".join(part["text"] for part in item["content"] if part["type"] == "text")
            case records.ContextAdded(_, added):
                self.context.append({key: value for key, value in added.items() if key not in _NOT_FOR_THE_MODEL})
            case records.ContextReplaced(items, _):
                self.context = list(items)
            case records.UsageCounted(_, usage):
                self.usage = usage

    def turns(self) -> list[Turn]:
        return [
            {**turn, "items": list(self._items.get(turn_id, {}).values()), "itemsView": "full"}
            for turn_id, turn in self._turns.items()
        ]
