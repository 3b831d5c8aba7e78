"""A new thread with another's history.

A fork is a copy, since Codex shows the turns behind a pointer only once it has resumed their thread, and 0.129 never.
A long history is pointed at all the same, as Codex does.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from appserver.protocol.errors import RpcError
from appserver.runtime.files import locked
from appserver.threads import records
from appserver.threads.git_info import git_info
from appserver.threads.live import LiveThread
from appserver.threads.loading import Restored, admit, end_last_line, refuse_archived, restore
from appserver.threads.reader import Reader
from appserver.threads.rollout import meta
from appserver.threads.rollout.shelf import name_of

if TYPE_CHECKING:
    from appserver.threads.registry import Threads
    from appserver.threads.rollout.chain import Chain
    from appserver.threads.rollout.stored import StoredThread
    from appserver.threads.settings import Origin, Settings

MAX_COPIED_BYTES = 64 << 20


class Cut(NamedTuple):
    """A source, and how much of it a fork takes."""

    chain: Chain
    settings: Settings
    position: int
    ordinal: int


def find_cut(threads: Threads, path: str, last_turn_id: str | None, before_turn_id: str | None) -> Cut:
    """Blocks."""
    with threads.app.get(Reader).opened(path) as stored:
        source_id = stored.chain.origin.id
        refuse_archived(threads.app, source_id, path)
        running = source.active_turn_id if (source := threads.loaded.get(source_id)) else None
        if last_turn_id is not None and last_turn_id == running:
            raise RpcError(f"lastTurnId '{last_turn_id}' identifies an in-progress turn")
        return Cut(stored.chain, stored.outline.decoder.settings, *_place(stored, last_turn_id, before_turn_id))


def _place(stored: StoredThread, last_turn_id: str | None, before_turn_id: str | None) -> tuple[int, int]:
    if last_turn_id is not None:
        span = stored.span(last_turn_id)
        return span.end, span.end_ordinal
    if before_turn_id is not None:
        span = stored.span(before_turn_id)
        return span.start, span.start_ordinal
    return stored.outline.end, stored.outline.next_ordinal


async def fork(threads: Threads, cut: Cut, origin: Origin, settings: Settings, *, ephemeral: bool) -> LiveThread:
    work: Callable[..., Restored] = _in_memory if ephemeral else _on_disk
    thread, closing = await asyncio.to_thread(work, threads, cut, origin, settings)
    try:
        admit(threads, (thread, [*closing, records.SettingsApplied(settings)]))
    except BaseException:
        await thread.aclose()
        raise
    thread.spawn(thread.sync())
    return thread


def _in_memory(threads: Threads, cut: Cut, origin: Origin, settings: Settings) -> Restored:
    with threads.app.get(Reader).opened(cut.chain.path) as stored:
        return LiveThread(threads, origin, stored.history(cut.position), None), []


def _on_disk(threads: Threads, cut: Cut, origin: Origin, settings: Settings) -> Restored:
    shelf = threads.app.get(Reader).shelf
    origin = origin._replace(git=git_info(settings.cwd))
    base = _base(cut, shelf.base)
    first_line = meta.to_stored(origin, settings)
    if base:
        first_line |= {"forked_from_ordinal_exclusive": cut.ordinal, "history_base": base}
    if inherited := cut.chain.meta.get("subagent_history_start_ordinal"):
        first_line["subagent_history_start_ordinal"] = inherited
    writer = threads.new_writer(origin, cut.ordinal if base else 0)
    try:
        # A deletion looks for forks under this lock.
        with locked(shelf.lineage_lock):
            writer.create(first_line, reserving=False)
        if not base:
            with open(writer.path, "ab") as file:
                file.writelines(cut.chain.blocks(cut.position))
            end_last_line(writer.path)
        thread, closing = restore(threads, writer, origin.id)
        writer.reserve(thread.sequence, synced=False)
    except BaseException:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(writer.path)
        writer.close()
        raise
    return thread, closing


def _base(cut: Cut, find: Callable[[str], str | None]) -> dict[str, Any] | None:
    """Nothing can point into a legacy rollout, or into one outside our home."""
    if cut.position <= MAX_COPIED_BYTES:
        return None
    segment = next(each for each in cut.chain.segments if cut.position <= each.end)
    name = name_of(segment.path)
    if cut.chain.origin.history_mode != "paginated" or not name or find(name.rollout_id) != segment.path:
        return None
    offset = cut.position - segment.start
    return {"thread_id": name.rollout_id, "end_ordinal_exclusive": cut.ordinal, "end_byte_offset": offset}
