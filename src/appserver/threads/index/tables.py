"""The index's tables, and how one rollout gets into them. All of it blocks."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from appserver.protocol.errors import RpcError
from appserver.runtime import log
from appserver.threads.database import transaction
from appserver.threads.matching import one_line
from appserver.threads.rollout.chain import read_meta
from appserver.threads.rollout.decode import UNREADABLE
from appserver.threads.rollout.items import text_of
from appserver.threads.rollout.shelf import name_of
from appserver.threads.rollout.stored import StoredThread
from appserver.threads.summary import summarize

if TYPE_CHECKING:
    from sqlite3 import Connection

    from appserver.threads.reader import Reader

SCHEMA = """
CREATE TABLE folders (path TEXT PRIMARY KEY, changed INTEGER) WITHOUT ROWID;
CREATE TABLE rollouts (
    path TEXT NOT NULL UNIQUE, folder TEXT, size INTEGER, changed INTEGER, id TEXT, revision TEXT, base TEXT,
    archived INTEGER, has_turns INTEGER, created_at INTEGER, updated_at INTEGER, recency_at INTEGER,
    provider TEXT, cwd TEXT, kind TEXT, parent TEXT, attached_to TEXT, preview TEXT, account TEXT, user TEXT, view BLOB
);
CREATE INDEX rollouts_by_folder ON rollouts (folder, path, size, changed);
CREATE INDEX rollouts_by_id ON rollouts (id, revision, path);
CREATE INDEX rollouts_by_base ON rollouts (base) WHERE base IS NOT NULL;
CREATE INDEX rollouts_by_parent ON rollouts (parent) WHERE parent IS NOT NULL;
CREATE INDEX rollouts_by_attachment ON rollouts (attached_to) WHERE attached_to IS NOT NULL;
CREATE INDEX rollouts_by_created ON rollouts (archived, created_at, id, cwd);
CREATE INDEX rollouts_by_updated ON rollouts (archived, updated_at, id, cwd);
CREATE INDEX rollouts_by_recency ON rollouts (archived, recency_at, id, cwd);
CREATE TABLE searchable (id TEXT PRIMARY KEY, changed INTEGER, size INTEGER) WITHOUT ROWID;
CREATE TABLE messages (number INTEGER PRIMARY KEY, id TEXT, position INTEGER, turn TEXT, text TEXT);
CREATE INDEX messages_by_thread ON messages (id, position, turn);
CREATE VIRTUAL TABLE words USING fts5(text, content=messages, content_rowid=number, tokenize=trigram);
CREATE TRIGGER message_added AFTER INSERT ON messages BEGIN
    INSERT INTO words (rowid, text) VALUES (new.number, new.text);
END;
CREATE TRIGGER message_removed AFTER DELETE ON messages BEGIN
    INSERT INTO words (words, rowid, text) VALUES ('delete', old.number, old.text);
END
"""
PUT_ROLLOUT = f"REPLACE INTO rollouts VALUES ({', '.join('?' * 21)})"
_SUB_AGENT_KINDS = {"review": "subAgentReview", "compact": "subAgentCompact", "thread_spawn": "subAgentThreadSpawn"}
_DELETE_TURN = "DELETE FROM messages WHERE id = ? AND position = ? AND turn = ?"
_TURNS_AT_ONCE = 20


def path_in(home: str) -> str:
    """Rows hold whole paths, so a home that is copied, or mounted elsewhere too, needs an index of its own."""
    return f"{home}/appserver/index-v2-{zlib.crc32(os.fsencode(home)):08x}.sqlite"


class File(NamedTuple):
    path: str
    size: int
    changed: int


def row_of(reader: Reader, file: File) -> tuple[Any, ...]:
    """A rollout that cannot be read gets a row that no list shows, so that it is read again only when it changes."""
    name = name_of(file.path)
    assert name
    base = None
    shown: tuple[Any, ...] = (None,) * 13
    try:
        base = (read_meta(file.path).get("history_base") or {}).get("thread_id")
        view, updated_ms, recency_ms, has_turns = summarize(chain := reader.chain(file.path))
        if view["id"] != name.thread_id:
            raise ValueError("its name is that of another thread")
        times = chain.origin.created_ms, updated_ms, recency_ms
        texts: tuple[str | None, ...] = (
            view["modelProvider"],
            view["cwd"],
            _kind(view["source"]),
            view["parentThreadId"],
        )
        texts += view["attachedToThreadId"], view["preview"], chain.origin.account_id, chain.origin.user_id
        shown = (has_turns, *times, *(each and str(each) for each in texts), orjson.dumps(view))
    except (RpcError, OSError, *UNREADABLE) as error:
        log.info("a rollout is left out of the index", path=file.path, cause=str(error))
    place = file.path, os.path.dirname(file.path), file.size, file.changed
    return (*place, *name, base if isinstance(base, str) else None, reader.shelf.is_archived(file.path), *shown)


def _kind(source: Any) -> str:
    if isinstance(source, str):
        return source
    if "custom" in source:
        return "custom"
    detail = source["subAgent"]
    return _SUB_AGENT_KINDS.get(detail if isinstance(detail, str) else next(iter(detail)), "subAgentOther")


def index_messages(db: Connection, reader: Reader, thread_id: str, file: File) -> Iterator[None]:
    """Reads the turns that are new, and the last one that was indexed, which may have grown.

    It yields after each batch, which is a transaction of its own, so that a long thread holds nobody up.
    """
    try:
        stored = StoredThread(reader.chain(file.path))
        stored.catch_up()
        spans = {(span.start, span.turn["id"]): span for span in stored.outline.spans}
        known = db.execute(
            "SELECT DISTINCT position, turn FROM messages WHERE id = ? ORDER BY 1", [thread_id]
        ).fetchall()
        if reverted := [(thread_id, *turn) for turn in known if turn not in spans]:
            with transaction(db):
                db.executemany(_DELETE_TURN, reverted)
        whole = {*[turn for turn in known if turn in spans][:-1]}
        fresh = [turn for turn in spans if turn not in whole]
        for first in range(0, len(fresh), _TURNS_AT_ONCE):
            batch = fresh[first : first + _TURNS_AT_ONCE]
            items = stored.items([spans[turn] for turn in batch], messages_only=True)
            rows = [(thread_id, *turn, one_line(text_of(item))) for turn in batch for item in items[turn[1]]]
            with transaction(db):
                db.executemany(_DELETE_TURN, [(thread_id, *turn) for turn in batch])
                db.executemany("INSERT INTO messages (id, position, turn, text) VALUES (?, ?, ?, ?)", rows)
            yield
    except (RpcError, OSError, *UNREADABLE) as error:
        log.info("a rollout is left out of searches", path=file.path, cause=str(error))
    db.execute("REPLACE INTO searchable VALUES (?, ?, ?)", (thread_id, file.changed, file.size))


def forget_messages(db: Connection, thread_id: str) -> None:
    db.execute("DELETE FROM messages WHERE id = ?", [thread_id])
    db.execute("DELETE FROM searchable WHERE id = ?", [thread_id])
