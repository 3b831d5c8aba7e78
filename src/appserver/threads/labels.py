"""What a user has set on a thread: its name, section, project and so on. Ours win; Codex's fill in. All of it blocks.

In `UserState`, a thread's `section` is `{id, enteredAt, position}` and its `project` an id; a section without an id and
an empty project hide Codex's. `section:<id>` and `project:<id>` have a `definition`, which is False once deleted.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import orjson

from appserver.protocol.errors import RpcError
from appserver.threads import codex_state
from appserver.threads.git_info import without_credentials
from appserver.threads.names import Names
from appserver.threads.user_state import UserState, Values

if TYPE_CHECKING:
    from appserver.protocol.threads import Thread, ThreadSection
    from appserver.runtime.app import App

# Codex's built-in section.
MEMORY_MODE = "memoryMode"
PINNED = "01984de2-8f74-7c91-a3b2-5c5e937cf318"
_KEYS = ("section", "project", "gitInfo", "daybreakEnabled")


def label(app: App, views: Sequence[Thread]) -> None:
    ids, names = [view["id"] for view in views], app.get(Names).all()
    ours = app.get(UserState).of(ids, _KEYS)
    rows = codex_state.query(app, "SELECT threads.* FROM json_each(?) JOIN threads ON threads.id = value", [_json(ids)])
    theirs = {row["id"]: _labels_of(row) for row in rows}
    sections: dict[str, ThreadSection] = {}
    for view in views:
        labels = theirs.get(view["id"], {}) | ours.get(view["id"], {})
        view["name"] = names.get(view["id"]) or labels.get("name")
        if git := labels.get("gitInfo", view["gitInfo"]):
            url = git["originUrl"] and without_credentials(git["originUrl"])
            view["gitInfo"] = git | {"originUrl": url} if any(git.values()) else None
        if not labels:
            continue
        view["daybreakEnabled"] = labels.get("daybreakEnabled")
        view["attachedToThreadId"] = view["attachedToThreadId"] or labels.get("attachedTo")
        # Codex's labels lead here even while our own store cannot be read.
        with contextlib.suppress(RpcError):
            if (project_id := labels.get("project")) and project_exists(app, project_id):
                view["projectId"] = project_id
            if section_id := labels.get("section", {}).get("id"):
                sections = sections or every_section(app)
                if section_id in sections:
                    view["section"], view["sectionEnteredAt"] = sections[section_id], labels["section"]["enteredAt"]


def project_exists(app: App, project_id: str) -> bool:
    ours = app.get(UserState).get(f"project:{project_id}", "definition")
    return bool(codex_state.query(app, "SELECT 1 FROM projects WHERE id = ?", [project_id]) if ours is None else ours)


def projects(app: App) -> dict[str, str]:
    """The project of each thread that is in one."""
    rows = codex_state.query(app, "SELECT id, project_id FROM threads WHERE project_id IS NOT NULL")
    members = {row["id"]: row["project_id"] for row in rows} | app.get(UserState).all("project")
    existing = {each for each in set(members.values()) if each and project_exists(app, each)}
    return {thread_id: project_id for thread_id, project_id in members.items() if project_id in existing}


def sections(app: App) -> dict[str, dict[str, Any]]:
    """The `{id, enteredAt, position}` of each thread that is in a section."""
    rows = codex_state.query(app, "SELECT * FROM threads WHERE thread_section_id IS NOT NULL")
    members = {row["id"]: _labels_of(row)["section"] for row in rows} | app.get(UserState).all("section")
    existing = every_section(app) if members else {}
    return {thread_id: place for thread_id, place in members.items() if place["id"] in existing}


def names(app: App) -> dict[str, str]:
    rows = codex_state.query(app, "SELECT id, name FROM threads WHERE name IS NOT NULL")
    return {row["id"]: row["name"] for row in rows} | app.get(Names).all()


def attached_by_codex(app: App) -> dict[str, str]:
    """Codex notes only in its database which thread a fork is attached to."""
    sql = "SELECT id, attached_thread_parent_id AS parent FROM threads WHERE attached_thread_parent_id IS NOT NULL"
    return {row["id"]: row["parent"] for row in codex_state.query(app, sql)}


def every_section(app: App) -> dict[str, ThreadSection]:
    found: dict[str, Any] = {PINNED: {"name": "Pinned", "appearance": None}}
    for row in codex_state.query(app, "SELECT * FROM thread_sections"):
        found[row["id"]] = {"name": row["name"], "appearance": orjson.loads(row.get("appearance") or "null")}
    for owner, definition in app.get(UserState).all("definition", "section:").items():
        found[owner.removeprefix("section:")] = definition
    return {
        key: {"id": key, "name": each["name"], "appearance": each.get("appearance")}
        for key, each in found.items()
        if each
    }


def _labels_of(row: dict[str, Any]) -> dict[str, Any]:
    daybreak, entered = row.get("daybreak_enabled"), row.get("section_entered_at_ms")
    return {
        "name": row.get("name"),
        "gitInfo": {"sha": row["git_sha"], "branch": row["git_branch"], "originUrl": row["git_origin_url"]},
        "daybreakEnabled": None if daybreak is None else bool(daybreak),
        "attachedTo": row.get("attached_thread_parent_id"),
        "project": row.get("project_id"),
        "section": {
            "id": row.get("thread_section_id"),
            "enteredAt": entered and entered // 1000,
            "position": row.get("section_position") or 0,
        },
    }


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()


def not_to_remember(app: App, values: Values | None = None) -> set[str]:
    """The threads whose memory mode is off. Pass `values` to see the changes of a transaction that is under way."""
    rows = codex_state.query(app, "SELECT id FROM threads WHERE memory_mode != 'enabled'")
    modes = {row["id"]: "disabled" for row in rows} | (values or app.get(UserState)).all(MEMORY_MODE)
    return {thread_id for thread_id, mode in modes.items() if mode == "disabled"}
