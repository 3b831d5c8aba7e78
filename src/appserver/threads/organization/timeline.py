"""A thread's turns, items and realtime items as one list, paged from the newest back. All of it blocks."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Final

from appserver.threads.paging import Cursor, in_runs, onward, page_size
from appserver.threads.rollout.spoken import realtime_items

if TYPE_CHECKING:
    from appserver.protocol.history import ThreadTimelineListResponse
    from appserver.protocol.turns import Turn
    from appserver.threads.rollout.outline import Span
    from appserver.threads.rollout.stored import Began, StoredThread

_OUTCOME: Final = ("status", "error", "startedAt", "completedAt", "durationMs")


def timeline_page(stored: StoredThread, params: Mapping[str, Any]) -> ThreadTimelineListResponse:
    cursor, size = params.get("cursor"), page_size(params, 100, 500)
    before = stored.outline.end if cursor is None else Cursor.parse(cursor, stored, "timeline").position
    spoken: list[Any] = [
        {"type": "realtime", "position": at, "item": item} for at, _, item in realtime_items(stored) if at < before
    ]
    runs = in_runs(onward(stored.outline.spans, before - 1, True))
    of_turns = (entry for run in runs for entry in reversed(_turns(stored, run[::-1])) if entry["position"] < before)
    entries = sorted([*itertools.islice(of_turns, size + 1), *spoken], key=itemgetter("position"))
    shown = entries[-size:]
    earlier = [entry["item"] for entry in spoken if entry["position"] < shown[0]["position"]]
    is_open = earlier and earlier[-1]["type"] != "realtimeSessionClosed"
    return {
        "data": shown,
        "nextCursor": Cursor(shown[0]["position"], 0, False).text(stored, "timeline") if entries[size:] else None,
        "activeRealtimeSessionAtPageStart": earlier[-1]["realtimeSessionId"] if is_open else None,
    }


def _turns(stored: StoredThread, spans: list[Span]) -> list[Any]:
    items, began = stored.for_page(spans)
    return [entry for span in spans for entry in _turn(span, stored.turn(span, items[span.turn["id"]]), began)]


def _turn(span: Span, turn: Turn, began: Began) -> list[Any]:
    entries: list[Any] = [
        {"type": "turnStarted", "position": span.start, "turnId": turn["id"], "startedAt": turn["startedAt"]}
    ]
    for item in turn["items"]:
        # An item of an older format has no line of its own, and one that outlived the turn may have none inside it.
        first = began.get((turn["id"], item["id"]), 0)
        position = max(first if first < span.end else 0, entries[-1]["position"] + 1)
        entries.append({"type": "item", "position": position, "turnId": turn["id"], "item": item})
    if turn["status"] != "inProgress":
        ended: dict[str, object] = {"type": "turnCompleted", "position": span.end - 1, "turnId": turn["id"]}
        for key in _OUTCOME:
            ended[key] = turn[key]
        entries.append(ended)
    return entries
