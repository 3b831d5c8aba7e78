"""How a model's items look to a client while they stream."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from appserver.providers.conversation import Item, TextDeltas, message, text_of
from appserver.runtime.clock import new_id

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.items import AgentMessageThreadItem


class Shown:
    """One item of a response, from its first event to its last."""

    def __init__(self, turn: TurnRun, item: Item) -> None:
        self.turn, self.first = turn, item
        self.id: str = item.get("id") or new_id()

    def stream(self, deltas: TextDeltas) -> None:
        pass

    def partial(self) -> Item:
        """The item as far as it came."""
        return self.first

    def finish(self, item: Item) -> None:
        pass


class HiddenMessage(Shown):
    def __init__(self, turn: TurnRun, item: Item) -> None:
        super().__init__(turn, item)
        self._texts: list[str] = []

    def stream(self, deltas: TextDeltas) -> None:
        if deltas.kind == "message":
            self._texts += deltas.texts
            self.take(deltas.texts)

    def take(self, texts: list[str]) -> None:
        pass

    def partial(self) -> Item:
        return message("assistant", "".join(self._texts))


class ShownMessage(HiddenMessage):
    def __init__(self, turn: TurnRun, item: Item) -> None:
        super().__init__(turn, item)
        self._item = turn.start_item(agent_message(self.id, "", item.get("phase")))

    def take(self, texts: list[str]) -> None:
        self.turn.stream("item/agentMessage/delta", self.id, texts)

    def finish(self, item: Item) -> None:
        self._item["text"] = text_of(item)
        self._item["phase"] = item.get("phase", self._item["phase"])
        self.turn.complete_item(self._item)


class ShownReasoning(Shown):
    def __init__(self, turn: TurnRun, item: Item) -> None:
        super().__init__(turn, item)
        blank: Any = {"type": "reasoning", "id": self.id, "summary": [], "content": []}
        self._item = turn.start_item(blank)
        self._parts: dict[str, dict[int, list[str]]] = {"summary": {}, "content": {}}

    def stream(self, deltas: TextDeltas) -> None:
        kind, part, texts = deltas
        if kind == "reasoning":
            self.turn.stream("item/reasoning/textDelta", self.id, texts, contentIndex=part)
            self._parts["content"].setdefault(part, []).extend(texts)
        elif kind == "summary":
            if part not in self._parts["summary"]:
                self.turn.notify("item/reasoning/summaryPartAdded", {"itemId": self.id, "summaryIndex": part})
            self.turn.stream("item/reasoning/summaryTextDelta", self.id, texts, summaryIndex=part)
            self._parts["summary"].setdefault(part, []).extend(texts)

    def partial(self) -> Item:
        return {field: [{"text": "".join(texts)} for texts in parts.values()] for field, parts in self._parts.items()}

    def finish(self, item: Item) -> None:
        for field in self._parts:
            self._item[field] = [part["text"] for part in item.get(field) or ()]
        self.turn.complete_item(self._item)


class ShownSearch(Shown):
    def __init__(self, turn: TurnRun, item: Item) -> None:
        super().__init__(turn, item)
        blank: Any = {"type": "webSearch", "id": self.id, **_search(item), "results": None}
        self._item = turn.start_item(blank)

    def finish(self, item: Item) -> None:
        self.turn.complete_item(self._item | _search(item))


def _search(item: Item) -> dict[str, Any]:
    action = item.get("action") or {}
    url, pattern, queries = action.get("url"), action.get("pattern"), action.get("queries")
    match action.get("type"):
        case "search":
            shown = {"type": "search", "query": action.get("query"), "queries": queries}
            return {"query": action.get("query") or ", ".join(queries or ()), "action": shown}
        case "open_page":
            return {"query": url or "", "action": {"type": "openPage", "url": url}}
        case "find_in_page":
            return {"query": f"'{pattern}' in {url}", "action": {"type": "findInPage", "url": url, "pattern": pattern}}
    return {"query": "", "action": {"type": "other"}}


def agent_message(item_id: str, text: str, phase: Any = None) -> AgentMessageThreadItem:
    return {
        "type": "agentMessage",
        "moderation": None,
        "id": item_id,
        "text": text,
        "phase": phase,
        "memoryCitation": None,
        "delivery": None,
        "questions": None,
    }


SHOWN: dict[str, type[Shown]] = {"message": ShownMessage, "reasoning": ShownReasoning, "web_search_call": ShownSearch}
