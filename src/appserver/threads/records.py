"""Every change to a thread is one of these. The rollout, the history and the notifications are views of them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from appserver.protocol.items import ThreadItem
    from appserver.protocol.realtime import ThreadRealtimeItem
    from appserver.protocol.turns import ThreadTokenUsage, Turn
    from appserver.threads.settings import Settings


class SettingsApplied(NamedTuple):
    settings: Settings


class TurnQueued(NamedTuple):
    """A queued message's turn has this place among those that wait. With None it is withdrawn, and will not start."""

    turn_id: str
    position: int | None
    since_ms: int


class TurnStarted(NamedTuple):
    turn: Turn


class TurnEnded(NamedTuple):
    turn: Turn


class ItemStarted(NamedTuple):
    turn_id: str
    item: ThreadItem


class ItemCompleted(NamedTuple):
    turn_id: str
    item: ThreadItem


class Deltas(NamedTuple):
    """Pieces of an item's text, one notification each. They are not stored: the completed item holds the whole."""

    turn_id: str
    item_id: str
    method: str
    texts: list[str]
    extra: dict[str, Any]


class ContextAdded(NamedTuple):
    """The model will see this Responses item from now on."""

    turn_id: str | None
    item: dict[str, Any]


class ContextReplaced(NamedTuple):
    """Compaction: the model will see these items instead of all earlier ones."""

    items: list[dict[str, Any]]
    summary: str


class UsageCounted(NamedTuple):
    turn_id: str
    usage: ThreadTokenUsage


class Reverted(NamedTuple):
    """The thread's last turns are gone, from its history and from its model's context."""

    turn_ids: list[str]
    # The context that is left, when Codex could not work that out by counting the user's messages.
    restated: list[dict[str, Any]] | None = None


class ApprovalAsked(NamedTuple):
    turn_id: str | None
    id: str
    method: str
    params: dict[str, Any]
    at_ms: int


class ApprovalAnswered(NamedTuple):
    turn_id: str | None
    id: str
    answer: Any
    at_ms: int


class RealtimeItem(NamedTuple):
    """Part of a spoken conversation. The model does not see it."""

    item: ThreadRealtimeItem


# Codex's format has no line for these, so they are stored by their names and fields.
OURS_ALONE = (TurnQueued, ApprovalAsked, ApprovalAnswered)

Record = (
    SettingsApplied
    | TurnQueued
    | TurnStarted
    | TurnEnded
    | ItemStarted
    | ItemCompleted
    | Deltas
    | ContextAdded
    | ContextReplaced
    | UsageCounted
    | Reverted
    | ApprovalAsked
    | ApprovalAnswered
    | RealtimeItem
)
# A record behind the first of the numbers that it spends.
Numbered = tuple[int, Record]
# These spend a number, but are no event.
UNSEEN = frozenset({ContextAdded, ContextReplaced, RealtimeItem})


# A change of a turn's state is an event of the turn and one of its thread, behind the acceptance or approval.
_WIDTHS: dict[type, int] = {TurnStarted: 3, TurnEnded: 2, ApprovalAsked: 3, ApprovalAnswered: 3}


def width(record: Record) -> int:
    """How many numbers a record spends: one for each event that it stands for."""
    return len(record.texts) if type(record) is Deltas else _WIDTHS.get(type(record), 1)
