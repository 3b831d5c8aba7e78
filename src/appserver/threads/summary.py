"""What a list shows of a stored thread, read from the two ends of its rollout however long that is."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING, NamedTuple

import orjson

from appserver.threads import ids
from appserver.threads.labels import label
from appserver.threads.promptly import promptly
from appserver.threads.reader import NOT_LOADED, Reader
from appserver.threads.registry import Threads
from appserver.threads.rollout.chain import END, Chain, Line, read_lines
from appserver.threads.rollout.decode import SETTINGS_KINDS, UNREADABLE, Decoder
from appserver.threads.rollout.meta import milliseconds
from appserver.threads.rollout.stored import first_preview
from appserver.threads.views import bare_view, live_view

if TYPE_CHECKING:
    from appserver.protocol.threads import Thread
    from appserver.runtime.app import App

_TAIL_BYTES = (1 << 18, 1 << 22, 1 << 26)
_TELLING_KINDS = SETTINGS_KINDS | {"task_started"}


class Summary(NamedTuple):
    view: Thread
    updated_ms: int
    recency_ms: int
    has_turns: bool


def summarize(chain: Chain) -> Summary:
    """Blocks."""
    status, latest = os.stat(chain.path), dict[str, Line]()
    for size in _TAIL_BYTES:
        offset = 0 if chain.path.endswith(".zst") else max(0, status.st_size - size)
        latest = {line[1]: line for line in read_lines(chain.path, offset) if line[1] in _TELLING_KINDS}
        if not offset or "task_started" in latest:
            break
    decoder = Decoder(chain.first_settings)
    for position, kind, _, _, data in sorted(latest.values()):
        decoder.decode(kind, data, position)
    updated = status.st_mtime_ns // 1_000_000
    try:
        last_turn = milliseconds(orjson.loads(latest["task_started"][4])["timestamp"])
    except UNREADABLE:
        last_turn = 0
    recency = max(last_turn, chain.origin.created_ms)
    preview = first_preview(chain, END)
    view = bare_view(chain.path, chain.origin, decoder.settings, preview or "", updated, recency)
    return Summary(view, updated, recency, preview is not None)


async def is_ephemeral(app: App, thread_id: str, missing: str = NOT_LOADED) -> bool:
    """Refuses a thread as `describe` does, but reads nothing of one that is loaded."""
    thread = app.get(Threads).loaded.get(thread_id)
    return not thread.rollout if thread else (await describe(app, thread_id, missing))["ephemeral"]


async def describe(app: App, thread_id: str, missing: str = NOT_LOADED) -> Thread:
    """A thread with its labels, loaded or not, without its turns. `missing` is the error when there is none."""
    thread_id = ids.checked(thread_id)
    if not (thread := app.get(Threads).loaded.get(thread_id)):
        return await asyncio.to_thread(describe_stored, app, thread_id, missing)
    await promptly(label, app, [view := live_view(thread)])
    view["status"] = thread.status
    return view


def describe_stored(app: App, thread_id: str, missing: str = NOT_LOADED) -> Thread:
    """Blocks."""
    reader = app.get(Reader)
    label(app, [view := summarize(reader.chain(reader.locate(thread_id, missing))).view])
    return view
