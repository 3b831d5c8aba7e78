"""Small JSON values that a client pins to a thread, such as a pull request. Each has a type and a key."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import orjson

from appserver.runtime.clock import new_id, now_ms
from appserver.threads import codex_state
from appserver.threads.organization.rules import checked, invalid
from appserver.threads.user_state import UserState, Values

if TYPE_CHECKING:
    from appserver.protocol.organization import ThreadAttachment
    from appserver.runtime.app import App

_MAX_PER_THREAD = 100
_MAX_IDENTITY_BYTES = 256
_MAX_PAYLOAD_BYTES = 1 << 16

Identity = tuple[str, str]


def identity(given: Mapping[str, Any]) -> Identity:
    kind, key = (checked(given[field], field, _MAX_IDENTITY_BYTES) for field in ("attachmentType", "identityKey"))
    return kind, key


def of(app: App, thread_id: str) -> list[ThreadAttachment]:
    rows = codex_state.query(app, "SELECT * FROM thread_attachments WHERE thread_id = ?", [thread_id])
    return _merged(rows, app.get(UserState).get(thread_id, "attachments"))


def owners(app: App, wanted: Identity) -> list[str]:
    theirs, ours = defaultdict(list), app.get(UserState).all("attachments")
    sql = "SELECT * FROM thread_attachments WHERE attachment_type = ? AND identity_key = ?"
    for row in codex_state.query(app, sql, wanted):
        theirs[row["thread_id"]].append(row)
    return [each for each in {*theirs, *ours} if _find(_merged(theirs[each], ours.get(each)), wanted)]


async def add(app: App, thread_id: str, wanted: Identity, payload: Any) -> tuple[ThreadAttachment, bool]:
    """The attachment, and whether it is new. One that exists keeps its payload."""
    checked(orjson.dumps(payload).decode(), "attachment payload", _MAX_PAYLOAD_BYTES)

    def write(values: Values) -> tuple[ThreadAttachment, bool]:
        attached = of(app, thread_id)
        if existing := _find(attached, wanted):
            return existing, False
        if len(attached) >= _MAX_PER_THREAD:
            raise invalid(f"thread attachment identity count exceeds {_MAX_PER_THREAD}")
        made = _attachment(new_id(), *wanted, payload, now_ms() // 1000)
        values.set(thread_id, "attachments", (values.get(thread_id, "attachments") or {}) | {made["id"]: made})
        return made, True

    return await app.get(UserState).transact(write)


async def remove(app: App, thread_id: str, wanted: Identity) -> ThreadAttachment | None:
    def write(values: Values) -> ThreadAttachment | None:
        if found := _find(of(app, thread_id), wanted):
            ours = values.get(thread_id, "attachments") or {}
            if not ours.pop(found["id"], None):
                ours[found["id"]] = None
            values.set(thread_id, "attachments", ours)
        return found

    return await app.get(UserState).transact(write)


def copies(app: App, thread_id: str) -> dict[str, ThreadAttachment]:
    """What a fork of this thread stores."""
    return {(key := new_id()): {**each, "id": key} for each in of(app, thread_id)}


def _merged(rows: list[dict[str, Any]], ours: dict[str, ThreadAttachment | None] | None) -> list[ThreadAttachment]:
    """Ours are kept by id. None under an id hides one of Codex's."""
    theirs = {
        row["id"]: _attachment(
            row["id"], row["attachment_type"], row["identity_key"], orjson.loads(row["payload"]), row["created_at"]
        )
        for row in rows
    }
    return list({_identity_of(each): each for each in (theirs | (ours or {})).values() if each}.values())


def _find(attached: list[ThreadAttachment], wanted: Identity) -> ThreadAttachment | None:
    return next((each for each in attached if _identity_of(each) == wanted), None)


def _identity_of(attachment: ThreadAttachment) -> Identity:
    return attachment["attachmentType"], attachment["identityKey"]


def _attachment(attachment_id: str, kind: str, key: str, payload: Any, created: int) -> ThreadAttachment:
    return {"id": attachment_id, "attachmentType": kind, "identityKey": key, "payload": payload, "createdAt": created}
