"""A model's answer as plain text, for work that no client watches: summaries, verdicts and memories."""

from __future__ import annotations

import asyncio
from contextlib import aclosing
from typing import TYPE_CHECKING

from appserver.providers.conversation import Completed, ItemDone, ModelError, ModelRequest, text_of
from appserver.providers.failures import backoff

if TYPE_CHECKING:
    from appserver.protocol.turns import TokenUsageBreakdown
    from appserver.providers.provider import Provider


async def complete(provider: Provider, request: ModelRequest) -> tuple[str, TokenUsageBreakdown | None]:
    """The text of the last message, and what it cost."""
    attempt = 0
    while True:
        text, usage = "", None
        try:
            async with aclosing(provider.stream(request)) as batches:
                async for events in batches:
                    for event in events:
                        if isinstance(event, ItemDone) and event.item["type"] == "message":
                            text = text_of(event.item)
                        elif isinstance(event, Completed):
                            usage = event.usage
            return text, usage
        except ModelError as error:
            if not error.retryable or attempt >= provider.stream_retries:
                raise
            await asyncio.sleep(backoff(error, attempt))
            attempt += 1
