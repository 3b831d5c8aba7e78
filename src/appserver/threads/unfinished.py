"""The records of what is still under way in a thread, which a client that joins now cannot get from the rollout."""

from __future__ import annotations

from appserver.threads import records

MAX_ITEM_CHARACTERS = 4 << 20


class Unfinished:
    def __init__(self) -> None:
        self._by_id: dict[str, list[tuple[int, records.Record]]] = {}
        self._room: dict[str, int] = {}
        self._queued: set[str] = set()

    def take(self, number: int, record: records.Record) -> None:
        match record:
            case records.Deltas(_, item_id, _, texts) if self._room.get(item_id, 0) > 0:
                # Each record is charged for its own size too, so that a trickle is bounded as well.
                self._room[item_id] -= sum(map(len, texts)) + 16
                self._by_id[item_id].append((number, record))
            case records.ItemStarted(_, item):
                self._by_id[item["id"]], self._room[item["id"]] = [(number, record)], MAX_ITEM_CHARACTERS
            case records.ItemCompleted(_, item):
                self._by_id.pop(item["id"], None)
                self._room.pop(item["id"], None)
            case records.TurnQueued(key, None):
                self._queued.discard(key)
            case records.TurnQueued(key):
                self._queued.add(key)
            case records.TurnStarted({"id": key}) | records.ApprovalAsked(id=key):
                self._queued.discard(key)
                self._by_id[key] = [(number, record)]
            case records.TurnEnded({"id": key}) | records.ApprovalAnswered(id=key):
                self._by_id.pop(key, None)

    @property
    def outlives_turn(self) -> bool:
        return bool(self._room or self._queued)

    def in_order(self) -> list[tuple[int, records.Record]]:
        return sorted((each for kept in self._by_id.values() for each in kept), key=lambda each: each[0])
