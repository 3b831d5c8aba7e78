"""Projects: a name, some folders and the threads that belong to them."""

from __future__ import annotations

import asyncio
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import orjson

from appserver.runtime.clock import new_id, now_ms
from appserver.threads import codex_state, labels
from appserver.threads.organization.rules import checked, in_order, invalid, last_place, page, placed
from appserver.threads.organization.whereabouts import whereabouts
from appserver.threads.promptly import promptly
from appserver.threads.user_state import UserState, Values

if TYPE_CHECKING:
    from appserver.protocol.organization import Project, ProjectListParams
    from appserver.runtime.app import App

_MAX_KEY_BYTES = 512
_MAX_DEFINITION_BYTES = 1 << 20

# name, roots, metadata, position, createdMs and updatedMs.
_Definition = dict[str, Any]
# By thread: its project, and the time of its latest turn as Codex noted it.
_Members = dict[str, tuple[str, int]]


async def listed(app: App, params: ProjectListParams) -> tuple[list[Project], str | None]:
    order, direction = params.get("sortKey"), params.get("sortDirection")
    if direction and not order:
        raise invalid("sortDirection requires sortKey")
    by_recency = order == "recencyAt"
    sign = -1 if (direction or ("desc" if by_recency else "asc")) == "desc" else 1
    definitions, members = await promptly(_all, app)
    recency = await _recency(app, members)

    def key(project_id: str) -> tuple[int, str]:
        if not by_recency:
            return sign * definitions[project_id]["position"], project_id
        # Those without threads come last, either way.
        return sign * recency[project_id] if project_id in recency else 1 << 62, project_id

    shown, cursor = page(map(key, definitions), params, f"projects {by_recency} {sign}")
    return [_view(each, definitions[each], recency) for each in shown], cursor


async def read(app: App, project_id: str) -> Project:
    definition, members = await promptly(_one, app, project_id)
    return _view(project_id, definition, await _recency(app, members))


async def create(app: App, params: Mapping[str, Any], threads: Sequence[str]) -> Project:
    """A key that was used before gives the project that it made then."""
    fields, key = _fields(params), checked(params["idempotencyKey"], "idempotencyKey", _MAX_KEY_BYTES)
    _require_distinct(threads, "thread id")
    fresh = new_id()

    def write(values: Values) -> tuple[str, _Definition, _Members]:
        rows = codex_state.query(app, "SELECT project_id FROM project_idempotency_keys WHERE key = ?", [key])
        if known := values.get(f"project key:{key}", "id") or (rows and rows[0]["project_id"]):
            if not labels.project_exists(app, str(known)):
                raise invalid(f"idempotency key refers to deleted project: {key}")
            return str(known), *_one(app, str(known))
        taken = [row["position"] for row in codex_state.query(app, "SELECT position FROM projects")]
        place = {"position": last_place([*taken, values.greatest("definition", "project:", "position")])}
        definition: _Definition = (
            {"metadata": {}} | fields | place | dict.fromkeys(("createdMs", "updatedMs"), now_ms())
        )
        values.set(f"project:{fresh}", "definition", definition)
        values.set(f"project key:{key}", "id", fresh)
        for thread_id in threads:
            values.set(thread_id, "project", fresh)
        return fresh, definition, _members(app, dict.fromkeys(threads, fresh))

    project_id, definition, members = await app.get(UserState).transact(write)
    project = _view(project_id, definition, await _recency(app, members))
    if project_id == fresh:
        _announce(app, fresh, "created", threads)
    return project


async def update(app: App, project_id: str, params: Mapping[str, Any]) -> Project:
    fields = _fields(params)

    def write(values: Values) -> tuple[bool, _Definition, _Members]:
        definition, members = _one(app, project_id)
        if changed := definition | fields != definition:
            definition |= fields | {"updatedMs": now_ms()}
            values.set(f"project:{project_id}", "definition", definition)
        return changed, definition, members

    changed, definition, members = await app.get(UserState).transact(write)
    project = _view(project_id, definition, await _recency(app, members))
    if changed:
        _announce(app, project_id, "updated")
    return project


async def move(app: App, project_id: str, before: str | None) -> None:
    def write(values: Values) -> bool:
        definitions = _every(app)
        _find(definitions, project_id)
        if before == project_id:
            raise invalid(f"project {project_id} cannot be moved before itself")
        if before is not None and before not in definitions:
            raise invalid(f"before project not found: {before}")
        positions = _positions(definitions)
        order = [*in_order(positions), None]
        if order[order.index(project_id) + 1] == before:
            return False
        for each, position in placed(positions, project_id, before).items():
            touched = {"updatedMs": now_ms()} if each == project_id else {}
            values.set(f"project:{each}", "definition", definitions[each] | {"position": position} | touched)
        return True

    if await app.get(UserState).transact(write):
        _announce(app, project_id, "updated")


