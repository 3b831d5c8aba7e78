"""One model response, shown as it arrives and asked for again when its stream breaks."""

from __future__ import annotations

import asyncio
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from appserver.agent.tool import ToolCall
from appserver.protocol.errors import TurnFailure
from appserver.providers.conversation import (
    Completed,
    Item,
    ItemAdded,
    ItemDone,
    ModelError,
    ModelEvent,
    ModelRequest,
    TextDeltas,
    message,
    text_of,
)
from appserver.providers.failures import backoff
from appserver.runtime.clock import new_id

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun

_CALLS = ("function_call", "custom_tool_call")


async def sample(turn: TurnRun, request: ModelRequest) -> list[ToolCall]:
    """The calls of a whole response. Those of a broken one never run, so a retry cannot run one twice."""
    attempt, retries = 0, turn.provider.stream_retries
    while True:
        response = _Response(turn)
        try:
            async with aclosing(turn.provider.stream(request)) as batches:
                async for events in batches:
                    for event in events:
                        response.take(event)
                    await turn.thread.room()
        except BaseException as error:
            response.close_open_item()
            if not (isinstance(error, ModelError) and error.retryable and attempt < retries):
                response.keep_what_was_said()
                raise
            notice = TurnFailure(f"Reconnecting... {attempt + 1}/{retries}", error.info, error.message)
            turn.notify("error", {"error": notice.view(), "willRetry": True})
            await asyncio.sleep(backoff(error, attempt))
            attempt += 1
        else:
            return response.commit()


class _Response:
    def __init__(self, turn: TurnRun) -> None:
        self._turn = turn
        self._done: dict[str, Item] = {}
        self._said: list[str] = []
        self._completed: Completed | None = None
        self._open: Any = None
        self._streamed: dict[tuple[str, int], list[str]] = {}

    def take(self, event: ModelEvent) -> None:
        match event:
            case TextDeltas():
                self._stream(event)
            case ItemAdded(item) if item.get("id") not in self._done:
                self._begin(item)
            case ItemDone(item) if (key := item.get("call_id") or item.get("id") or new_id()) not in self._done:
                self._done[key] = item
                self._finish(item)
            case Completed():
                self._completed = event

    def commit(self) -> list[ToolCall]:
        self.close_open_item()
        calls = [ToolCall.of(item) for item in self._done.values() if item["type"] in _CALLS]
        for item in self._done.values():
            self._turn.add_context(item)
        if self._completed and self._completed.usage:
            self._turn.count_usage(self._completed.usage)
        return calls

    def keep_what_was_said(self) -> None:
        for text in filter(None, self._said):
            self._turn.add_context(message("assistant", text))

    def close_open_item(self) -> None:
        """Completes an item that the stream left unfinished, with the text that the client has seen."""
        if self._open:
            parts = [(kind, {"text": "".join(texts)}) for (kind, _), texts in self._streamed.items()]
            summary = [part for kind, part in parts if kind == "summary"]
            self._complete({"summary": summary, "content": [part for kind, part in parts if kind != "summary"]})

    def _begin(self, item: Item) -> None:
        shown: Any = _blank(item)
        if shown and not (self._open and self._open["id"] == shown["id"]):
            self.close_open_item()
            self._open = self._turn.start_item(shown)

    def _stream(self, deltas: TextDeltas) -> None:
        kind, part, texts = deltas
        if not self._open or (self._open["type"] == "agentMessage") != (kind == "message"):
            return
        turn, item_id = self._turn, self._open["id"]
        if kind == "message":
            turn.stream("item/agentMessage/delta", item_id, texts)
        elif kind == "reasoning":
            turn.stream("item/reasoning/textDelta", item_id, texts, contentIndex=part)
        else:
            if (kind, part) not in self._streamed:
                turn.notify("item/reasoning/summaryPartAdded", {"itemId": item_id, "summaryIndex": part})
            turn.stream("item/reasoning/summaryTextDelta", item_id, texts, summaryIndex=part)
        self._streamed.setdefault((kind, part), []).extend(texts)

    def _finish(self, item: Item) -> None:
        if shown := _blank(item):
            if not (self._open and self._open["type"] == shown["type"]):
                self._begin(item)
            self._complete(item)

    def _complete(self, item: Item) -> None:
        shown, self._open, self._streamed = self._open, None, {}
        if shown["type"] == "agentMessage":
            shown["text"] = text_of(item)
            shown["phase"] = item.get("phase", shown["phase"])
            self._said.append(shown["text"])
        else:
            for field in ("summary", "content"):
                shown[field] = [part["text"] for part in item.get(field) or ()]
        self._turn.complete_item(shown)


def _blank(item: Item) -> dict[str, Any] | None:
    """What a client sees of a model's item before any text, if it sees the item at all."""
    if item["type"] == "reasoning":
        return {"type": "reasoning", "id": item.get("id") or new_id(), "summary": [], "content": []}
    if item["type"] == "message":
        return agent_message(item.get("id") or new_id(), "", item.get("phase"))
    return None


def agent_message(item_id: str, text: str, phase: str | None = None) -> dict[str, Any]:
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
