"""What every adapter needs in order to turn a provider's events into ours. No I/O."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeVar

import orjson

from appserver.providers import failures
from appserver.providers.conversation import (
    Completed,
    Item,
    ItemAdded,
    ItemDone,
    ModelError,
    ModelEvent,
    TextDeltas,
    message,
)
from appserver.runtime.clock import new_id

if TYPE_CHECKING:
    from appserver.protocol.turns import TokenUsageBreakdown

# What was streamed is kept and sent again when a response breaks, so an endless one must end well within memory.
MAX_STREAMED_CHARS = 16_000_000

T = TypeVar("T")
TextKind = Literal["message", "summary", "reasoning"]
_Draft = tuple[TextKind, str, list[str]]


class Transcriber:
    """Collects the events of one response."""

    def __init__(self, source: str) -> None:
        """Reasoning is marked with its `source`, since no other provider can read it."""
        self.source = source
        self.completed = False
        self._events: list[ModelEvent] = []
        self._run: TextDeltas | None = None
        self._draft: _Draft | None = None
        self._room = MAX_STREAMED_CHARS

    def drain(self) -> list[ModelEvent]:
        events, self._events, self._run = self._events, [], None
        return events

    def emit(self, event: ModelEvent) -> None:
        self._events.append(event)
        self._run = None

    def delta(self, kind: TextKind, part: int, text: str) -> None:
        if type(text) is not str:
            raise TypeError("a delta is not text")
        if (room := self._room - len(text)) < 0:
            raise ModelError(f"the model streamed more than {MAX_STREAMED_CHARS} characters in one response")
        self._room, run = room, self._run
        if run is None or run.kind != kind or run.part != part:
            self._events.append(run := TextDeltas(kind, expect(part, int), []))
            self._run = run
        run.texts.append(text)

    def done(self, item: Item) -> None:
        if item["type"] == "reasoning":
            item["source"] = self.source
        self.emit(ItemDone(item))

    def begin(self, kind: TextKind) -> _Draft:
        self.end_item()
        self._draft = (kind, f"{'msg' if kind == 'message' else 'rs'}_{new_id()}", [])
        self.emit(ItemAdded(_item(kind, self._draft[1], "")))
        return self._draft

    def write(self, kind: TextKind, text: str) -> None:
        """For APIs that have no items: text of a new kind begins one, and `end_item` ends it."""
        draft = self._draft
        if draft is None or draft[0] != kind:
            draft = self.begin(kind)
        self.delta(kind, 0, text)
        draft[2].append(text)

    def end_item(self, **extra: Any) -> None:
        if self._draft:
            (kind, item_id, texts), self._draft = self._draft, None
            self.done(_item(kind, item_id, "".join(texts)) | extra)

    def complete(self, response_id: str, usage: TokenUsageBreakdown | None) -> None:
        self.end_item()
        self.emit(Completed(response_id, usage))
        self.completed = True


class Decoder(Transcriber):
    """Reads one streamed response."""

    def feed(self, payloads: list[bytes]) -> None:
        """Takes the `data` of server-sent events. Raises ModelError; what came before it can still be drained."""
        take, loads = self.take, orjson.loads
        try:
            for payload in payloads:
                if self.completed:
                    return
                if payload == b"[DONE]":
                    self.end()
                elif payload:
                    take(loads(payload))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise failures.disconnected(f"a malformed event ({error!r})") from None

    def take(self, event: Any) -> None:
        raise NotImplementedError

    def end(self) -> None:
        """Nothing more will come. Completes the response, or raises ModelError."""
        raise failures.disconnected("stream closed before response.completed")


def _item(kind: TextKind, item_id: str, text: str) -> Item:
    if kind == "message":
        return (message("assistant", text) if text else message("assistant")) | {"id": item_id}
    summary = [{"type": "summary_text", "text": text}] if text else []
    return {"type": "reasoning", "id": item_id, "summary": summary, "encrypted_content": None}


def expect(value: Any, kind: type[T]) -> T:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}, not {type(value).__name__}")
    return value


def usage(given: Any, made: Any, *, cached: Any = 0, written: Any = 0, reasoning: Any = 0) -> TokenUsageBreakdown:
    """`given` includes the tokens that were read from the cache or written to it."""
    given, made, cached, written, reasoning = (expect(n or 0, int) for n in (given, made, cached, written, reasoning))
    return {
        "totalTokens": given + made,
        "inputTokens": given,
        "cachedInputTokens": cached,
        "cacheWriteInputTokens": written,
        "outputTokens": made,
        "reasoningOutputTokens": reasoning,
    }


def cut_short(reason: str) -> ModelError:
    """The model stopped before its answer was whole, and would do so again."""
    return ModelError(f"the model's answer was cut short: {reason}")
