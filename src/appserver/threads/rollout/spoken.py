"""The realtime items of a stored thread, less those that a revert took. It blocks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from appserver.threads import records
from appserver.threads.rollout.decode import Decoder

if TYPE_CHECKING:
    from appserver.protocol.realtime import ThreadRealtimeItem
    from appserver.threads.rollout.stored import StoredThread

# An item this near the last one is reached sooner by reading on than by opening the file again.
_NEAR_BYTES = 1 << 16


class Spoken(NamedTuple):
    position: int
    number: int
    item: ThreadRealtimeItem


def realtime_items(stored: StoredThread) -> Iterator[Spoken]:
    decode, lines, reached = Decoder(stored.chain.first_settings).decode, None, 0
    for position, number in stored.outline.realtime_items:
        if not lines or position - reached > _NEAR_BYTES:
            lines = stored.chain.lines(position)
        reached, kind, _, _, data = next(line for line in lines if line[0] >= position)
        for record in decode(kind, data, position):
            assert type(record) is records.RealtimeItem
            yield Spoken(position, number, record.item)
