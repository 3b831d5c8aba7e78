"""One model response, shown as it arrives and asked for again when its stream breaks."""

from __future__ import annotations

import asyncio
from contextlib import aclosing
from typing import TYPE_CHECKING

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
    from appserver.agent.showing import Shown
    from appserver.agent.turn import TurnRun

_CALLS = ("function_call", "custom_tool_call", "tool_search_call")


async def sample(turn: TurnRun, request: ModelRequest) -> list[ToolCall] | None:
    """The calls of a whole response, or None when a steer cut it short.

    The calls of a broken response never run, so a retry cannot run one twice.
    """
    attempt, retries = 0, turn.provider.stream_retries
    while True:
        response = _Response(turn)
        for capability in turn.capabilities:
            await capability.before_attempt(turn, attempt)
        try:
            if not await response.read(request):
                response.close_open_item()
                response.keep_what_was_said()
                return None
        except BaseException as error:
            response.close_open_item()
            if isinstance(error, ModelError):
                await response.report(error)
            if not (isinstance(error, ModelError) and error.retryable and attempt < retries):
                response.keep_what_was_said()
                raise
            notice = TurnFailure(f"Reconnecting... {attempt + 1}/{retries}", error.info, error.message)
            turn.notify("error", {"error": notice.view(), "willRetry": True})
            await asyncio.sleep(backoff(error, attempt))
            attempt += 1
        else:
            calls = response.commit()
            await response.report(None)
            return calls


class _Response:
    def __init__(self, turn: TurnRun) -> None:
        self._turn = turn
        self._done: dict[str, Item] = {}
        self._said: list[str] = []
        self._completed: Completed | None = None
        self._open: Shown | None = None

    async def read(self, request: ModelRequest) -> bool:
        """Whether it came to its end."""
        turn = self._turn
        turn.streaming = steer = asyncio.timeout(None)
        try:
            async with steer, aclosing(turn.provider.stream(request)) as batches:
                async for events in batches:
                    for event in events:
                        self._take(event)
                    await turn.thread.room()
        except TimeoutError:
            if not steer.expired():
                raise
            return self._completed is not None
        finally:
            turn.streaming = None
        return True

    def _take(self, event: ModelEvent) -> None:
        match event:
            case TextDeltas() if self._open:
                self._open.stream(event)
            case ItemAdded(item) if item.get("id") not in self._done:
                if not (self._open and self._open.id == item.get("id")):
                    self._begin(item)
            case ItemDone(item) if (key := item.get("call_id") or item.get("id") or new_id()) not in self._done:
                self._done[key] = item
                if (self._open and self._open.first["type"] == item["type"]) or self._begin(item):
                    self._finish(item)
            case Completed():
                self._completed = event

    def commit(self) -> list[ToolCall]:
        self.close_open_item()
        turn = self._turn
        turn.responses += 1
        calls = [ToolCall.of(item) for item in self._done.values() if item["type"] in _CALLS]
        for item in self._done.values():
            turn.add_context(item)
        if self._completed:
            response_id, usage = self._completed.response_id, self._completed.usage
            if turn.thread.raw_events:
                turn.notify("rawResponse/completed", {"responseId": response_id, "usage": usage, "usageMetadata": None})
            if usage:
                turn.count_usage(usage)
        return calls

    async def report(self, error: ModelError | None) -> None:
        for capability in self._turn.capabilities:
            await capability.after_attempt(self._turn, self._completed, error)

    def keep_what_was_said(self) -> None:
        for text in filter(None, self._said):
            self._turn.add_context(message("assistant", text))

    def close_open_item(self) -> None:
        """Completes an item that the stream left unfinished, with the text that the client has seen."""
        if self._open:
            self._finish(self._open.partial())

    def _begin(self, item: Item) -> bool:
        """False for an item that clients do not see."""
        if show := self._turn.shown.get(item["type"]):
            self.close_open_item()
            self._open = show(self._turn, item)
        return bool(show)

    def _finish(self, item: Item) -> None:
        shown, self._open = self._open, None
        assert shown
        if item.get("type") == "message":
            self._said.append(text_of(item))
        shown.finish(item)
