"""What a user has set on a thread: its name, section, project and so on. Ours win; Codex's fill in. All of it blocks.

In `UserState`, a thread's `section` is `{id, enteredAt, position}` and its `project` an id; a section without an id and
an empty project hide Codex's. `section:<id>` and `project:<id>` have a `definition`, which is False once deleted.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import orjson

from appserver.protocol.errors import RpcError
from appserver.runtime.files import make_private_dirs, write_atomically
from appserver.threads import codex_state
from appserver.threads.git_info import without_credentials
from appserver.threads.names import Names
from appserver.threads.rollout.shelf import listing
from appserver.threads.user_state import UserState

if TYPE_CHECKING:
    from appserver.protocol.threads import Thread, ThreadSection
    from appserver.runtime.app import App

MEMORY_MODE = "memoryMode"
# Codex's built-in section.
PINNED = "01984de2-8f74-7c91-a3b2-5c5e937cf318"
_KEYS = ("section", "project", "gitInfo", "daybreakEnabled")
_UNREMEMBERED = "appserver/unremembered-v1"


def label(app: App, views: Sequence[Thread]) -> None:
    ids, names = [view["id"] for view in views], app.get(Names).all()
    ours = app.get(UserState).of(ids, _KEYS)
    rows = codex_state.query(app, "SELECT threads.* FROM json_each(?) JOIN threads ON threads.id = value", [_json(ids)])
    theirs = {row["id"]: _labels_of(row) for row in rows}
    sections: dict[str, ThreadSection | None] = {}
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
                if section_id not in sections:
                    sections[section_id] = section(app, section_id)
                if found := sections[section_id]:
                    view["section"], view["sectionEnteredAt"] = found, labels["section"]["enteredAt"]


def project_exists(app: App, project_id: str) -> bool:
    ours = app.get(UserState).get(f"project:{project_id}", "definition")
    return bool(codex_state.query(app, "SELECT 1 FROM projects WHERE id = ?", [project_id]) if ours is None else ours)


def projects(app: App) -> dict[str, str]:
    """The project of each thread that is in one."""
    members = assigned(app)
    existing = {each for each in set(members.values()) if each and project_exists(app, each)}
    return {thread_id: project_id for thread_id, project_id in members.items() if project_id in existing}


def assigned(app: App) -> dict[str, str]:
    """As `projects`, with those that have been deleted."""
    rows = codex_state.query(app, "SELECT id, project_id FROM threads WHERE project_id IS NOT NULL")
    return {row["id"]: row["project_id"] for row in rows} | app.get(UserState).all("project")


def sections(app: App, only: str | None) -> dict[str, dict[str, Any]]:
    """The `{id, enteredAt, position}` of each thread that is in the section `only`, or with None, in any."""
    rows = codex_state.query(app, "SELECT * FROM threads WHERE thread_section_id IS NOT NULL")
    members = {row["id"]: _labels_of(row)["section"] for row in rows} | app.get(UserState).all("section")
    used = {place["id"] for place in members.values()}
    existing = {each for each in used if each and only in (None, each) and section(app, each)}
    return {thread_id: place for thread_id, place in members.items() if place["id"] in existing}


def names(app: App) -> dict[str, str]:
    rows = codex_state.query(app, "SELECT id, name FROM threads WHERE name IS NOT NULL")
    return {row["id"]: row["name"] for row in rows} | app.get(Names).all()


def attached_by_codex(app: App) -> dict[str, str]:
    """Codex notes only in its database which thread a fork is attached to."""
    sql = "SELECT id, attached_thread_parent_id AS parent FROM threads WHERE attached_thread_parent_id IS NOT NULL"
    return {row["id"]: row["parent"] for row in codex_state.query(app, sql)}


def section(app: App, section_id: str) -> ThreadSection | None:
    ours = app.get(UserState).get(f"section:{section_id}", "definition")
    definition = _sections_of_codex(app).get(section_id) if ours is None else ours
    return section_view(section_id, definition) if definition else None


def section_definitions(app: App) -> dict[str, Any]:
    found = _sections_of_codex(app) | app.get(UserState).named("section:", "definition")
    return {section_id: definition for section_id, definition in found.items() if definition}


def section_view(section_id: str, definition: dict[str, Any]) -> ThreadSection:
    return {"id": section_id, "name": definition["name"], "appearance": definition.get("appearance")}


def _sections_of_codex(app: App) -> dict[str, Any]:
    return {PINNED: {"name": "Pinned"}} | {
        row["id"]: {"name": row["name"], "appearance": orjson.loads(row.get("appearance") or "null")}
        for row in codex_state.query(app, "SELECT * FROM thread_sections")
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


def not_to_remember(app: App) -> set[str]:
    """The threads whose memory mode is off."""
    rows = codex_state.query(app, "SELECT id FROM threads WHERE memory_mode != 'enabled'")
    off = [*(row["id"] for row in rows), *listing(f"{app.home}/{_UNREMEMBERED}")]
    modes = dict.fromkeys(off, "disabled") | app.get(UserState).all(MEMORY_MODE)
    return {thread_id for thread_id, mode in modes.items() if mode == "disabled"}


def presume_not_to_remember(app: App, thread_id: str) -> None:
    """Needs no `UserState`, and holds until that has a mode for the thread."""
    make_private_dirs(f"{app.home}/{_UNREMEMBERED}")
    write_atomically(f"{app.home}/{_UNREMEMBERED}/{thread_id}", b"", private=True)


def drop_presumption(app: App, thread_id: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(f"{app.home}/{_UNREMEMBERED}/{thread_id}")
