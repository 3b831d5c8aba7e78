"""What the index knows of threads that a project or an attachment names."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import orjson

from appserver.threads import ids
from appserver.threads.index.service import Index
from appserver.threads.organization.rules import invalid
from appserver.threads.registry import Threads
from appserver.threads.rollout.shelf import Shelf

if TYPE_CHECKING:
    from appserver.runtime.app import App
    from appserver.threads.index.scanner import Scanner

_QUERY = """SELECT id, archived, recency_at FROM rollouts
WHERE id IN (SELECT value FROM json_each(?)) AND view IS NOT NULL ORDER BY revision, path"""


class Place(NamedTuple):
    archived: bool
    recency_ms: int


async def whereabouts(app: App, thread_ids: Sequence[str]) -> dict[str, Place]:
    """Deleted threads are left out."""

    def find(scanner: Scanner) -> dict[str, Place]:
        rows = scanner.db.execute(_QUERY, [orjson.dumps(thread_ids).decode()])
        shelf = app.get(Shelf)
        return {each: Place(bool(archived), recency) for each, archived, recency in rows if not shelf.is_deleted(each)}

    return await app.get(Index).whole(find, thread_ids) if thread_ids else {}


async def stored_ids(app: App, given: Sequence[str]) -> list[str]:
    """Refuses a thread that is ephemeral or does not exist."""
    checked, loaded = [ids.checked(each) for each in given], app.get(Threads).loaded
    for each in checked:
        if not (loaded[each].rollout if each in loaded else await asyncio.to_thread(app.get(Shelf).current, each)):
            raise invalid(f"thread not found: {each}")
    return checked
