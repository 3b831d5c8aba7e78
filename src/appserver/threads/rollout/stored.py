"""Reads a thread from its rollouts: any of its turns, or what its model sees. All of it blocks."""

from __future__ import annotations

import itertools
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from appserver.protocol.errors import RpcError
from appserver.threads import records
from appserver.threads.history import History, preview_of
from appserver.threads.rollout import legacy
from appserver.threads.rollout.chain import Chain, Line
from appserver.threads.rollout.decode import CONTEXT_KINDS, ITEM_KINDS, TURN_KINDS, Decoder
from appserver.threads.rollout.outline import Outline, Span

if TYPE_CHECKING:
    from appserver.protocol.items import ThreadItem
    from appserver.protocol.turns import Turn, TurnItemsView

_KEPT_TURN_BYTES = 8 << 20
_SHOWN_KINDS = ITEM_KINDS | legacy.KINDS | TURN_KINDS
_position = itemgetter(0)
_ITEM_RECORDS = (records.ItemCompleted, records.ItemStarted)
_PREVIEW_KINDS = TURN_KINDS | {"item_completed", "user_message"}
_ITEM_ID = re.compile(rb'"turn_id":"([^"]*)","item":\{"type":"(\w+)","id":"([^"]*)"')

# The position of an item's first line, by its turn's id and its own. An item of an older format has none.
Began = dict[tuple[str, str], int]
# By their turn's id.
Items = dict[str, list["ThreadItem"]]


