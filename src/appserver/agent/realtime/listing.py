"""Pages of the realtime items that a thread has stored."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.threads.rollout.spoken import Spoken, realtime_items

if TYPE_CHECKING:
    from appserver.protocol.realtime import ThreadRealtimeEntry, ThreadRealtimeListParams, ThreadRealtimeListResponse
    from appserver.threads.registry import Threads

DEFAULT_PAGE, MAX_PAGE = 100, 500


async def page(threads: Threads, params: ThreadRealtimeListParams) -> ThreadRealtimeListResponse:
    """A position is the number of the item's record. A cursor holds the snapshot's end and an offset into it."""
    limit = DEFAULT_PAGE if (given := params.get("limit")) is None else given
    if not 1 <= limit <= MAX_PAGE:
        raise RpcError(f"realtime page size must be between 1 and {MAX_PAGE}")
    end, offset = params.get("snapshotEnd"), 0
    if text := params.get("cursor"):
        if not (cursor := re.fullmatch(r"([0-9]{1,18}):([0-9]{1,18})", text)):
            raise RpcError("invalid realtime cursor")
        end, offset = map(int, cursor.groups())
    stored_end, spoken = await _stored(threads, params["threadId"])
    end = stored_end if end is None else end
    entries: list[ThreadRealtimeEntry] = [
        {"position": number, "item": item} for _, number, item in spoken if number < end
    ]
    pending = (
        end > stored_end
        or (params.get("requiredThroughPosition") or 0) >= stored_end
        or params.get("eventId") not in (None, *(entry["item"]["id"] for entry in entries))
    )
    entries = [] if pending else [entry for entry in entries if _wanted(entry, params)]
    if params.get("order") != "position":
        entries.sort(key=lambda entry: entry["item"].get("observedAtMs") or 0)
    return {
        "data": entries[offset : offset + limit],
        "nextCursor": f"{end}:{offset + limit}" if offset + limit < len(entries) else None,
        "snapshotEnd": end,
        "projectedThroughItemIndex": stored_end,
        "coverage": "pending" if pending else "ready",
    }


async def _stored(threads: Threads, thread_id: str) -> tuple[int, list[Spoken]]:
    """The next number to be spent, and the items so far."""
    end = await threads.last_sequence(thread_id) + 1
    if (thread := threads.loaded.get(thread_id)) and not thread.rollout:
        return end, []
    return end, await threads.read(thread_id, lambda stored: list(realtime_items(stored)))


def _wanted(entry: ThreadRealtimeEntry, params: ThreadRealtimeListParams) -> bool:
    item, until = entry["item"], params.get("toObservedAtMs")
    observed = item.get("observedAtMs") or 0
    return (
        params.get("sessionId") in (None, item["realtimeSessionId"])
        and params.get("eventId") in (None, item["id"])
        and entry["position"] > (params.get("afterPosition") or 0)
        and observed >= (params.get("fromObservedAtMs") or 0)
        and (until is None or observed < until)
    )
