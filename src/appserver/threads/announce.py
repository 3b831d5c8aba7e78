"""Records as the notifications that Codex's clients expect."""

from __future__ import annotations

from typing import Any

from appserver.runtime.wire import delta_notifications, notification
from appserver.threads import records


def announce(thread_id: str, record: records.Record, raw_events: bool) -> tuple[str, list[bytes]] | None:
    params: dict[str, Any]
    match record:
        case records.Deltas(turn_id, item_id, method, texts, extra):
            params = {"threadId": thread_id, "turnId": turn_id, "itemId": item_id, "delta": None, **extra}
            return method, delta_notifications(method, params, texts)
        case records.TurnStarted(turn):
            method, params = "turn/started", {"threadId": thread_id, "turn": turn}
        case records.TurnEnded(turn):
            method, params = "turn/completed", {"threadId": thread_id, "turn": turn}
        case records.ItemStarted(turn_id, item):
            method = "item/started"
            params = {"item": item, "threadId": thread_id, "turnId": turn_id, "startedAtMs": item["startedAtMs"]}
        case records.ItemCompleted(turn_id, item):
            method = "item/completed"
            params = {"item": item, "threadId": thread_id, "turnId": turn_id, "contentTokenCount": None}
            params["completedAtMs"] = item["completedAtMs"]
        case records.UsageCounted(turn_id, usage):
            method = "thread/tokenUsage/updated"
            params = {"threadId": thread_id, "turnId": turn_id, "tokenUsage": usage}
        case records.ContextAdded(during, added) if raw_events and during:
            method, params = "rawResponseItem/completed", {"threadId": thread_id, "turnId": during, "item": added}
        case _:
            return None
    return method, [notification(method, params)]
