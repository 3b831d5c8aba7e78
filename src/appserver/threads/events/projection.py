"""Folds a thread's records, and gives the events that each stands for: one for each number that it spent. No I/O."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from appserver.runtime.clock import iso_time
from appserver.threads import records
from appserver.threads.events.payloads import approval_payload, item_payload
from appserver.threads.history import preview_of

if TYPE_CHECKING:
    from appserver.protocol.threads import Thread, ThreadStatus
    from appserver.protocol.turns import Turn

Json = dict[str, Any]

_ITEM_STATUSES = {"declined": "cancelled", "failed": "failed", "interrupted": "interrupted", "inProgress": "inProgress"}
_TURN_ENDS = {"failed": ("turn/failed", "failed"), "interrupted": ("turn/completed", "canceled")}
_APPROVAL_STATES = {"approved": "approved", "approvedForSession": "approved", "denied": "denied", "abort": "cancelled"}


class Projection:
    def __init__(self, view: Thread, archived: bool) -> None:
        self.name, self.archived = view["name"], archived
        self._view, self._thread_id, self._session_id = view, view["id"], view["sessionId"]
        self._provider, self._preview = view["modelProvider"], ""
        self._status: ThreadStatus = {"type": "idle"}
        # The time of the latest record that has one.
        self._at = self._recency = view["createdAt"] * 1000
        self._stamped = 0, ""
        self._turn: Turn | None = None
        self._approval = "notRequired"
        # By turn and id: the ordinal and first time of each item that may yet change, and those that are open.
        self._places: dict[tuple[str, str], tuple[int, int]] = {}
        self._open: set[tuple[str, str]] = set()
        self._asked: dict[str, records.ApprovalAsked] = {}

    def take(self, number: int, record: records.Record, now: int | None = None) -> list[Json]:
        """Takes all records but deltas, in order. `now` stamps the events of those that carry no time."""
        if type(record) is records.ItemStarted or type(record) is records.ItemCompleted:
            return [self._item_event(number, record.turn_id, record.item, started=type(record) is records.ItemStarted)]
        match record:
            case records.TurnStarted(turn):
                return self._turn_started(number, turn)
            case records.TurnEnded(turn):
                return self._turn_ended(number, turn)
            case records.UsageCounted(turn_id, usage):
                stamp = self._stamp(number, turn_id, now)
                return [_event(stamp, "thread/tokenUsage/updated", {"tokenUsage": usage})]
            case records.SettingsApplied(settings):
                self._provider = settings.provider
                return [self._thread_event(number, "thread/updated", {}, now)]
            case records.Reverted(turn_ids):
                return [self._thread_event(number, "thread/reverted", {"turnIds": turn_ids}, now)]
            case records.ApprovalAsked():
                self._asked[record.id] = record
                return self._approval_events(number, record, None)
            case records.ApprovalAnswered() if asked := self._asked.pop(record.id, None):
                return self._approval_events(number, asked, record)
        return []

    def delta_event(self, deltas: records.Deltas, now: int | None) -> Json:
        """The event for each of `deltas`, with 0 for its number and None for its text."""
        turn_id, item_id, method, _, extra = deltas
        stamp, payload = self._stamp(0, turn_id, now), {"itemId": item_id, "delta": None, **extra}
        event = _event(stamp, method, payload)
        if method == "item/agentMessage/delta":
            event["typedEvent"] = {"method": method, "params": stamp | payload}
        return event

    def skip_ahead(self) -> None:
        """The thread's first turns will not be taken."""
        self._preview = self._view["preview"]

    def _advance(self, at: int | None) -> None:
        if at and at > self._at:
            self._at = at

    def _stamp(self, number: int, turn_id: str | None, now: int | None = None) -> Json:
        at = now or self._at
        if at != self._stamped[0]:
            self._stamped = at, iso_time(at)
        return {
            "eventId": f"{self._thread_id}:{number}",
            "sequence": number,
            "sessionId": self._session_id,
            "threadId": self._thread_id,
            "turnId": turn_id,
            "timestamp": self._stamped[1],
        }

    def _item_event(self, number: int, turn_id: str, item: Any, *, started: bool) -> Json:
        self._advance(item.get("startedAtMs" if started else "completedAtMs"))
        if started:
            status = "inProgress"
            self._open.add((turn_id, item["id"]))
        else:
            died = item.get("startedAtMs") and not item.get("completedAtMs")
            status = _ITEM_STATUSES.get(item.get("status"), "interrupted" if died else "completed")
            self._open.discard((turn_id, item["id"]))
            self._preview = self._preview or preview_of(item)
        canonical = self._item(number, turn_id, item["id"], item_payload(item), status)
        event = self._lifecycle_event(canonical, "item/started" if started else "item/completed", {"item": item})
        if started and item["type"] == "userMessage":
            said = {"role": "user", "text": canonical["payload"]["content"]}
            event["typedEvent"] = {"method": "message/created", "params": self._stamp(number, turn_id) | said}
        return event

    def _item(self, number: int, turn_id: str, item_id: str, payload: Any, status: str) -> Json:
        ordinal, created = self._places.setdefault((turn_id, item_id), (number, self._at))
        return {
            "sessionId": self._session_id,
            "threadId": self._thread_id,
            "turnId": turn_id,
            "itemId": item_id,
            "sequence": number,
            "ordinal": ordinal,
            "kind": payload["type"],
            "status": status,
            "payload": payload,
            "createdAtMs": created,
            "updatedAtMs": self._at,
            "completedAtMs": None if status in ("inProgress", "pending") else self._at,
        }

    def _lifecycle_event(self, item: Json, method: str, payload: Json, kind: str | None = None) -> Json:
        stamp = self._stamp(item["sequence"], item["turnId"])
        event = {**stamp, "type": kind or method, "payload": payload}
        stamp["itemId"], stamp["itemType"] = item["itemId"], item["kind"]
        stamp["ordinal"], stamp["status"] = item["ordinal"], item["status"]
        return {
            "event": event,
            "typedEvent": {"method": method, "params": stamp},
            "canonicalEvent": {"method": "item/updated", "params": item},
        }

    def _approval_events(
        self, number: int, asked: records.ApprovalAsked, answered: records.ApprovalAnswered | None
    ) -> list[Json]:
        self._advance((answered or asked).at_ms)
        payload = approval_payload(asked, answered)
        outcome = _APPROVAL_STATES[payload["decision"]] if payload["decision"] else "pending"
        status = outcome if outcome in ("pending", "cancelled") else "completed"
        item = self._item(number, asked.turn_id or "", asked.id, payload, status)
        if answered:
            events = [self._lifecycle_event(item, "item/completed", {"answer": answered.answer}, "approval/resolved")]
        else:
            request = {"method": asked.method, "params": asked.params}
            events = [self._lifecycle_event(item, "item/started", request, "approval/requested")]
        if self._turn and self._turn["id"] == asked.turn_id:
            self._approval = "pending" if self._asked else outcome
            self._status = {"type": "active", "activeFlags": ["waitingOnApproval"] if self._asked else []}
            events.append(self._turn_event(number + 1, "turn/updated", self._turn, "running"))
            events.append(self._thread_event(number + 2, "thread/updated", {}))
        return events

    def _turn_started(self, number: int, turn: Turn) -> list[Json]:
        self._advance(_milliseconds(turn["startedAt"]))
        self._turn, self._approval, self._recency = turn, "notRequired", self._at
        self._places = {key: self._places[key] for key in self._open}
        self._status = {"type": "active", "activeFlags": []}
        return [
            self._turn_event(number, "turn/accepted", turn, "notQueued", "accepted"),
            self._turn_event(number + 1, "turn/started", turn, "running", "running"),
            self._thread_event(number + 2, "thread/updated", {}),
        ]

    def _turn_ended(self, number: int, turn: Turn) -> list[Json]:
        self._advance(_milliseconds(turn["completedAt"]))
        self._status = {"type": "systemError"} if turn["status"] == "failed" else {"type": "idle"}
        cancelled = self._cancel_approvals(number + 1, turn["id"])
        self._turn = None
        method, status = _TURN_ENDS.get(turn["status"], ("turn/completed", "completed"))
        ended = self._turn_event(number + 1, method, turn, "notQueued", status)
        if cancelled:
            ended["canonicalEvent"]["params"] |= {"items": cancelled, "itemsView": "summary"}
        return [self._thread_event(number, "thread/updated", {}), ended]

    def _cancel_approvals(self, number: int, turn_id: str) -> list[Json]:
        """Those that a crash left without an answer."""
        items = []
        for asked in [each for each in self._asked.values() if each.turn_id == turn_id]:
            del self._asked[asked.id]
            self._approval = "cancelled"
            payload = approval_payload(asked, records.ApprovalAnswered(turn_id, asked.id, None, self._at))
            items.append(self._item(number, turn_id, asked.id, payload, "cancelled"))
        return items

    def _turn_event(self, number: int, method: str, turn: Turn, queue: str, status: str | None = None) -> Json:
        stamp, started, error = self._stamp(number, turn["id"]), _milliseconds(turn["startedAt"]), turn["error"]
        canonical: Json = {
            "sessionId": self._session_id,
            "threadId": self._thread_id,
            "turnId": turn["id"],
            "status": turn["status"],
            "admission": "accepted",
            "queue": {"state": queue},
            "approval": self._approval,
            "error": error and _turn_error(error),
            "items": [],
            "itemsView": "notLoaded",
            "createdAtMs": started or self._recency,
            "updatedAtMs": self._at,
            "startedAtMs": started,
            "completedAtMs": None if turn["status"] == "inProgress" else self._at,
            "durationMs": turn["durationMs"],
        }
        event = _event(stamp, method, {"turn": {**turn, "items": [], "itemsView": "notLoaded"}})
        if status:
            event["typedEvent"] = {"method": method, "params": {**stamp, "status": status}}
        event["canonicalEvent"] = {"method": "turn/updated", "params": canonical}
        return event

    def _thread_event(self, number: int, kind: str, payload: Json, now: int | None = None) -> Json:
        view, event = self._view, _event(self._stamp(number, None, now), kind, payload)
        canonical: Json = {
            "sessionId": self._session_id,
            "threadId": self._thread_id,
            "status": self._status,
            "archived": self.archived,
            "name": self.name,
            "preview": self._preview,
            "modelProvider": self._provider,
            "forkedFromId": view["forkedFromId"],
            "parentThreadId": view["parentThreadId"],
            "agentNickname": view["agentNickname"],
            "agentRole": view["agentRole"],
            "turns": [],
            "turnsView": "notLoaded",
            "createdAtMs": view["createdAt"] * 1000,
            "updatedAtMs": self._at,
            "recencyAtMs": self._recency,
        }
        event["canonicalEvent"] = {"method": "thread/updated", "params": canonical}
        return event


def _event(stamp: Json, kind: str, payload: Json) -> Json:
    return {"event": {**stamp, "type": kind, "payload": payload}}


def _milliseconds(seconds: int | None) -> int | None:
    return seconds and seconds * 1000


def _turn_error(error: Any) -> Json:
    info = error.get("codexErrorInfo")
    code = next(iter(info), None) if isinstance(info, dict) else info
    return {"message": error["message"], "code": code, "details": error.get("additionalDetails")}
