"""The items of the turns that pages have shown lately, since a client searches a thread again at each keystroke."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from appserver.threads.promptly import leave_loop, leave_loop_if_overdue

if TYPE_CHECKING:
    from appserver.protocol.items import ThreadItem
    from appserver.threads.rollout.outline import Span
    from appserver.threads.rollout.stored import Began, StoredThread

# Counted in the bytes of their lines.
_KEPT_BYTES = 1 << 20


class Decoded(NamedTuple):
    """It is shared, so copy an item to change it."""

    items: list[ThreadItem]
    began: Began


class DecodedTurns:
    """A rollout is only appended to, so a turn's items stay the same for as long as its lines end where they did."""

    def __init__(self) -> None:
        self._kept: dict[object, Decoded] = {}
        self._bytes = 0

    def of(self, stored: StoredThread, spans: Sequence[Span], messages_only: bool) -> list[Decoded]:
        leave_loop_if_overdue()
        keys = [
            (span.turn["id"], span.start, span.end, span.reach, stored.is_live(span), messages_only) for span in spans
        ]
        known = self._kept
        if missing := [index for index, key in enumerate(keys) if key not in known]:
            leave_loop()
            part = slice(missing[0], missing[-1] + 1)
            began: Began = {}
            by_turn = stored.items(spans[part], messages_only=messages_only, began=began)
            known |= {key: Decoded(items, began) for key, items in zip(keys[part], by_turn.values(), strict=True)}
            self._bytes += sum(max(span.end, span.reach) - span.start for span in spans[part])
            if self._bytes > _KEPT_BYTES:
                self._kept, self._bytes = {}, 0
        return [known[key] for key in keys]
