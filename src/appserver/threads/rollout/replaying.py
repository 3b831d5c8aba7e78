"""Reads a thread's numbered records from its rollouts. It blocks."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

import orjson

from appserver.threads import records
from appserver.threads.rollout.chain import Chain, Line, line_at, read_lines
from appserver.threads.rollout.decode import CONTEXT_KINDS, Decoder
from appserver.threads.rollout.encode import AT_REST
from appserver.threads.rollout.outline import ACCEPTED, Numbering

_TAIL_BYTES = 1 << 17
# Half of our lines are echoes or the model's context, and nearly all the rest are items.
# This matches them all. Only an item has a named group, which is its kind.
_USUAL_LINE = re.compile(
    rb'\{"timestamp":"[^"]*+",(?:"ordinal":[0-9]++,|)"appserver_seq":(?:'
    rb'0,"type":"event_msg","payload":\{"type":"(?!token_count)'
    rb'|([0-9]{1,18}),"type":"(?:response_item|event_msg","payload":\{"type":"'
    rb'item_(?:(?P<item_started>started)|(?P<item_completed>completed)))")'
)


def replay(chain: Chain, after: int) -> Iterator[list[records.Numbered]]:
    """All but the model's context, of which clients see nothing. Batches are of bounded size in bytes."""
    numbering, decoder = Numbering(), Decoder(chain.first_settings)
    match_usual = _USUAL_LINE.match
    for position, page in chain.pages():
        batch: list[records.Numbered] = []
        for data in page:
            if head := match_usual(data):
                # Our own lines lie within a reservation, so these need no count.
                if (kind := head.lastgroup) and (first := int(head[1])) > after and (item := decoder.item(kind, data)):
                    batch.append((first, item))
            elif line := line_at(position, data):
                batch += _numbered(line, decoder, numbering, after)
            position += len(data)
        yield batch


def _numbered(line: Line, decoder: Decoder, numbering: Numbering, after: int) -> Iterator[records.Numbered]:
    position, kind, _, ours, data = line
    found = [] if ours == b"0" or kind in CONTEXT_KINDS else decoder.decode(kind, data, position)
    first = numbering.of(line, sum(map(records.width, found)) or 1)
    for record in found:
        if first + records.width(record) - 1 > after:
            yield first, record
        first += records.width(record)


def last_event_at_rest(chain: Chain) -> int | None:
    """The last event's number, if the end of the rollout alone shows that nothing was left unfinished."""
    if chain.path.endswith(".zst"):
        return None
    lines = read_lines(chain.path, max(0, os.stat(chain.path).st_size - _TAIL_BYTES))
    # Of the lines that spend no number, only a message saved ahead leaves something to finish.
    tail = [line for line in lines if line[3] != b"0" or ACCEPTED.search(line[4], 0, 400)]
    decode, last = Decoder(chain.first_settings).decode, None
    for position, kind, _, ours, data in reversed(tail):
        if not ours or not (found := decode(kind, data, position)):
            break
        last = last or int(ours) + records.width(found[0]) - 1
        if type(found[0]) is not records.SettingsApplied:
            return last if AT_REST in orjson.loads(data) else None
    return None
