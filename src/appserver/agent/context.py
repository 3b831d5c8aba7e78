"""Keeps the model's standing context current by appending to it, never by rewriting it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.providers.conversation import Item, message

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.threads.live import LiveThread

_WITHDRAWN = "The earlier text under this tag no longer applies."


class StandingContext:
    def __init__(self, thread: LiveThread) -> None:
        self._thread = thread
        self._context: list[Item] | None = None
        self._sent: dict[str, str] = {}

    def was_dropped(self) -> bool:
        """Whether a compaction or a revert has replaced the context since the last refresh."""
        return self._context is not self._thread.history.context

    async def refresh(self, turn: TurnRun) -> None:
        sections = [section for capability in turn.capabilities for section in await capability.sections(turn)]
        if self.was_dropped():
            self._context = self._thread.history.context
            self._sent = _latest_by_tag(self._context)
        for tag, role, text in sections:
            wrapped = f"<{tag}>\n{text or _WITHDRAWN}\n</{tag}>"
            if (text or tag in self._sent) and self._sent.get(tag) != wrapped:
                turn.add_context(message(role, wrapped))
                self._sent[tag] = wrapped


def _latest_by_tag(context: list[Item]) -> dict[str, str]:
    parts = (part for item in context if item.get("role") in ("developer", "user") for part in item["content"])
    texts = (part.get("text", "") for part in parts)
    return {text[1 : text.find(">", 0, 80)]: text for text in texts if text.startswith("<") and ">" in text[:80]}
