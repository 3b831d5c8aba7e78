"""The filters, order and cursor of a list or a search, as SQL. A user's text is only ever a bound value."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from appserver.account.presence import signed_in
from appserver.protocol.errors import INVALID_PARAMS, RpcError
from appserver.threads import ids, labels
from appserver.threads.index.scanner import Scanner, by_change, by_creation
from appserver.threads.index.tables import File
from appserver.threads.paging import page_size
from appserver.threads.rollout.shelf import Shelf, listing

if TYPE_CHECKING:
    from appserver.runtime.app import App

_MAX_IDS = 100
_INTERACTIVE = ("cli", "vscode", "custom")
_SUB_AGENTS = ("subAgentReview", "subAgentCompact", "subAgentThreadSpawn", "subAgentOther")
_RELATIONS = ("parentThreadId", "ancestorThreadId", "attachedToThreadId")
_AMONG = "IN (SELECT value FROM json_each(?))"
_IS_CURRENT = "NOT EXISTS (SELECT 1 FROM rollouts n WHERE n.id = r.id AND (n.revision, n.path) > (r.revision, r.path))"
DESCENDANTS = """WITH RECURSIVE tree(id) AS (
    SELECT id FROM rollouts WHERE parent = ? UNION SELECT c.id FROM rollouts c JOIN tree ON c.parent = tree.id
) SELECT id FROM tree"""


class Row(NamedTuple):
    key: float
    id: str
    path: str
    size: int
    changed: int
    view: bytes


class Selection:
    def __init__(self, app: App, params: Mapping[str, Any], providers: list[str]) -> None:
        """Blocks. No `providers` means all."""
        self._app, self._params = app, params
        self.size = page_size(params)
        self._sort = params.get("sortKey") or "created_at"
        by_position = self._sort == "section_position"
        if by_position and not params.get("sectionId"):
            raise RpcError("section-position sorting requires a section filter")
        self._descending = (params.get("sortDirection") or ("asc" if by_position else "desc")) == "desc"
        self._source, self._key, self._source_values = "rollouts r", f"r.{self._sort}", list[Any]()
        self._conditions, self._values = list[str](), list[Any]()
        self.after = self._parse(params["cursor"]) if params.get("cursor") is not None else None
        self.where("r.archived = ? AND r.kind IS NOT NULL", bool(params.get("archived")))
        self._among("r.id NOT", listing(app.get(Shelf).tombstones), unless_empty=True)
        self._among("r.provider", [*providers, ""] if providers else [], unless_empty=True)
        self._filter_by_values()
        self._filter_by_labels()
        self._filter_by_kin()
        if params.get("currentAccountOnly"):
            self._filter_by_account()

    def where(self, condition: str, *values: Any) -> None:
        self._conditions.append(f"({condition})")
        self._values += values

    def _among(self, subject: str, values: Iterable[str], *, unless_empty: bool = False) -> None:
        if (given := list(values)) or not unless_empty:
            self.where(f"{subject} {_AMONG}", _json(given))

    def _filter_by_account(self) -> None:
        """As in Codex, a thread made without an account is everyone's, and an API key sees all."""
        session = signed_in(self._app)
        if not session or session.is_chatgpt:
            self.where("r.account IS NULL OR r.account = ?", session and session.account_id)
            self.where("r.user IS NULL OR r.user = ?", session and session.user_id)

    def _filter_by_kin(self) -> None:
        params = self._params
        related = [name for name in _RELATIONS if params.get(name) is not None]
        if related[1:]:
            raise RpcError(f"{related[0]} and {related[1]} are mutually exclusive")
        relative = ids.checked(params[related[0]]) if related else None
        attached = labels.attached_by_codex(self._app)
        if related == ["attachedToThreadId"]:
            theirs = [each for each, parent in attached.items() if parent == relative]
            self.where(f"r.attached_to = ? OR r.id {_AMONG}", relative, _json(theirs))
        elif related:
            self.where("r.parent = ?" if related == ["parentThreadId"] else f"r.id IN ({DESCENDANTS})", relative)
        else:
            self.where("r.has_turns")
            if not (params.get("includeAttachedThreads") and params.get("searchTerm")):
                self.where("r.attached_to IS NULL")
                self._among("r.id NOT", attached, unless_empty=True)
        kinds = params.get("sourceKinds") or (() if related else _INTERACTIVE)
        self._among("r.kind", [*kinds, *_SUB_AGENTS] if "subAgent" in kinds else kinds, unless_empty=True)

    def _filter_by_labels(self) -> None:
        params = self._params
        if "sectionId" in params:
            wanted = params["sectionId"]
            members = {each: place["position"] for each, place in labels.sections(self._app, wanted).items()}
            if self._sort == "section_position":
                self._source, self._key = "json_each(?) place CROSS JOIN rollouts r ON r.id = place.key", "place.value"
                self._source_values = [_json(members)]
            else:
                self._among("r.id NOT" if wanted is None else "r.id", members)
        if "projectId" in params:
            wanted = params["projectId"]
            if wanted is not None and not labels.project_exists(self._app, wanted):
                raise RpcError(f"project not found: {wanted}", INVALID_PARAMS)
            inside = [each for each, project in labels.projects(self._app).items() if wanted in (None, project)]
            self._among("r.id NOT" if wanted is None else "r.id", inside)

    def _filter_by_values(self) -> None:
        params = self._params
        if params.get("originators"):
            raise RpcError("originator filtering is not supported by the local app-server", INVALID_PARAMS)
        for name, subject in (("includedThreadIds", "r.id"), ("excludedThreadIds", "r.id NOT")):
            if (given := params.get(name)) is not None:
                if len(given) > _MAX_IDS:
                    raise RpcError(f"{name} accepts at most {_MAX_IDS} entries", INVALID_PARAMS)
                self._among(subject, map(ids.checked, given))
        if (cwd := params.get("cwd")) is not None:
            self._among("r.cwd", map(os.path.abspath, [cwd] if isinstance(cwd, str) else cwd))

    def title_holds(self, term: str) -> None:
        named = [thread_id for thread_id, name in labels.names(self._app).items() if term in name]
        self.where(f"instr(r.preview, ?) OR r.id {_AMONG}", term, _json(named))

    def rows(self, scanner: Scanner, count: int) -> list[Row] | None:
        """The next rows past `after`. None if the index must grow first, which this has then made it do."""
        conditions, values = [*self._conditions, _IS_CURRENT], [*self._source_values, *self._values]
        if self.after:
            conditions = [*conditions, f"({self._key}, r.id) {'<' if self._descending else '>'} (?, ?)"]
            values += self.after
        direction = "DESC" if self._descending else "ASC"
        sql = (
            f"SELECT {self._key}, r.id, r.path, r.size, r.changed, r.view FROM {self._source}"
            f" WHERE {' AND '.join(conditions)} ORDER BY 1 {direction}, r.id {direction} LIMIT {count}"
        )
        order = by_creation if self._sort == "created_at" else by_change
        waiting = scanner.next_pending(order)
        is_newest_first = self._descending and self._sort != "section_position"
        rows = list(map(Row._make, scanner.db.execute(sql, values))) if not waiting or is_newest_first else []
        if waiting and not (len(rows) == count and self._is_newer(rows[-1], waiting)):
            scanner.advance(order)
            return None
        return rows

    def _is_newer(self, row: Row, file: File) -> bool:
        if self._sort == "created_at":
            return bool(by_creation(File(row.path, 0, 0)) > by_creation(file))
        # No turn of a thread began after its rollout last changed.
        return row.key > file.changed // 1_000_000

    def cursors(self, page: list[Row], has_more: bool) -> tuple[str | None, str | None]:
        """To the next page, and back from this one with its first row included."""
        if not page:
            return None, None
        before_first = "" if self._descending else "~"
        return f"{page[-1].key}|{page[-1].id}" if has_more else None, f"{page[0].key}|{before_first}"

    @staticmethod
    def _parse(cursor: str) -> tuple[float, str]:
        try:
            key, thread_id = cursor.split("|")
            return float(key), thread_id
        except ValueError:
            raise RpcError(f"invalid cursor: {cursor}") from None


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()
