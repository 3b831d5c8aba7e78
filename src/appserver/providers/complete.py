"""A model's answer as plain text, for work that no client watches: summaries, verdicts and memories."""

from __future__ import annotations

import asyncio
from contextlib import aclosing
from typing import TYPE_CHECKING, NamedTuple

from appserver.providers.conversation import Completed, ItemDone, ModelError, ModelRequest, text_of
from appserver.providers.failures import backoff

if TYPE_CHECKING:
    from appserver.protocol.turns import TokenUsageBreakdown
    from appserver.providers.provider import Provider


class Answer(NamedTuple):
    text: str
    usage: TokenUsageBreakdown | None
    response_id: str
    called_a_tool: bool


async def complete(provider: Provider, request: ModelRequest) -> tuple[str, TokenUsageBreakdown | None]:
    """The text of the last message, and what it cost."""
    return (await answer(provider, request))[:2]


async def answer(provider: Provider, request: ModelRequest) -> Answer:
    attempt = 0
    while True:
        text, completed, called = "", Completed("", None), False
        try:
            async with aclosing(provider.stream(request)) as batches:
                async for events in batches:
                    for event in events:
                        if isinstance(event, ItemDone) and event.item["type"] == "message":
                            text = text_of(event.item)
                        elif isinstance(event, ItemDone):
                            called = called or "call_id" in event.item
                        elif isinstance(event, Completed):
                            completed = event
            return Answer(text, completed.usage, completed.response_id, called)
        except ModelError as error:
            if not error.retryable or attempt >= provider.stream_retries:
                raise
            await asyncio.sleep(backoff(error, attempt))
            attempt += 1
