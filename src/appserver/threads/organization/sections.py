"""Named groups of threads, each in the order that the user gives it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from appserver.protocol.errors import RpcError
from appserver.runtime.clock import new_id, now_ms
from appserver.threads import labels
from appserver.threads.organization.rules import checked, invalid, placed
from appserver.threads.user_state import UserState, Values

if TYPE_CHECKING:
    from appserver.protocol.threads import ThreadSection
    from appserver.runtime.app import App

_MAX_APPEARANCE_BYTES = 64


async def define(app: App, section_id: str | None, params: Mapping[str, Any]) -> ThreadSection:
    """Changes a section, or with no id makes one. An appearance that is not given stays."""
    name = checked(params["name"], "section name").strip()
    for field, value in (params.get("appearance") or {}).items():
        if value and len(value.encode()) > _MAX_APPEARANCE_BYTES:
            raise invalid(f"section appearance {field} must not exceed {_MAX_APPEARANCE_BYTES} bytes")

    def write(values: Values) -> ThreadSection:
        old = _changeable(app, section_id, "renamed")["appearance"] if section_id is not None else None
        section: ThreadSection = {
            "id": section_id or new_id(),
            "name": name,
            "appearance": params.get("appearance", old),
        }
        values.set(f"section:{section['id']}", "definition", {"name": name, "appearance": section["appearance"]})
        return section

    return await app.get(UserState).transact(write)


async def delete(app: App, section_id: str) -> None:
    """Its threads stay, in no section."""

    def write(values: Values) -> None:
        _changeable(app, section_id, "deleted")
        values.set(f"section:{section_id}", "definition", False)

    await app.get(UserState).transact(write)


async def move(app: App, thread_id: str, section_id: str | None, before: str | None) -> None:
    if before is not None and section_id is None:
        raise RpcError("beforeThreadId requires a non-null sectionId")
    if before == thread_id:
        raise RpcError(f"thread {thread_id} cannot be moved before itself")

    def write(values: Values) -> None:
        if section_id is None:
            values.set(thread_id, "section", {"id": None})
            return
        if not labels.section(app, section_id):
            raise RpcError(f"section {section_id} does not exist")
        members = labels.sections(app, section_id)
        if before is not None and before not in members:
            raise RpcError(f"before thread {before} is not in section {section_id}")
        positions = {each: place["position"] for each, place in members.items()}
        for each, position in placed(positions, thread_id, before).items():
            place = members.get(each) or {"id": section_id, "enteredAt": now_ms() // 1000}
            values.set(each, "section", place | {"position": position})

    await app.get(UserState).transact(write)


def _changeable(app: App, section_id: str, change: str) -> ThreadSection:
    if section_id == labels.PINNED:
        raise invalid(f"the built-in pinned section cannot be {change}")
    if section := labels.section(app, section_id):
        return section
    raise invalid(f"thread section not found: {section_id}")
