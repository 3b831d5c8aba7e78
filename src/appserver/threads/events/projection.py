"""Folds a thread's records, and gives the events that each stands for: one for each number that it spent. No I/O."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson
from orjson import dumps

from appserver.runtime.clock import END_OF_TIME, iso_time, now_ms
from appserver.runtime.wire import envelope, notification
from appserver.threads import records
from appserver.threads.events.payloads import approval_payload, item_payload
from appserver.threads.events.template import Template
from appserver.threads.history import preview_of

if TYPE_CHECKING:
    from appserver.protocol.threads import Thread, ThreadStatus
    from appserver.protocol.turns import Turn

Json = dict[str, Any]

METHOD = "agentSession/event"
_ITEM_STATUSES = {"declined": "cancelled", "failed": "failed", "interrupted": "interrupted", "inProgress": "inProgress"}
_TURN_ENDS = {"failed": ("turn/failed", "failed"), "interrupted": ("turn/completed", "canceled")}
_NOT_QUEUED: Json = {"state": "notQueued"}
_TYPED_METHODS = {"approval/requested": "item/started", "approval/resolved": "item/completed"}
_APPROVAL_STATES = {"approved": "approved", "approvedForSession": "approved", "denied": "denied", "abort": "cancelled"}


class Projection:
    def __init__(self, view: Thread, archived: bool) -> None:
        self.name, self.archived = view["name"], archived
        self._view, self._thread_id, self._session_id = view, view["id"], view["sessionId"]
        self._provider, self._preview = view["modelProvider"], ""
        self._status: ThreadStatus = {"type": "idle"}
        # The time of the latest record that has one: in milliseconds, and as JSON in both its forms.
        self._at, self._at_json, self._timestamp_json = 0, b"0", b'""'
        self._advance(view["createdAt"] * 1000)
        self._recency = self._at
        self._now: int | None = None
        self._emitted = b""
        self._turn: Turn | None = None
        self._approval = "notRequired"
        # By turn and id: the ordinal and first time, as JSON, of items that may yet change; and the open ones.
        self._places: dict[tuple[str, str], tuple[bytes, bytes]] = {}
        self._open: set[tuple[str, str]] = set()
        self._asked: dict[str, records.ApprovalAsked] = {}
        self._templates: dict[tuple[object, ...], Template] = {}

    def begin_batch(self, *, is_past: bool) -> None:
        """In the present, the clock stamps the events of records that carry no time."""
        now = now_ms()
        self._now, self._emitted = None if is_past else now, dumps(now)

    def take(self, number: int, record: records.Record) -> list[bytes]:
        """Takes records in order, and gives their notifications. Deltas may be left out."""
        if type(record) is records.ItemStarted:
            item: Any = record.item
            if (at := item.get("startedAtMs")) != self._at:
                self._advance(at)
            self._open.add(key := (record.turn_id, item["id"]))
            return [self._item_event(number, key, "item/started", item, item_payload(item), "inProgress")]
        if type(record) is records.ItemCompleted:
            item = record.item
            if (at := item.get("completedAtMs")) != self._at:
                self._advance(at)
            self._open.discard(key := (record.turn_id, item["id"]))
            self._preview = self._preview or preview_of(item)
            died = not at and item.get("startedAtMs")
            status = _ITEM_STATUSES.get(item.get("status"), "interrupted" if died else "completed")
            return [self._item_event(number, key, "item/completed", item, item_payload(item), status)]
        match record:
            case records.Deltas():
                return self._deltas(number, record)
            case records.TurnQueued():
                return [self._queue_event(number, record)]
            case records.TurnStarted(turn):
                return self._turn_started(number, turn)
            case records.TurnEnded(turn):
                return self._turn_ended(number, turn)
            case records.UsageCounted(turn_id, usage):
                stamp = self._stamp(number, turn_id, iso_time(self._now or self._at))
                return [notification(METHOD, _event(stamp, "thread/tokenUsage/updated", {"tokenUsage": usage}))]
            case records.SettingsApplied(settings):
                self._provider = settings.provider
                return [self._thread_event(number, "thread/updated", {}, self._now)]
            case records.Reverted(turn_ids):
                return [self._thread_event(number, "thread/reverted", {"turnIds": turn_ids}, self._now)]
            case records.ApprovalAsked():
                self._asked[record.id] = record
                return self._approval_events(number, record, None)
            case records.ApprovalAnswered() if asked := self._asked.pop(record.id, None):
                return self._approval_events(number, asked, record)
        return []

    def skip_ahead(self) -> None:
        """The thread's first turns will not be taken."""
        self._preview = self._view["preview"]

    def _advance(self, at: int | None) -> None:
        if at and self._at < at < END_OF_TIME * 1000:
            self._at, self._at_json, self._timestamp_json = at, b"%d" % at, dumps(iso_time(at))

    def _stamp(self, number: int | str, turn_id: str | None, timestamp: str) -> Json:
        return {
            "eventId": f"{self._thread_id}:{number}",
            "sequence": number,
            "sessionId": self._session_id,
            "threadId": self._thread_id,
            "turnId": turn_id,
            "timestamp": timestamp,
        }

    def _deltas(self, first: int, deltas: records.Deltas) -> list[bytes]:
        turn_id, item_id, method, texts, extra = deltas
        if not (template := self._templates.get(key := (method, *extra))):
            template = self._templates[key] = Template(partial(self._delta_shape, method, [*extra]), 6 + len(extra))
        shared = [self._emitted, *map(dumps, (turn_id, iso_time(self._now or self._at), item_id, *extra.values()))]
        return [template.fill((b"%d" % number, dumps(text), *shared)) for number, text in enumerate(texts, first)]

    def _delta_shape(self, method: str, extra_names: list[str], *slots: str) -> Json:
        number, text, emitted, turn_id, timestamp, item_id, *extra = slots
        stamp = self._stamp(number, turn_id, timestamp)
        payload = {"itemId": item_id, "delta": text, **dict(zip(extra_names, extra, strict=True))}
        event = _event(stamp, method, payload)
        if method == "item/agentMessage/delta":
            event["typedEvent"] = {"method": method, "params": stamp | payload}
        return envelope(METHOD, event, emitted)

    def _item_event(
        self, number: int, key: tuple[str, str], kind: str, detail: Json, payload: Any, status: str
    ) -> bytes:
        """Nearly all of a replay is these, so each shape is built once."""
        if not (template := self._templates.get(shape := (kind, payload["type"], status))):
            template = self._templates[shape] = Template(partial(self._item_shape, *shape), 11)
        sequence = b"%d" % number
        ordinal, created = self._places.setdefault(key, (sequence, self._at_json))
        turn_id, item_id = dumps(key[0]), dumps(key[1])
        said = dumps(payload["content"]) if shape[1] == "userMessage" else b""
        at, timestamp, emitted = self._at_json, self._timestamp_json, self._emitted
        return template.fill(
            (sequence, turn_id, item_id, ordinal, created, at, timestamp, emitted, dumps(detail), dumps(payload), said)
        )

    def _item_shape(self, kind: str, item_kind: str, status: str, *slots: str) -> Json:
        number, turn_id, item_id, ordinal, created, at, timestamp, emitted, detail, payload, said = slots
        stamp = self._stamp(number, turn_id, timestamp)
        event = _event(stamp, kind, detail if item_kind == "approval" else {"item": detail})
        if (kind, item_kind) == ("item/started", "userMessage"):
            event["typedEvent"] = {"method": "message/created", "params": stamp | {"role": "user", "text": said}}
        else:
            summary = {"itemId": item_id, "itemType": item_kind, "ordinal": ordinal, "status": status}
            event["typedEvent"] = {"method": _TYPED_METHODS.get(kind, kind), "params": stamp | summary}
        canonical: Json = {
            "sessionId": self._session_id,
            "threadId": self._thread_id,
            "turnId": turn_id,
            "itemId": item_id,
            "sequence": number,
            "ordinal": ordinal,
            "kind": item_kind,
            "status": status,
            "payload": payload,
            "createdAtMs": created,
            "updatedAtMs": at,
            "completedAtMs": None if status in ("inProgress", "pending") else at,
        }
        return envelope(METHOD, event | {"canonicalEvent": {"method": "item/updated", "params": canonical}}, emitted)

    def _approval_events(
        self, number: int, asked: records.ApprovalAsked, answered: records.ApprovalAnswered | None
    ) -> list[bytes]:
        self._advance((answered or asked).at_ms)
        payload = approval_payload(asked, answered)
        outcome = _APPROVAL_STATES[payload["decision"]] if payload["decision"] else "pending"
        status = outcome if outcome in ("pending", "cancelled") else "completed"
        key = asked.turn_id or "", asked.id
        if answered:
            events = [self._item_event(number, key, "approval/resolved", {"answer": answered.answer}, payload, status)]
        else:
            request = {"method": asked.method, "params": asked.params}
            events = [self._item_event(number, key, "approval/requested", request, payload, status)]
        if self._turn and self._turn["id"] == asked.turn_id:
            self._approval = "pending" if self._asked else outcome
            self._status = {"type": "active", "activeFlags": ["waitingOnApproval"] if self._asked else []}
            events.append(self._turn_event(number + 1, "turn/updated", self._turn, "running"))
            events.append(self._thread_event(number + 2, "thread/updated", {}))
        return events

    def _queue_event(self, number: int, record: records.TurnQueued) -> bytes:
        """Its payload has no `turn`, since it is not part of the thread's history unless it starts."""
        turn_id, position, since = record
        self._advance(since)
        stamp, status = self._stamp(number, turn_id, iso_time(self._at)), "interrupted"
        kind, method, typed_status, queue = "turn/withdrawn", "turn/completed", "canceled", _NOT_QUEUED
        if position is not None:
            kind, method, typed_status, status = "turn/queued", "turn/accepted", "queued", "inProgress"
            queue = {"state": "queued", "position": position}
        event = _event(stamp, kind, {"position": position})
        event["typedEvent"] = {"method": method, "params": {**stamp, "status": typed_status}}
        return notification(METHOD, event | self._canonical_turn(turn_id, status, queue, since))

    def _turn_started(self, number: int, turn: Turn) -> list[bytes]:
        self._advance(_milliseconds(turn["startedAt"]))
        self._turn, self._approval, self._recency = turn, "notRequired", self._at
        self._places = {key: place for key, place in self._places.items() if key in self._open}
        self._status = {"type": "active", "activeFlags": []}
        return [
            self._turn_event(number, "turn/accepted", turn, "notQueued", "accepted"),
            self._turn_event(number + 1, "turn/started", turn, "running", "running"),
            self._thread_event(number + 2, "thread/updated", {}),
        ]

    def _turn_ended(self, number: int, turn: Turn) -> list[bytes]:
        self._advance(_milliseconds(turn["completedAt"]))
        self._status = {"type": "systemError"} if turn["status"] == "failed" else {"type": "idle"}
        cancelled = self._cancel_approvals(number + 1, turn["id"])
        self._turn = None
        method, status = _TURN_ENDS.get(turn["status"], ("turn/completed", "completed"))
        ended = self._turn_event(number + 1, method, turn, "notQueued", status, cancelled)
        return [self._thread_event(number, "thread/updated", {}), ended]

    def _cancel_approvals(self, number: int, turn_id: str) -> list[Json]:
        """Those that a crash left without an answer."""
        items = []
        for asked in [each for each in self._asked.values() if each.turn_id == turn_id]:
            del self._asked[asked.id]
            self._approval = "cancelled"
            payload = approval_payload(asked, records.ApprovalAnswered(turn_id, asked.id, None, self._at))
            message = self._item_event(number, (turn_id, asked.id), "approval/resolved", {}, payload, "cancelled")
            items.append(orjson.loads(message)["params"]["canonicalEvent"]["params"])
        return items

    def _turn_event(
        self, number: int, method: str, turn: Turn, queue: str, status: str | None = None, items: Sequence[Json] = ()
    ) -> bytes:
        stamp = self._stamp(number, turn["id"], iso_time(self._at))
        started, error = _milliseconds(turn["startedAt"]), turn["error"]
        event = _event(stamp, method, {"turn": {**turn, "items": [], "itemsView": "notLoaded"}})
        if status:
            event["typedEvent"] = {"method": method, "params": {**stamp, "status": status}}
        event |= self._canonical_turn(
            turn["id"],
            turn["status"],
            {"state": queue},
            started or self._recency,
            approval=self._approval,
            error=error and _turn_error(error),
            items=items,
            itemsView="summary" if items else "notLoaded",
            startedAtMs=started,
            durationMs=turn["durationMs"],
        )
        return notification(METHOD, event)

    def _canonical_turn(self, turn_id: str, status: str, queue: Json, created: int, **progress: object) -> Json:
        canonical: Json = {
            "sessionId": self._session_id,
            "threadId": self._thread_id,
            "turnId": turn_id,
            "status": status,
            "admission": "accepted",
            "queue": queue,
            "approval": "notRequired",
            "error": None,
            "items": [],
            "itemsView": "full",
            "createdAtMs": created,
            "updatedAtMs": self._at,
            "startedAtMs": None,
            "completedAtMs": None if status == "inProgress" else self._at,
            "durationMs": None,
        }
        return {"canonicalEvent": {"method": "turn/updated", "params": canonical | progress}}

    def _thread_event(self, number: int, kind: str, payload: Json, now: int | None = None) -> bytes:
        view, event = self._view, _event(self._stamp(number, None, iso_time(now or self._at)), kind, payload)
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
        return notification(METHOD, event)


def _event(stamp: Json, kind: str, payload: object) -> Json:
    return {"event": {**stamp, "type": kind, "payload": payload}}


def _milliseconds(seconds: int | None) -> int | None:
    return seconds and seconds * 1000


def _turn_error(error: Any) -> Json:
    info = error.get("codexErrorInfo")
    code = next(iter(info), None) if isinstance(info, dict) else info
    return {"message": error["message"], "code": code, "details": error.get("additionalDetails")}
