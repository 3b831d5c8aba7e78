"""Lists and searches of the stored threads."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import orjson

from appserver.threads.index import tables
from appserver.threads.index.scanner import Scanner
from appserver.threads.index.selection import Row, Selection
from appserver.threads.index.service import Index
from appserver.threads.index.tables import File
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
_HOLDS_PHRASE = "r.id IN (SELECT id FROM messages WHERE number IN (SELECT rowid FROM words WHERE words MATCH ?))"
_HOLDS_TEXT = "EXISTS (SELECT 1 FROM messages m WHERE m.id = r.id AND instr(folded(text), ?))"
_STEP_SECONDS = 0.02


async def list_threads(app: App, params: Mapping[str, Any], providers: list[str]) -> ThreadListResponse:
    selection: Selection | None = None
    read_states = app.get(ReadStates)

    def attempt(scanner: Scanner) -> ThreadListResponse | None:
        nonlocal selection
        if not selection:
            selection = Selection(app, params, providers)
            if term := params.get("searchTerm"):
                selection.title_holds(term)
            scanner.look(thorough=not selection.after, may_sweep=not params.get("useStateDbOnly"))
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
    index = app.get(Index)
    search = await index.run(lambda scanner: _Search(app, params, scanner))
    while not search.is_done:
        results = await index.run(search.step)
        _show_loaded(app, [result["thread"] for result in results])
        if report and results:
            report(results)
    page = search.rows[: search.selection.size]
    onward, back = search.selection.cursors(page, len(search.rows) > len(page))
    return {"data": search.results, "nextCursor": onward, "backwardsCursor": back}


class _Search:
    """All of it blocks, a step at a time, so that other work on the index and a cancellation can come between."""

    def __init__(self, app: App, params: Mapping[str, Any], scanner: Scanner) -> None:
        term = one_line(params["searchTerm"])
        self._app, self._pattern = app, pattern_of(term, "thread/search")
        self.selection = Selection(app, params, [])
        # The full-text index knows runs of three characters, and nothing shorter.
        if len(term) >= 3:
            self.selection.where(f"NOT {_IS_SEARCHABLE} OR {_HOLDS_PHRASE}", '"' + term.replace('"', '""') + '"')
        else:
            self.selection.where(f"NOT {_IS_SEARCHABLE} OR {_HOLDS_TEXT}", term.lower())
        scanner.look(thorough=not self.selection.after)
        self._scanner, self._work = scanner, self._find(scanner)
        self.rows: list[Row] = []
        self._snippets: list[str] = []
        self.results: list[ThreadSearchResult] = []
        self.is_done = False

    def step(self, scanner: Scanner) -> list[ThreadSearchResult]:
        """Gives what it has added to `results`."""
        if scanner is not self._scanner:
            self._scanner, self._work = scanner, self._find(scanner)
        deadline = time.monotonic() + _STEP_SECONDS
        self.is_done = all(time.monotonic() < deadline for _ in self._work)
        new = slice(len(self.results), self.selection.size)
        views = _views(self._app, self.rows[new]) if self.rows[new] else []
        self.results += [
            {"thread": view, "snippet": text} for view, text in zip(views, self._snippets[new], strict=True)
        ]
        return self.results[new]

    def _find(self, scanner: Scanner) -> Iterator[None]:
        db, selection = scanner.db, self.selection
        while (rows := selection.rows(scanner, selection.size + 1)) != []:
            for row in rows or ():
                indexed = db.execute("SELECT size, changed FROM searchable WHERE id = ?", [row.id]).fetchone()
                if indexed != (row.size, row.changed):
                    yield from tables.index_messages(db, scanner.reader, row.id, File(row.path, row.size, row.changed))
                if snippet := self._snippet(scanner, row.id):
                    self.rows.append(row)
                    self._snippets.append(snippet)
                if len(self.rows) > selection.size:
                    return
                selection.after = row.key, row.id
            if rows and len(rows) <= selection.size:
                return
            yield

    def _snippet(self, scanner: Scanner, thread_id: str) -> str | None:
        sql = "SELECT text FROM messages WHERE id = ? ORDER BY position, turn, number"
        with contextlib.closing(scanner.db.execute(sql, [thread_id])) as texts:
            found = next(filter(None, (self._pattern.search(text) for (text,) in texts)), None)
        return "".join(around(found)) if found else None


def _views(app: App, rows: list[Row]) -> list[Thread]:
    views: list[Thread] = [orjson.loads(row.view) for row in rows]
    label(app, views)
    return views


def _show_loaded(app: App, views: list[Thread]) -> None:
    loaded = app.get(Threads).loaded
    for view in views:
        if thread := loaded.get(view["id"]):
            show_loaded(view, thread)
