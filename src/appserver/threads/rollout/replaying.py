"""Reads a thread's numbered records from its rollouts. It blocks."""

from __future__ import annotations

import os
from collections.abc import Iterator

import orjson

from appserver.threads import records
from appserver.threads.rollout.chain import Chain, read_lines
from appserver.threads.rollout.decode import CONTEXT_KINDS, ITEM_KINDS, Decoder
from appserver.threads.rollout.encode import AT_REST
from appserver.threads.rollout.outline import ACCEPTED, Numbering

_BATCH_BYTES, _TAIL_BYTES = 1 << 16, 1 << 17


def replay(chain: Chain, after: int) -> Iterator[list[records.Numbered]]:
    """All but the model's context, of which clients see nothing. Batches are of bounded size in bytes."""
    numbering, decoder = Numbering(), Decoder(chain.first_settings)
    decode, decode_item = decoder.decode, decoder.item
    batch: list[records.Numbered] = []
    batch_end = _BATCH_BYTES
    for line in chain.lines(skimming=True):
        position, kind, _, ours, data = line
        if position > batch_end:
            yield batch
            batch, batch_end = [], position + _BATCH_BYTES
        # Our own lines lie within a reservation, so most of them need no count.
        if ours and kind != "token_count":
            if kind in ITEM_KINDS:
                if (first := int(ours)) > after and (item := decode_item(kind, data)):
                    batch.append((first, item))
                continue
            if ours == b"0" or kind in CONTEXT_KINDS:
                continue
        found = [] if ours == b"0" or kind in CONTEXT_KINDS else decode(kind, data, position)
        first = numbering.of(line, sum(map(records.width, found)) or 1)
        for record in found:
            if first + records.width(record) - 1 > after:
                batch.append((first, record))
            first += records.width(record)
    yield batch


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
