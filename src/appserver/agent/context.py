"""Keeps the model's standing context current by appending to it, never by rewriting it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from appserver.agent.transcript import unasked_output
from appserver.providers.conversation import Item, message

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.turns import AdditionalContextEntry

_WITHDRAWN = "The earlier text under this tag no longer applies."


class StandingContext:
    def __init__(self, _owner: object = None) -> None:
        self._context: list[Item] | None = None
        self._sent: dict[str, str] = {}
        self._sections: list[Item] = []
        self._from_client: dict[str, Item] = {}

    def was_dropped(self, turn: TurnRun) -> bool:
        """Whether a compaction or a revert has replaced the context since the last refresh."""
        return self._context is not turn.context

    def current(self) -> list[Item]:
        """All that a new context must begin with."""
        return [*self._sections, *self._from_client.values()]

    async def refresh(self, turn: TurnRun) -> None:
        sections = [section for capability in turn.capabilities for section in await capability.sections(turn)]
        if self.was_dropped(turn):
            self._context = turn.context
            self._sent = _latest_by_tag(self._context)
            self._from_client = {key: item for key, item in self._from_client.items() if item in self._context}
        self._sections = []
        for tag, role, text in sections:
            if not text and tag not in self._sent:
                continue
            item = message(role, wrapped := tagged(tag, text or _WITHDRAWN))
            if text:
                self._sections.append(item)
            if self._sent.get(tag) != wrapped:
                turn.add_context(item)
                self._sent[tag] = wrapped

    def take_from_client(self, turn: TurnRun, entries: Mapping[str, AdditionalContextEntry]) -> None:
        """Replaces the client's set of fragments. The model is sent those that changed."""
        before, self._from_client = self._from_client, {}
        for key, entry in sorted(entries.items()):
            if entry["kind"] == "application":
                item = message("developer", f"<{key}>{entry['value']}</{key}>")
            else:
                item = unasked_output(entry.get("name") or key, entry["value"])
            self._from_client[key] = item
            if before.get(key) != item:
                turn.add_context(item)


def tagged(tag: str, text: str) -> str:
    return f"<{tag}>\n{text}\n</{tag}>"


def _latest_by_tag(context: list[Item]) -> dict[str, str]:
    parts = (part for item in context if item.get("role") in ("developer", "user") for part in item.get("content", ()))
    texts = (part.get("text", "") for part in parts)
    return {text[1 : text.find(">", 0, 80)]: text for text in texts if text.startswith("<") and ">" in text[:80]}
