"""Where a thread's turns lie in its rollouts. One pass finds this, parsing none of the large lines. No I/O."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import orjson

from appserver.threads import records
from appserver.threads.rollout import legacy
from appserver.threads.rollout.decode import CONTEXT_KINDS, ITEM_KINDS, UNREADABLE, Decoder
from appserver.threads.rollout.meta import milliseconds

if TYPE_CHECKING:
    from appserver.protocol.turns import Turn
    from appserver.threads.rollout.chain import Chain, Line

_COMMAND = b'"item":{"type":"CommandExecution","id":"'
ACCEPTED = re.compile(rb'"appserver":\{"accepted":\{"for":"([^" ]*) ([^"]*)"')


class Numbering:
    """Our lines carry their numbers. Any other line takes the next, past all that we had reserved."""

    def __init__(self) -> None:
        self.spent = 0
        self._thread_id: str | None = None

    def of(self, line: Line, count: int = 1) -> int:
        """The first of the `count` numbers that a line spends, or 0 if it spends none."""
        _, kind, _, ours, data = line
        if ours is None and kind != "session_meta":
            self.spent += count
            return self.spent - count + 1
        if ours and ours != b"0":
            self.spent = max(self.spent, int(ours) + count - 1)
            return int(ours)
        try:
            if kind == "token_count" and data.find(b'"reserved"', 0, 300) > 0:
                self.spent = max(self.spent, orjson.loads(data)["appserver"]["reserved"])
            elif kind == "session_meta":
                self._enter(orjson.loads(data)["payload"])
        except UNREADABLE:
            pass
        return 0

    def _enter(self, meta: dict[str, Any]) -> None:
        # Codex's revert leaves numbered lines behind, in a part of the old file that we no longer read.
        if meta["id"] == self._thread_id and "history_base" in meta:
            self.spent = max(self.spent, milliseconds(meta["timestamp"]) * 1000)
        self._thread_id = meta["id"]


class Span:
    """A turn, the positions of its lines, and the ordinals at those positions."""

    __slots__ = (
        "before",
        "end",
        "end_ordinal",
        "number",
        "reach",
        "start",
        "start_ordinal",
        "turn",
        "unnamed",
        "usage",
    )

    def __init__(self, turn: Turn, start: int, ordinal: int, unnamed: int) -> None:
        self.turn, self.unnamed = turn, unnamed
        self.start = self.end = start
        self.start_ordinal = self.end_ordinal = ordinal
        # A command that outlives its turn completes past the turn's end.
        self.reach = start
        # The last count before it began.
        self.usage: records.UsageCounted | None = None
        # Its first number, and a number before that and before every command that was running at its start.
        self.number = self.before = 0


class Outline:
    def __init__(self, chain: Chain) -> None:
        self.spans: list[Span] = []
        self.by_id: dict[str, Span] = {}
        self.compactions: list[int] = []
        # The numbers and lines that started commands which have not completed. These may outlive their turns.
        self.running: dict[bytes, tuple[int, bytes]] = {}
        # The lines that saved messages ahead, by their turns, until those end. A fork's copies are not its own.
        self.accepted: dict[str, list[bytes]] = {}
        self._thread_id = str(chain.origin.id).encode()
        self.queued: dict[str, records.TurnQueued] = {}
        # The position and the number of each.
        self.realtime_items: list[tuple[int, int]] = []
        # Stretches that were reverted, in order.
        self.cuts: list[tuple[int, int]] = []
        self.usage: records.UsageCounted | None = None
        self.has_legacy_items = False
        self.end = self.next_ordinal = self.last_event = 0
        self.numbering = Numbering()
        self.decoder = Decoder(chain.first_settings)
        # A sub-agent's rollout begins with its parent's context, which is no part of its own history.
        self._first_ordinal = chain.meta.get("subagent_history_start_ordinal") or 0
        self._dropped: set[str] = set()
        self._open: Span | None = None
        self._open_id = b"\0"
        self._last_context = (-1, -1)

    def extend(self, lines: Iterable[Line]) -> None:
        number = self.numbering.of
        for line in lines:
            position, kind, ordinal, ours, data = line
            self.end = position + len(data)
            found = None
            if ours == b"0":
                if kind == "token_count" and (head := ACCEPTED.search(data, 0, 400)) and head[1] == self._thread_id:
                    self.accepted.setdefault(head[2].decode(errors="replace"), []).append(data)
            elif kind in ITEM_KINDS:
                if data.find(self._open_id, 0, 300) < 0:
                    self._take_stray_item(kind, data, position, int(ordinal or 0))
                if ours and (at := data.find(_COMMAND, 0, 400)) > 0:
                    command = data[at : data.find(b'"', at + len(_COMMAND))]
                    if kind == "item_started":
                        self.running[command] = int(ours), data
                    else:
                        self.running.pop(command, None)
            elif kind == "session_meta":
                # Codex's revert cuts at a turn's first line, which leaves what was saved ahead of that turn.
                self.accepted.clear()
                self.queued.clear()
            elif kind == "compacted":
                self.compactions.append(position)
            elif kind in CONTEXT_KINDS:
                self._last_context = position, self.end
            else:
                unnamed = self.decoder.unnamed
                self.has_legacy_items |= kind in legacy.KINDS
                for record in (found := self.decoder.decode(kind, data, position)):
                    self._take(record, position, int(ordinal or 0), unnamed)
            # Our own lines lie within a reservation, so most of them need no count.
            if found or ours is None or kind == "token_count":
                first = number(line, count := sum(map(records.width, found)) if found else 1)
                if found and type(found[-1]) not in records.UNSEEN:
                    self.last_event = first + count - 1
                if found and kind == "realtime_item":
                    self.realtime_items.append((position, first))
            else:
                first = int(ours)
            if first and kind in ITEM_KINDS:
                self.last_event = first
            if ordinal:
                self.next_ordinal = int(ordinal) + 1
            if span := self._open:
                span.end, span.end_ordinal = self.end, self.next_ordinal
                if not span.number:
                    span.number, span.before = first, min([first, *(began for began, _ in self.running.values())]) - 1

    def _take(self, record: records.Record, position: int, ordinal: int, unnamed: int) -> None:
        match record:
            case records.TurnStarted(turn) if ordinal >= self._first_ordinal and turn["id"] not in self.by_id:
                self.queued.pop(turn["id"], None)
                # Where turns are only implied, the model's copy of the user's message comes just before.
                if turn["status"] != "inProgress" and self._last_context[1] == position:
                    position = self._last_context[0]
                    if self._open:
                        self._open.end = position
                self._open = self.by_id[turn["id"]] = Span(turn, position, ordinal, unnamed)
                self._open_id = b'"turn_id":%s' % orjson.dumps(turn["id"])
                self._open.usage = self.usage
                self.spans.append(self._open)
            case records.TurnEnded(turn):
                self.accepted.pop(turn["id"], None)
                # A turn's end may come late, inside the next one.
                closed = None if self.decoder.is_in_turn else self._open
                if span := self.by_id.get(turn["id"]):
                    span.turn = turn
                elif closed:
                    closed.turn = {**turn, "id": closed.turn["id"]}
                if closed:
                    for each in (span or closed, closed):
                        each.end, each.end_ordinal = self.end, ordinal + 1
                    self._open, self._open_id = None, b"\0"
            case records.ItemCompleted(turn_id, _) if span := self.by_id.get(turn_id):
                span.reach = self.end
            case records.TurnQueued(turn_id, None):
                self.queued.pop(turn_id, None)
            case records.TurnQueued(turn_id):
                self.queued[turn_id] = record
            case records.UsageCounted():
                self.usage = record
            case records.Reverted(turn_ids, _) if dropped := [self.by_id[i] for i in turn_ids if i in self.by_id]:
                self._cut(dropped[0].start)

    def _take_stray_item(self, kind: str, data: bytes, position: int, ordinal: int) -> None:
        """It completed after its turn, or the line that began its turn is damaged."""
        for record in self.decoder.decode(kind, data, position):
            assert isinstance(record, records.ItemStarted | records.ItemCompleted)
            if span := self.by_id.get(record.turn_id):
                span.reach = self.end
            elif not self._open and record.turn_id not in self._dropped:
                begun = self.decoder.start({"turn_id": record.turn_id}, implied=False)
                self._take(begun, position, ordinal, self.decoder.unnamed)

    def _cut(self, start: int) -> None:
        while self.spans and self.spans[-1].start >= start:
            self._dropped.add(turn_id := self.spans.pop().turn["id"])
            del self.by_id[turn_id]
        self.compactions = [position for position in self.compactions if position < start]
        self.realtime_items = [each for each in self.realtime_items if each[0] < start]
        self.cuts = [*(cut for cut in self.cuts if cut[0] < start), (start, self.end)]
        self._open, self._open_id = None, b"\0"
