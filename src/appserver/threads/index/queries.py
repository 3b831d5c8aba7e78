"""Lists and searches of the stored threads."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import orjson

from appserver.threads.database import transaction
from appserver.threads.index import tables
from appserver.threads.index.scanner import Scanner
from appserver.threads.index.selection import Row, Selection
from appserver.threads.index.service import Index
from appserver.threads.labels import label
from appserver.threads.matching import around, one_line, pattern_of
from appserver.threads.organization.read_state import ReadStates
from appserver.threads.registry import Threads
from appserver.threads.views import show_loaded

if TYPE_CHECKING:
    from appserver.protocol.history import ThreadListResponse, ThreadSearchResponse, ThreadSearchResult
    from appserver.protocol.threads import Thread
    from appserver.runtime.app import App

_IS_SEARCHABLE = "EXISTS (SELECT 1 FROM searchable s WHERE s.id = r.id AND s.changed = r.changed AND s.size = r.size)"
_THREADS_AT_ONCE = 32


async def list_threads(app: App, params: Mapping[str, Any], providers: list[str]) -> ThreadListResponse:
    selection: Selection | None = None
    read_states = app.get(ReadStates)

    def attempt(scanner: Scanner) -> ThreadListResponse | None:
        nonlocal selection
        if not selection:
            selection = Selection(app, params, providers)
            if term := params.get("searchTerm"):
                selection.title_holds(term)
            scanner.look(thorough=not selection.after)
        if (rows := selection.rows(scanner, selection.size + 1)) is None:
            return None
        page = rows[: selection.size]
        onward, back = selection.cursors(page, len(rows) > len(page))
        unread = read_states.of([row.id for row in page])
        return {"data": _views(app, page), "readStates": unread, "nextCursor": onward, "backwardsCursor": back}

    while not (listed := await app.get(Index).run(attempt)):
        pass
    _show_loaded(app, listed["data"])
    return listed


async def search_threads(
    app: App, params: Mapping[str, Any], report: Callable[[list[ThreadSearchResult]], None] | None = None
) -> ThreadSearchResponse:
    """Takes threads in order, indexing their messages on the way, so the newest matches never wait for the oldest."""
    term = one_line(params["searchTerm"])
    pattern, index = pattern_of(term, "thread/search"), app.get(Index)

    def begin(scanner: Scanner) -> Selection:
        selection = Selection(app, params, [])
        # The full-text index knows runs of three characters, and nothing shorter.
        if len(term) >= 3:
            holds = "r.id IN (SELECT id FROM messages WHERE number IN (SELECT rowid FROM words WHERE words MATCH ?))"
            value = '"' + term.replace('"', '""') + '"'
        else:
            holds, value = (
                "EXISTS (SELECT 1 FROM messages m WHERE m.id = r.id AND instr(folded(text), ?))",
                term.lower(),
            )
        selection.where(f"NOT {_IS_SEARCHABLE} OR {holds}", value)
        scanner.look(thorough=not selection.after)
        return selection

    def step(scanner: Scanner) -> tuple[list[tuple[Row, ThreadSearchResult]], bool]:
        if (rows := selection.rows(scanner, _THREADS_AT_ONCE)) is None:
            return [], False
        hits = {row: snippet for row in rows if (snippet := _snippet(scanner, row, pattern))}
        views = zip(hits, _views(app, list(hits)), strict=True)
        selection.after = rows[-1][:2] if rows else None
        return [(row, {"thread": view, "snippet": hits[row]}) for row, view in views], len(rows) < _THREADS_AT_ONCE

    selection, is_done = await index.run(begin), False
    found: list[tuple[Row, ThreadSearchResult]] = []
    while not is_done and len(found) <= selection.size:
        more, is_done = await index.run(step)
        results = [result for _, result in more[: selection.size - len(found)]]
        _show_loaded(app, [result["thread"] for result in results])
        if report and results:
            report(results)
        found += more
    page = found[: selection.size]
    onward, back = selection.cursors([row for row, _ in page], len(found) > len(page))
    return {"data": [result for _, result in page], "nextCursor": onward, "backwardsCursor": back}


def _snippet(scanner: Scanner, row: Row, pattern: re.Pattern[str]) -> str | None:
    db = scanner.db
    indexed = db.execute("SELECT size, changed FROM searchable WHERE id = ?", [row.id]).fetchone()
    if indexed != (row.size, row.changed):
        with transaction(db):
            tables.index_messages(db, scanner.reader, row.id, tables.File(row.path, row.size, row.changed))
    for (text,) in db.execute("SELECT text FROM messages WHERE id = ? ORDER BY position, turn, number", [row.id]):
        if found := pattern.search(text):
            return "".join(around(found))
    return None


def _views(app: App, rows: list[Row]) -> list[Thread]:
    views: list[Thread] = [orjson.loads(row.view) for row in rows]
    label(app, views)
    return views


def _show_loaded(app: App, views: list[Thread]) -> None:
    loaded = app.get(Threads).loaded
    for view in views:
        if thread := loaded.get(view["id"]):
            show_loaded(view, thread)
