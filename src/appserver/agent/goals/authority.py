"""Notes in the context of what the user in person did to a goal. Automatic review takes them as the user's words."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import orjson

from appserver.agent.roster import GOAL_NOTES
from appserver.providers.conversation import message
from appserver.threads import records
from appserver.threads.registry import Threads
from appserver.threads.user_state import UserState

if TYPE_CHECKING:
    from appserver.runtime.app import App
    from appserver.threads.live import LiveThread

# Codex's, so that each server reads the other's notes.
OPENING = '<codex_internal_context source="user_goal">'
CLEARED = "The user has cleared the goal."
MAX_WAITING = 20


def is_generated(pattern: re.Pattern[str], text: str) -> bool:
    """Whether `pattern` shows that no person said `text`. A note is tagged like generated text, but is the user's."""
    return bool(pattern.match(text)) and not text.startswith(OPENING)


def described(changes: Mapping[str, Any]) -> str:
    """Empty for a change of the budget alone."""
    given = ((name, changes.get(name)) for name in ("objective", "status"))
    return "\n".join(f"The user has set the goal's {name}: {orjson.dumps(new).decode()}" for name, new in given if new)


async def note(app: App, thread_id: str, text: str) -> None:
    """The notes of a thread that is not loaded wait for it."""
    if not text:
        return
    if thread := app.get(Threads).loaded.get(thread_id):
        _add(thread, text)
        await thread.sync()
    else:
        await app.get(UserState).update(thread_id, GOAL_NOTES, lambda old: [*(old or ()), text][-MAX_WAITING:])


async def add_waiting(thread: LiveThread) -> None:
    state = thread.app.get(UserState)
    for text in (waiting := state.get(thread.id, GOAL_NOTES) or ()):
        _add(thread, text)
    await thread.sync()
    await state.update(thread.id, GOAL_NOTES, lambda old: (old or [])[len(waiting) :] or None)


def _add(thread: LiveThread, text: str) -> None:
    item = message("user", f"{OPENING}\n{text}\n</codex_internal_context>")
    thread.commit(records.ContextAdded(thread.active_turn_id, item))
