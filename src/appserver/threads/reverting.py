"""Takes back a thread's last turns. Their lines stay in the rollout, so no fork of them is harmed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from appserver.protocol.errors import RpcError
from appserver.threads import records
from appserver.threads.history import is_goal_note
from appserver.threads.organization.read_state import ReadStates
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.threads.live import LiveThread
    from appserver.threads.rollout.outline import Span
    from appserver.threads.rollout.stored import StoredThread


async def revert(thread: LiveThread, choose: Callable[[StoredThread], list[Span]]) -> None:
    """`choose` gives the turns to drop: one, and all after it."""

    def work(stored: StoredThread) -> tuple[list[Span], list[dict[str, Any]]]:
        spans = choose(stored)
        return spans, stored.history(spans[0].start).context if spans else []

    await thread.history.restored()
    while True:
        seen = thread.sequence
        dropped, left = await thread.app.get(Threads).read(thread.id, work)
        if thread.active_turn_id:
            raise RpcError("Cannot rollback while a turn is in progress.")
        if thread.sequence == seen:
            break
    if not dropped:
        return
    turn_ids, context = [span.turn["id"] for span in dropped], thread.history.context
    asked = [item for item in context[len(left) :] if item.get("role") == "user"]
    # Codex counts back over what the user typed, so a turn with only a tagged message would cost it the one before.
    is_countable = len(asked) == len(turn_ids) and all(map(_is_typed, asked)) and context[: len(left)] == left
    notes = _goal_notes_lost(context, left)
    reverted = records.Reverted(turn_ids, None if is_countable else left)
    thread.commit_together(reverted, *(records.ContextAdded(None, note) for note in notes))
    thread.history.context = left + notes
    thread.app.get(ReadStates).reverted(thread.id, turn_ids)
    if usage := thread.history.usage:
        # The tokens stay spent, but they no longer fill the context.
        earlier = dropped[0].usage
        last: Any = earlier.usage["last"] if earlier else dict.fromkeys(usage["last"], 0)
        thread.commit(records.UsageCounted(earlier.turn_id if earlier else turn_ids[0], {**usage, "last": last}))
    await thread.sync()


def _goal_notes_lost(context: list[dict[str, Any]], left: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A revert leaves the goal as it is, so an earlier note must not become the user's last word on it."""
    now, then = ([item for item in items if is_goal_note(item)] for items in (context, left))
    return now[len(then) :] if now[: len(then)] == then else now


def _is_typed(message: dict[str, Any]) -> bool:
    return not any(part.get("text", "").lstrip().startswith(("<", "#")) for part in message["content"])