class StoredThread:
    def __init__(self, chain: Chain) -> None:
        self.chain, self.outline = chain, Outline(chain)
        # Where this process took the thread over, if it has. What began earlier and has not ended was cut short.
        self.live_from: int | None = None
        self._kept_lines: list[Line] = []
        self._kept_from = 0
        self._last_paged: tuple[object, tuple[Items, Began]] | None = None

    def catch_up(self, *, keeping: bool = False) -> None:
        """With `keeping`, the lines stay in memory until `drop_lines`, which saves reading them again."""
        lines = self.chain.lines(self.outline.end)
        if not self._kept_lines:
            self._kept_from = self.outline.end
        self.outline.extend(self._keeping(lines) if keeping or self._kept_lines else lines)

    def _keeping(self, lines: Iterable[Line]) -> Iterator[Line]:
        for line in lines:
            if line[3] != b"0":
                self._kept_lines.append(line)
            yield line

    def drop_lines(self) -> None:
        self._kept_lines = []

    def _lines(self, start: int, end: int, holding: bytes = b"") -> Iterable[Line]:
        """May leave out those that do not hold `holding`."""
        kept = self._kept_lines
        if not kept or start < self._kept_from:
            return self.chain.lines(start, end, holding)
        return kept[bisect_left(kept, start, key=_position) : bisect_left(kept, end, key=_position)]

    def span(self, turn_id: str) -> Span:
        if span := self.outline.by_id.get(turn_id):
            return span
        raise RpcError(f"turn not found: {turn_id}")

    def turns(self, spans: Sequence[Span], view: TurnItemsView = "full") -> list[Turn]:
        """`spans` are neighbours, in order."""
        items = {} if view == "notLoaded" else self.items(spans, messages_only=view == "summary")
        return [self.turn(span, items.get(span.turn["id"], []), view) for span in spans]

    def turn(self, span: Span, items: list[ThreadItem], view: TurnItemsView = "full") -> Turn:
        turn = span.turn.copy()
        turn["items"], turn["itemsView"] = _summary(items) if view == "summary" else items, view
        if turn["status"] == "inProgress" and not (self._is_live(span) and span is self.outline.spans[-1]):
            turn["status"] = "interrupted"
        return turn

    def for_page(self, spans: Sequence[Span]) -> tuple[Items, Began]:
        """The last answer is kept, since each page of a long turn needs all of it. Copy an item to change it."""
        # A rollout is only appended to, so a turn's items stay the same while its lines end where they did.
        key = [(span, span.end, span.reach, self._is_live(span)) for span in spans]
        if self._last_paged and self._last_paged[0] == key:
            return self._last_paged[1]
        began: Began = {}
        found = self.items(spans, began=began), began
        self._last_paged = (key, found) if _end_of(spans) - spans[0].start <= _KEPT_TURN_BYTES else None
        return found

    def items(self, spans: Sequence[Span], *, messages_only: bool = False, began: Began | None = None) -> Items:
        """By turn, in the order in which they began. Where they did is added to `began`."""
        if not spans:
            return {}
        found: dict[str, dict[str, Any]] = {span.turn["id"]: {} for span in spans}
        decode = Decoder(self.chain.first_settings, spans[0].unnamed).decode
        # Only an item of an older format does not name its turn.
        kinds, holding = (_SHOWN_KINDS, b"") if self.outline.has_legacy_items else (ITEM_KINDS, b'"item_')
        for position, kind, _, ours, data in self._lines(spans[0].start, _end_of(spans), holding):
            if ours == b"0" or kind not in kinds:
                continue
            if (messages_only or kind == "item_started") and (head := _ITEM_ID.search(data, 0, 400)):
                if messages_only and not head[2].endswith(b"Message"):
                    continue
                # Nearly every item completes, so its start only keeps its place until then.
                if kind == "item_started" and b"\\" not in head[0]:
                    turn_id, item_id = head[1].decode(), head[3].decode()
                    found.get(turn_id, {}).setdefault(item_id, data)
                    if began is not None:
                        began.setdefault((turn_id, item_id), position)
                    continue
            for record in decode(kind, data, position):
                if isinstance(record, _ITEM_RECORDS) and record.turn_id in found:
                    item = record.item
                    if not messages_only or item["type"] in ("userMessage", "agentMessage"):
                        found[record.turn_id][item["id"]] = item
                        if began is not None and kind in ITEM_KINDS:
                            began.setdefault((record.turn_id, item["id"]), position)
        return {span.turn["id"]: list(self._settled(span, found[span.turn["id"]].values())) for span in spans}

    def _is_live(self, span: Span) -> bool:
        return self.live_from is not None and span.start >= self.live_from

    def _settled(self, span: Span, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            if type(item) is bytes:
                started: Any = Decoder(self.chain.first_settings).decode("item_started", item, 0)
                if not started:
                    continue
                item = started[0].item
            if item.get("status") == "inProgress" and not self._is_live(span):
                item["status"] = "failed"
            yield item

    def history(self, end: int | None = None) -> History:
        """The thread's state, with the context that its model had at `end`."""
        outline = self.outline
        end = outline.end if end is None else end
        history = History(self._context_changes(end))
        history.settings = outline.decoder.settings
        if outline.usage:
            history.apply(outline.usage)
        history.preview = first_preview(self.chain, end) or ""
        return history

    def _context_changes(self, end: int) -> Iterator[records.Record]:
        """The lines are read now, and decoded as they are taken."""
        decode = Decoder(self.chain.first_settings).decode
        for start in reversed(self.outline.compactions):
            lines = self._context_lines(start, end) if start < end else iter(())
            first = next((record for at, kind, _, _, data in lines for record in decode(kind, data, at)), None)
            # A torn compaction replaces nothing, so go back to the one before.
            if type(first) is records.ContextReplaced:
                return itertools.chain([first], _decoded(deque(lines), decode))
        return _decoded(deque(self._context_lines(0, end)), decode)

    def _context_lines(self, start: int, end: int) -> Iterator[Line]:
        for cut_start, cut_end in (*(cut for cut in self.outline.cuts if cut[0] >= start), (end, end)):
            for line in self._lines(start, min(cut_start, end)):
                if line[1] in CONTEXT_KINDS and line[3] != b"0":
                    yield line
            start = cut_end


def _end_of(spans: Sequence[Span]) -> int:
    return max(max(span.end, span.reach) for span in spans)


def _decoded(lines: deque[Line], decode: Callable[[str, bytes, int], list[records.Record]]) -> Iterator[records.Record]:
    while lines:
        position, kind, _, _, data = lines.popleft()
        yield from decode(kind, data, position)


def first_preview(chain: Chain, end: int) -> str | None:
    """What the user first said. None if the thread has had no turn."""
    decode, preview = Decoder(chain.first_settings).decode, None
    for position, kind, _, ours, data in chain.lines(0, end):
        if kind in _PREVIEW_KINDS and ours != b"0":
            for record in decode(kind, data, position):
                preview = preview_of(record.item) if type(record) is records.ItemCompleted else ""
                if preview:
                    return preview
    return preview


def _summary(messages: list[ThreadItem]) -> list[ThreadItem]:
    asked = [item for item in messages if item["type"] == "userMessage"]
    answered = [item for item in messages if item["type"] == "agentMessage"]
    return [*asked[:1], *answered[-1:]]
