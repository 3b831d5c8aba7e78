"""A thread's turns, items and realtime items as one list, paged from the newest back. All of it blocks."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from appserver.threads import records
from appserver.threads.paging import Cursor, page_size
from appserver.threads.rollout.decode import ITEM_KINDS, Decoder

if TYPE_CHECKING:
    from appserver.protocol.history import ThreadTimelineListResponse
    from appserver.threads.rollout.outline import Span
    from appserver.threads.rollout.stored import StoredThread


def timeline_page(stored: StoredThread, params: Mapping[str, Any]) -> ThreadTimelineListResponse:
    cursor, size = params.get("cursor"), page_size(params, 100, 500)
    before = stored.outline.end if cursor is None else Cursor.parse(cursor, stored, "timeline").position
    spoken = [entry for entry in _realtime(stored) if entry["position"] < before]
    of_turns = (
        entry
        for span in reversed(stored.outline.spans)
        if span.start < before
        for entry in reversed(_turn(stored, span))
        if entry["position"] < before
    )
    entries = sorted([*itertools.islice(of_turns, size + 1), *spoken], key=lambda entry: entry["position"])
    shown = entries[-size:]
    earlier = [entry["item"] for entry in spoken if entry["position"] < shown[0]["position"]]
    is_open = earlier and earlier[-1]["type"] != "realtimeSessionClosed"
    return {
        "data": shown,
        "nextCursor": Cursor(shown[0]["position"], 0, False).text(stored, "timeline") if entries[size:] else None,
        "activeRealtimeSessionAtPageStart": earlier[-1]["realtimeSessionId"] if is_open else None,
    }


def _realtime(stored: StoredThread) -> Iterator[Any]:
    decode = Decoder(stored.chain.first_settings).decode
    for start in stored.outline.realtime_items:
        position, kind, _, _, data = next(stored.chain.lines(start))
        for record in decode(kind, data, position):
            if type(record) is records.RealtimeItem:
                yield {"type": "realtime", "position": position, "item": record.item}


def _turn(stored: StoredThread, span: Span) -> list[Any]:
    (turn,), decode = stored.turns([span]), Decoder(stored.chain.first_settings).decode
    began: dict[str, int] = {}
    for position, kind, _, _, data in stored.chain.lines(span.start, span.end):
        for record in decode(kind, data, position) if kind in ITEM_KINDS else ():
            if isinstance(record, records.ItemStarted | records.ItemCompleted):
                began.setdefault(record.item["id"], position)
    entries: list[Any] = [
        {"type": "turnStarted", "position": span.start, "turnId": turn["id"], "startedAt": turn["startedAt"]}
    ]
    for item in turn["items"]:
        # An item of an older format has no line of its own.
        position = max(began.get(item["id"], 0), entries[-1]["position"] + 1)
        entries.append({"type": "item", "position": position, "turnId": turn["id"], "item": item})
    if turn["status"] != "inProgress":
        outcome = {
            key: value
            for key, value in turn.items()
            if key in ("status", "error", "startedAt", "completedAt", "durationMs")
        }
        entries.append({"type": "turnCompleted", "position": span.end - 1, "turnId": turn["id"], **outcome})
    return entries
