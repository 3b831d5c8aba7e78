"""What the index knows of threads that a project or an attachment names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import orjson

from appserver.threads import ids
from appserver.threads.index.service import Index
from appserver.threads.organization.rules import invalid
from appserver.threads.promptly import promptly
from appserver.threads.registry import Threads
from appserver.threads.rollout.shelf import Shelf, listing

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
    shelf, loaded, places = app.get(Shelf), app.get(Threads).loaded, {}
    for thread in filter(None, map(loaded.get, thread_ids)):
        # Asking the index would have it read the turn that we ran. Our lock keeps the thread out of the archive.
        if thread.history.last_turn_id and thread.rollout and shelf.holds(thread.rollout.path):
            places[thread.id] = Place(False, thread.recency_ms)
    others = [each for each in thread_ids if each not in places]

    def find(scanner: Scanner) -> dict[str, Place]:
        rows = scanner.db.execute(_QUERY, [orjson.dumps(others).decode()])
        deleted = set(listing(shelf.tombstones))
        return {each: Place(bool(archived), recency) for each, archived, recency in rows if each not in deleted}

    return places | await app.get(Index).whole(find, others, brief=True) if others else places


async def stored_ids(app: App, given: Sequence[str]) -> list[str]:
    """Refuses a thread that is ephemeral or does not exist."""
    checked, loaded = [ids.checked(each) for each in given], app.get(Threads).loaded
    for each in checked:
        if not (loaded[each].rollout if each in loaded else await promptly(app.get(Shelf).current, each)):
            raise invalid(f"thread not found: {each}")
    return checked
