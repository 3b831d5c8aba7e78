"""Which of a conversation's earlier reasoning a provider can be sent."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.providers.conversation import Item, ModelError, ModelRequest
    from appserver.runtime.app import App

MAX_REMEMBERED = 100_000
# Sealed reasoning is bound to an account and, at Anthropic, to the tools and messages that came before it.
_REFUSAL = (
    r"bound to a different conversation|[Ii]nvalid .?(signature|data).? in|encrypted.content"
    r"|[Cc]orrupted thought signature|[Tt]hought signature is not valid"
)


class EarlierReasoning:
    def __init__(self, _app: App) -> None:
        self._refused: set[int] = set()

    def readable(self, request: ModelRequest, source: str) -> ModelRequest:
        """`request`, less the reasoning that came from elsewhere or that the provider has refused."""
        # Codex does not mark reasoning, and speaks only the Responses API.
        unmarked = source if source.endswith("/responses") else None

        def is_readable(item: Item) -> bool:
            return item.get("type") != "reasoning" or (
                item.get("source", unmarked) == source and hash(_seal(item)) not in self._refused
            )

        if all(map(is_readable, request.items_of("reasoning"))):
            return request
        return request._replace(input=[*filter(is_readable, request.input)])

    def withdraw(self, error: ModelError, items: Sequence[Item]) -> bool:
        """True if `error` blames reasoning among `items`, which then is not sent again."""
        if error.info != "badRequest" or not re.search(_REFUSAL, error.message):
            return False
        if len(self._refused) > MAX_REMEMBERED:
            self._refused.clear()
        seals = {hash(seal) for item in items if item.get("type") == "reasoning" and (seal := _seal(item)) is not None}
        self._refused |= seals
        return bool(seals)


def _seal(item: Item) -> str | None:
    seal = item.get("signature", item.get("encrypted_content"))
    return seal if isinstance(seal, str) else None
