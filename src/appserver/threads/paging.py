"""Pages of a stored thread's turns and items. All of it blocks.

A cursor holds a turn's position, which never changes, so it stays good while turns are added or reverted.
"""

from __future__ import annotations

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from appserver.protocol.errors import INVALID_PARAMS, RpcError

if TYPE_CHECKING:
    from appserver.protocol.history import ThreadItemEntry, ThreadItemsListResponse
    from appserver.protocol.threads import TurnsPage
    from appserver.threads.rollout.outline import Span
    from appserver.threads.rollout.stored import StoredThread

DEFAULT_PAGE, MAX_PAGE = 25, 100
_RUN_BYTES = 1 << 15
_start = attrgetter("start")


class Cursor(NamedTuple):
    position: int
    item: int
    inclusive: bool

    def text(self, stored: StoredThread, kind: str) -> str:
        return f"{kind}:{stored.chain.origin.id}:{self.position}:{self.item}:{int(self.inclusive)}"

    @classmethod
    def parse(cls, text: str, stored: StoredThread, kind: str) -> Cursor:
        try:
            position, item, inclusive = map(int, text.removeprefix(f"{kind}:{stored.chain.origin.id}:").split(":"))
        except ValueError:
            raise RpcError(f"invalid cursor: {text}") from None
        return cls(position, item, bool(inclusive))

    def admits(self, position: int, item: int, descending: bool) -> bool:
        if (position, item) == self[:2]:
            return self.inclusive
        return ((position, item) < self[:2]) == descending


def page_size(params: Mapping[str, Any], default: int = DEFAULT_PAGE, most: int = MAX_PAGE) -> int:
    return default if params.get("limit") is None else max(1, min(int(params["limit"]), most))


def onward(spans: list[Span], position: int | None, descending: bool) -> list[Span]:
    """The turn that starts at `position` and those beyond it, in the order given. With None, every turn."""
    if position is None:
        return spans[:: -1 if descending else 1]
    if descending:
        return spans[: bisect_right(spans, position, key=_start)][::-1]
    return spans[bisect_left(spans, position, key=_start) :]


def in_runs(spans: Iterable[Span]) -> Iterator[list[Span]]:
    """Short neighbours are read together, since each reading opens the rollout. Either order is kept."""
    run: list[Span] = []
    for span in spans:
        if run and max(span.end - run[0].start, run[0].end - span.start) > _RUN_BYTES:
            yield run
            run = []
        run.append(span)
    if run:
        yield run


def backwards_cursors(stored: StoredThread) -> tuple[str | None, str | None]:
    """Where to page turns and items from, newest first, to get all that is stored now."""
    spans = stored.outline.spans
    if not spans:
        return None, None
    last_item = len(stored.items(spans[-1:])[spans[-1].turn["id"]]) - 1
    return (
        Cursor(spans[-1].start, 0, True).text(stored, "turns"),
        Cursor(spans[-1].start, last_item, True).text(stored, "items"),
    )


def turns_page(stored: StoredThread, params: Mapping[str, Any]) -> TurnsPage:
    descending, size = params.get("sortDirection") != "asc", page_size(params)
    cursor = None if params.get("cursor") is None else Cursor.parse(params["cursor"], stored, "turns")
    spans = onward(stored.outline.spans, cursor.position if cursor else None, descending)
    if cursor and spans and not cursor.admits(spans[0].start, 0, descending):
        del spans[0]
    page, step = spans[:size], -1 if descending else 1
    return {
        "data": stored.turns(page[::step], params.get("itemsView") or "summary")[::step],
        "nextCursor": Cursor(page[-1].start, 0, False).text(stored, "turns") if len(spans) > size else None,
        "backwardsCursor": Cursor(page[0].start, 0, True).text(stored, "turns") if page else None,
    }


def items_page(stored: StoredThread, params: Mapping[str, Any]) -> ThreadItemsListResponse:
    descending, size, turn_id = params.get("sortDirection") == "desc", page_size(params), params.get("turnId")
    spans = stored.outline.spans if turn_id is None else list(filter(None, [stored.outline.by_id.get(turn_id)]))
    cursor = _item_cursor(stored, params.get("cursor"), turn_id, spans)
    found = list(itertools.islice(_walk(stored, spans, cursor, descending), size + 1))
    page, deferral = found[:size], (turn_id and params.get("deferOutput")) or {}
    return {
        "data": [entry(span.turn["id"], item, deferral) for span, _, item in page],
        "nextCursor": Cursor(page[-1][0].start, page[-1][1], False).text(stored, "items") if found[size:] else None,
        "backwardsCursor": Cursor(page[0][0].start, page[0][1], True).text(stored, "items") if page else None,
    }


def _item_cursor(stored: StoredThread, given: Any, turn_id: str | None, spans: list[Span]) -> Cursor | None:
    if not isinstance(given, dict):
        return None if given is None else Cursor.parse(given, stored, "items")
    if not turn_id:
        raise RpcError("turnId is required when cursor is an item anchor", INVALID_PARAMS)
    for span, index, item in _walk(stored, spans, None, False):
        if item["id"] == given["itemId"]:
            return Cursor(span.start, index, False)
    raise RpcError("cursor.itemId does not identify an item in the requested history scope", INVALID_PARAMS)


def _walk(
    stored: StoredThread, spans: list[Span], cursor: Cursor | None, descending: bool
) -> Iterator[tuple[Span, int, Any]]:
    step = -1 if descending else 1
    for run in in_runs(onward(spans, cursor.position if cursor else None, descending)):
        items, _ = stored.for_page(run[::step])
        for span in run:
            for index, item in list(enumerate(items[span.turn["id"]]))[::step]:
                if not cursor or cursor.admits(span.start, index, descending):
                    yield span, index, item


def entry(turn_id: str, item: Any, deferral: Mapping[str, bool]) -> ThreadItemEntry:
    shown: ThreadItemEntry = {
        "turnId": turn_id,
        "item": item,
        "startedAtMs": item.get("startedAtMs"),
        "completedAtMs": item.get("completedAtMs"),
    }
    if deferral.get(item["type"]) and item["status"] == "completed":
        if item.get("aggregatedOutput") and item["exitCode"] == 0:
            shown["item"], shown["outputDeferred"] = item | {"aggregatedOutput": None}, True
        elif _is_plain_text(item.get("result")):
            shown["item"], shown["outputDeferred"] = item | {"result": None}, True
    return shown


def _is_plain_text(result: Any) -> bool:
    if not result or result["structuredContent"] is not None or result["_meta"] is not None:
        return False
    return bool(result["content"]) and all(part.get("type") == "text" for part in result["content"])
