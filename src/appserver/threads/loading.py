"""Takes over a stored thread."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.runtime.files import open_regular
from appserver.threads import ids, records
from appserver.threads.live import LiveThread
from appserver.threads.reader import Reader
from appserver.threads.rollout.compression import decompress
from appserver.threads.rollout.locks import WriterLock
from appserver.threads.rollout.recovery import closing_records
from appserver.threads.rollout.writer import RolloutWriter

if TYPE_CHECKING:
    from appserver.runtime.app import App
    from appserver.threads.registry import Threads

# A thread, and the records that end its last turn.
Restored = tuple[LiveThread, list[records.Record]]


def resolve(app: App, given: str) -> tuple[str, str]:
    """The thread whose rollout a client named, and where that thread is now. Blocks."""
    reader = app.get(Reader)
    path = os.path.join(app.home, given)
    if not os.path.isfile(path) and not os.path.isfile(path := f"{path}.zst"):
        raise RpcError(f"failed to resolve rollout path `{given}`: file does not exist")
    thread_id = ids.checked(reader.chain(path).origin.id)
    is_on_shelf = any(os.path.samefile(path, each) for _, each in reader.shelf.files_of(thread_id))
    return thread_id, reader.locate(thread_id) if is_on_shelf else os.path.abspath(path)


def refuse_archived(app: App, thread_id: str, path: str) -> None:
    if app.get(Reader).shelf.is_archived(path):
        raise RpcError(f"session {thread_id} is archived. Unarchive it first.")


async def load(threads: Threads, thread_id: str, path: str | None) -> LiveThread:
    app = threads.app
    reader = app.get(Reader)

    def take() -> Restored:
        # Under the lock, so that nobody moves the file between finding it and reading it.
        found = path or reader.locate(thread_id)
        refuse_archived(app, thread_id, found)
        writer.path = decompress(found) if found.endswith(".zst") else found
        end_last_line(writer.path)
        return restore(threads, writer, thread_id)

    writer = RolloutWriter("", await WriterLock.wait(app.home, thread_id), None)
    try:
        return admit(threads, await asyncio.to_thread(take))
    except BaseException:
        writer.close()
        raise


def restore(threads: Threads, writer: RolloutWriter, thread_id: str) -> Restored:
    """Blocks."""
    with threads.app.get(Reader).opened(writer.path, again_soon=True) as stored:
        origin, outline = stored.chain.origin, stored.outline
        if origin.id != thread_id:
            raise RpcError(f"{writer.path} holds thread {origin.id}, not {thread_id}")
        writer.ordinal = outline.next_ordinal if origin.history_mode == "paginated" else None
        thread = LiveThread(threads, origin, stored.history(), writer)
        thread.sequence, thread.loaded_at = outline.numbering.spent, outline.end
        thread.last_event = thread.loaded_event = outline.last_event
        thread.updated_ms = os.stat(writer.path).st_mtime_ns // 1_000_000
        started = outline.spans[-1].turn["startedAt"] if outline.spans else None
        thread.recency_ms = max(origin.created_ms, (started or 0) * 1000)
        return thread, closing_records(stored.chain, stored.outline)


def admit(threads: Threads, restored: Restored) -> LiveThread:
    """Ends the turn that its last writer left unfinished, so that Codex shows its commands too."""
    thread, closing = restored
    for record in closing:
        thread.commit(record)
    threads.loaded[thread.id] = thread
    return thread


def end_last_line(path: str) -> None:
    """A torn line must not swallow the next."""
    with open(path, "rb+", opener=open_regular) as file:
        if file.seek(0, os.SEEK_END) and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
            file.write(b"\n")
