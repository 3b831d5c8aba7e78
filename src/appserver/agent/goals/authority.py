"""Notes in the context of what the user in person did to a goal. Automatic review takes them as the user's words."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import orjson

from appserver.agent.roster import GOAL_NOTES
from appserver.providers.conversation import message
from appserver.threads import records
from appserver.threads.history import GOAL_NOTE_OPENING
from appserver.threads.registry import Threads
from appserver.threads.user_state import UserState

if TYPE_CHECKING:
    from appserver.runtime.app import App
    from appserver.threads.live import LiveThread

CLEARED = "The user has cleared the goal."
MAX_WAITING = 20


def is_generated(pattern: re.Pattern[str], text: str) -> bool:
    """Whether `pattern` shows that no person said `text`. A note is tagged like generated text, but is the user's."""
    return bool(pattern.match(text)) and not text.startswith(GOAL_NOTE_OPENING)


def described(changes: Mapping[str, Any]) -> str:
    """Empty for a change of the budget alone."""
    given = ((name, changes.get(name)) for name in ("objective", "status"))
    return "\n".join(f"The user has set the goal's {name}: {orjson.dumps(new).decode()}" for name, new in given if new)


async def note(app: App, thread_id: str, text: str) -> None:
    """The notes of a thread that is not loaded wait for it."""
    if not text:
        return
    if thread := app.get(Threads).loaded.get(thread_id):
        # Those that a resume could not read are older.
        await add_waiting(thread)
        _add(thread, text)
        await thread.sync()
    else:
        await app.get(UserState).update(thread_id, GOAL_NOTES, lambda old: [*(old or ()), text][-MAX_WAITING:])


async def add_waiting(thread: LiveThread) -> None:
    if count := await copy_waiting(thread.id, thread):
        await thread.app.get(UserState).update(thread.id, GOAL_NOTES, lambda old: (old or [])[count:] or None)


async def copy_waiting(source_id: str, thread: LiveThread) -> int:
    """Gives `thread` the notes that wait for another, or for itself, and says how many."""
    if waiting := thread.app.get(UserState).get(source_id, GOAL_NOTES) or ():
        for text in waiting:
            _add(thread, text)
        await thread.sync()
    return len(waiting)


def _add(thread: LiveThread, text: str) -> None:
    item = message("user", f"{GOAL_NOTE_OPENING}\n{text}\n</codex_internal_context>")
    thread.commit(records.ContextAdded(thread.active_turn_id, item))
