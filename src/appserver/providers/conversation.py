"""The one form of a conversation that every adapter takes and gives: Responses items, as rollouts store them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import orjson

from appserver.protocol.errors import TurnFailure

if TYPE_CHECKING:
    from appserver.protocol.turns import TokenUsageBreakdown

Item = dict[str, Any]


class Conversation(Sequence[Item]):
    """Items that are only ever added to, and kept by type too, which spares a long thread a search."""

    def __init__(self) -> None:
        self._items: list[Item] = []
        self._by_type: dict[str, list[Item]] = {}

    def add(self, item: Item) -> None:
        self._items.append(item)
        self._by_type.setdefault(item["type"], []).append(item)

    def of_type(self, kind: str) -> Sequence[Item]:
        return self._by_type.get(kind, ())

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)


class EncodedPrefix:
    """A long conversation only grows, so each request need encode only what is new. Items must never change."""

    _RUN = 64

    def __init__(self) -> None:
        self._items: list[Item] = []
        self._runs: list[orjson.Fragment] = []

    def array(self, items: Sequence[Item], shape: Callable[[Item], Item]) -> list[Item | orjson.Fragment]:
        """What orjson will write as the array of `items`, each shaped."""
        if items[: len(self._items)] != self._items:
            self._items, self._runs = [], []
        while len(run := items[len(self._items) : len(self._items) + self._RUN]) == self._RUN:
            self._runs.append(orjson.Fragment(orjson.dumps([*map(shape, run)])[1:-1]))
            self._items += run
        return [*self._runs, *map(shape, run)]


class ModelRequest(NamedTuple):
    model: str
    instructions: str
    input: Sequence[Item]
    # In the Responses form: `function`, `custom`, `namespace`, `tool_search` or a hosted tool.
    tools: Sequence[Item] = ()
    effort: str | None = None
    summary: str | None = None
    service_tier: str | None = None
    output_schema: Any = None
    # Requests with the same key share a prefix. It is the thread's id.
    cache_key: str | None = None
    client: str = "appserver"
    # What the client wants the provider to know about the turn. Only the Responses API has a place for it.
    metadata: Mapping[str, str] | None = None
    # Kept from one request of a conversation to the next.
    encoded: EncodedPrefix | None = None
    # One of OpenAI's access programs, by its name in the protocol.
    cyber_program: str | None = None

    def items_of(self, kind: str) -> Sequence[Item]:
        if isinstance(self.input, Conversation):
            return self.input.of_type(kind)
        return [item for item in self.input if item.get("type") == kind]


class ItemAdded(NamedTuple):
    """A message, reasoning or web search has begun. It has an `id`; its text follows as deltas."""

    item: Item


class TextDeltas(NamedTuple):
    """Deltas that came in a row, for the item that was added last."""

    kind: Literal["message", "summary", "reasoning"]
    part: int
    texts: list[str]


class ItemDone(NamedTuple):
    item: Item


class Completed(NamedTuple):
    response_id: str
    usage: TokenUsageBreakdown | None


ModelEvent = ItemAdded | TextDeltas | ItemDone | Completed


class ModelError(TurnFailure):
    def __init__(
        self, message: str, info: Any = "other", *, retryable: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message, info)
        self.retryable, self.retry_after = retryable, retry_after


def message(role: str, *texts: str) -> Item:
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text} for text in texts]}


def text_of(item: Item) -> str:
    return "".join(part.get("text") or part.get("refusal") or "" for part in item.get("content") or ())
