"""Ends what a thread's last writer left open. It blocks."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import orjson

from appserver.threads import records
from appserver.threads.rollout.chain import Chain
from appserver.threads.rollout.decode import ITEM_KINDS, UNREADABLE, Decoder
from appserver.threads.rollout.encode import lines_of
from appserver.threads.rollout.outline import Outline


def closing_records(chain: Chain, outline: Outline) -> list[records.Record]:
    """What ends commands that were left running, queued turns, and a turn that was cut short, with its messages."""
    unfinished, shown = dict[str, records.ItemStarted](), set[str]()
    lines = [("item_started", data) for _, data in outline.running.values()]
    cut_short = [span for span in outline.spans[-1:] if span.turn["status"] == "inProgress"]
    in_turn = (line[1::3] for span in cut_short for line in chain.lines(span.start, outline.end))
    decode = Decoder(chain.first_settings).decode
    unheard: list[records.Record] = []
    for kind, data in itertools.chain(lines, in_turn):
        if unheard and kind == "response_item" and decode(kind, data, 0):
            unheard = []
        for record in decode(kind, data, 0) if kind in ITEM_KINDS else ():
            unheard = []
            if type(record) is records.ItemStarted and record.turn_id in outline.by_id:
                unfinished[record.item["id"]] = record
                if record.item["type"] == "userMessage":
                    unheard = _hearing(record.turn_id, record.item)
            elif type(record) is records.ItemCompleted:
                unfinished.pop(record.item["id"], None)
                shown.add(record.item["id"])
    closing = [*unheard, *(each._replace(position=None) for each in outline.queued.values())]
    for turn_id, started in unfinished.values():
        item: Any = started
        if item.get("status") == "inProgress":
            item["status"] = "failed"
        closing.append(records.ItemCompleted(turn_id, item))
    ending = {span.turn["id"]: span.turn for span in cut_short}
    for turn, message in _accepted(outline):
        if turn["id"] not in ending and turn["id"] not in outline.by_id:
            closing.append(records.TurnStarted(ending.setdefault(turn["id"], turn)))
        if turn["id"] in ending and message["id"] not in shown and message["id"] not in unfinished:
            closing += _taking(turn["id"], message)
    return [*closing, *(records.TurnEnded({**turn, "status": "interrupted"}) for turn in ending.values())]


def _accepted(outline: Outline) -> Iterator[tuple[Any, Any]]:
    for data in itertools.chain.from_iterable(outline.accepted.values()):
        with contextlib.suppress(*UNREADABLE):
            saved = orjson.loads(data)["appserver"]["accepted"]
            # Raises for a damaged line, which could otherwise keep the thread from ever loading.
            for record in _taking(saved["turn"]["id"], saved["message"]):
                lines_of(record, "", None)
            lines_of(records.TurnEnded(saved["turn"]), "", None)
            yield saved["turn"], saved["message"]


def _taking(turn_id: str, message: Any) -> list[records.Record]:
    item = message | dict.fromkeys(("startedAtMs", "completedAtMs"))
    return [records.ItemStarted(turn_id, item), *_hearing(turn_id, message), records.ItemCompleted(turn_id, item)]


def _hearing(turn_id: str, message: Any) -> list[records.Record]:
    """The model gets the text of a recovered message, and none of its attachments."""
    texts = [{"type": "input_text", "text": part["text"]} for part in message["content"] if part["type"] == "text"]
    return [records.ContextAdded(turn_id, {"type": "message", "role": "user", "content": texts})] if texts else []