async def delete(app: App, project_id: str) -> None:
    """Its threads stay, in no project."""

    def write(values: Values) -> list[str]:
        _, members = _one(app, project_id)
        values.set(f"project:{project_id}", "definition", False)
        return list(members)

    _announce(app, project_id, "deleted", await app.get(UserState).transact(write))


def _announce(app: App, project_id: str, change: str, threads: Sequence[str] = ()) -> None:
    """On the loop's next pass, which is behind the response."""
    soon, home = asyncio.get_running_loop().call_soon, None if change == "deleted" else project_id
    soon(app.broadcast, "project/changed", {"projectId": project_id, "changeType": change})
    for thread_id in threads:
        soon(app.broadcast, "thread/project/updated", {"threadId": thread_id, "projectId": home})


def _every(app: App) -> dict[str, _Definition]:
    found: dict[str, Any] = {
        row["id"]: {
            "name": row["name"],
            "roots": [],
            "metadata": orjson.loads(row["metadata"]),
            "position": row["position"],
            "createdMs": row["created_at_ms"],
            "updatedMs": row["updated_at_ms"],
        }
        for row in codex_state.query(app, "SELECT * FROM projects")
    }
    for row in codex_state.query(app, "SELECT * FROM project_roots ORDER BY position"):
        if row["project_id"] in found:
            found[row["project_id"]]["roots"].append(row["path"])
    found |= app.get(UserState).named("project:", "definition")
    return {project_id: definition for project_id, definition in found.items() if definition}


def _one(app: App, project_id: str) -> tuple[_Definition, _Members]:
    definition = app.get(UserState).get(f"project:{project_id}", "definition") or _find(_every(app), project_id)
    return definition, _members(app, {each: home for each, home in labels.assigned(app).items() if home == project_id})


def _all(app: App) -> tuple[dict[str, _Definition], _Members]:
    definitions = _every(app)
    return definitions, _members(
        app, {each: home for each, home in labels.assigned(app).items() if home in definitions}
    )


def _members(app: App, homes: dict[str, str]) -> _Members:
    # Codex notes the time a moment after it writes the turn's first line.
    sql = "SELECT threads.id, recency_at_ms FROM json_each(?) JOIN threads ON threads.id = value"
    rows = codex_state.query(app, sql, [orjson.dumps(list(homes)).decode()]) if homes else []
    noted = {row["id"]: row["recency_at_ms"] or 0 for row in rows}
    return {thread_id: (home, noted.get(thread_id, 0)) for thread_id, home in homes.items()}


def _find(definitions: dict[str, _Definition], project_id: str) -> _Definition:
    if project_id not in definitions:
        raise invalid(f"project not found: {project_id}")
    return definitions[project_id]


def _positions(definitions: dict[str, _Definition]) -> dict[str, int]:
    return {project_id: definition["position"] for project_id, definition in definitions.items()}


def _fields(params: Mapping[str, Any]) -> _Definition:
    fields: _Definition = {}
    if params.get("name") is not None:
        fields["name"] = checked(params["name"], "project name").strip()
    if params.get("roots") is not None:
        fields["roots"] = [os.path.normpath(root["path"]) for root in params["roots"]]
        _require_distinct(fields["roots"], "project root")
    if params.get("metadata") is not None:
        fields["metadata"] = dict(sorted(params["metadata"].items()))
    checked(orjson.dumps(fields).decode(), "a project's roots and metadata", _MAX_DEFINITION_BYTES)
    return fields


def _require_distinct(names: Sequence[str], label: str) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise invalid(f"duplicate {label}: {name}")


async def _recency(app: App, members: _Members) -> dict[str, int]:
    """When the latest turn of each project began, archived threads aside."""
    latest: dict[str, int] = {}
    for thread_id, place in (await whereabouts(app, list(members))).items():
        if not place.archived:
            project_id, noted = members[thread_id]
            latest[project_id] = max(place.recency_ms, noted, latest.get(project_id, 0))
    return latest


def _view(project_id: str, definition: _Definition, recency: dict[str, int]) -> Project:
    return {
        "id": project_id,
        "name": definition["name"],
        "roots": [{"path": path} for path in definition["roots"]],
        "metadata": definition["metadata"],
        "createdAt": definition["createdMs"] // 1000,
        "updatedAt": definition["updatedMs"] // 1000,
        "recencyAt": recency[project_id] // 1000 if project_id in recency else None,
    }
