"""Archives, deletes and compresses rollouts, without harm to the forks that point into them."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.runtime import log
from appserver.runtime.files import locked, make_private_dirs, sync_dir, write_atomically
from appserver.threads import codex_state, labels, unscreened
from appserver.threads.database import transaction
from appserver.threads.index import tables
from appserver.threads.index.scanner import Scanner
from appserver.threads.index.selection import DESCENDANTS
from appserver.threads.index.service import Index
from appserver.threads.names import Names
from appserver.threads.organization.read_state import ReadStates
from appserver.threads.promptly import promptly
from appserver.threads.reader import NO_ROLLOUT
from appserver.threads.registry import Threads
from appserver.threads.rollout import compression
from appserver.threads.rollout.chain import Unreadable, read_meta
from appserver.threads.rollout.locks import Held, WriterLock
from appserver.threads.rollout.shelf import Shelf, listing
from appserver.threads.summary import describe_stored
from appserver.threads.user_state import Unusable, UserState, Values

if TYPE_CHECKING:
    from appserver.protocol.threads import Thread
    from appserver.runtime.app import App

_NO_ARCHIVED_ROLLOUT = "no archived rollout found for thread id {}"


async def archive(app: App, thread_id: str) -> list[str]:
    """Takes the thread's sub-agents along, and gives the ids of all that moved."""
    shelf = app.get(Shelf)

    def is_active(each: str) -> bool:
        return bool((path := shelf.current(each)) and not shelf.is_archived(path))

    family = await app.get(Index).whole(lambda scanner: list(filter(is_active, _family(scanner, thread_id))))
    if thread_id not in family:
        raise RpcError(NO_ROLLOUT.format(thread_id))
    async with _to_ourselves(app, family):
        for each in family:
            await asyncio.to_thread(_set_archived, app, each, archived=True)
    return family


async def unarchive(app: App, thread_id: str) -> Thread:
    shelf = app.get(Shelf)
    current = await promptly(shelf.current, thread_id)
    if not current or not shelf.is_archived(current):
        raise RpcError(_NO_ARCHIVED_ROLLOUT.format(thread_id))

    def bring_back() -> Thread:
        _set_archived(app, thread_id, archived=False)
        return describe_stored(app, thread_id)

    async with _to_ourselves(app, [thread_id]):
        return await asyncio.to_thread(bring_back)


async def delete(app: App, thread_id: str) -> list[str]:
    """Takes the thread's sub-agents along, and gives the ids of all that went."""
    shelf, index = app.get(Shelf), app.get(Index)
    if (thread := app.get(Threads).loaded.get(thread_id)) and not thread.rollout:
        raise RpcError(f"thread is not persisted and cannot be deleted: {thread_id}")
    if not await asyncio.to_thread(shelf.current, thread_id):
        raise RpcError(NO_ROLLOUT.format(thread_id))

    def deletable(scanner: Scanner) -> list[str]:
        family = [each for each in _family(scanner, thread_id) if not shelf.is_deleted(each)]
        ours = scanner.db.execute("SELECT id, attached_to FROM rollouts WHERE attached_to IS NOT NULL").fetchall()
        for each, parent in (*ours, *labels.attached_by_codex(app).items()):
            if parent in family and each not in family and shelf.current(each):
                raise RpcError(f"cannot delete thread {parent} while thread {each} is attached to it")
        return family[::-1]

    def hide() -> None:
        make_private_dirs(shelf.tombstones)
        for each in family:
            write_atomically(f"{shelf.tombstones}/{each}", b"", private=True)
            unscreened.remove(folder := unscreened.folder_of(app.home, each), listing(folder))
            labels.drop_presumption(app, each)
        app.get(Names).remove(family)

    def forget(values: Values) -> None:
        for each in family:
            values.forget(each)

    # An unusable store refuses now, and not once the rollouts are gone.
    app.get(UserState).get(thread_id, "queue")
    family = await index.whole(deletable)
    async with _to_ourselves(app, family):
        await asyncio.to_thread(hide)
        await index.whole(_remove_unneeded)
    if os.path.exists(app.get(UserState).path):
        for each in family:
            app.get(ReadStates).forget(each)
        try:
            await app.get(UserState).transact(forget)
        except Unusable as error:
            # The threads are gone, so an error would tell clients the opposite of what happened.
            message = f"The thread is deleted, but its queue, goal and attachments are still stored: {error.message}"
            app.broadcast("warning", {"threadId": thread_id, "message": message})
    return family


def _remove_unneeded(scanner: Scanner) -> None:
    """Removes each deleted thread that no fork points into. The rest wait in the archive, where Codex finds them."""
    shelf, db = scanner.reader.shelf, scanner.db
    needed_by_others = """SELECT 1 FROM rollouts own JOIN rollouts fork
        ON fork.base = iif(own.revision = '', own.id, own.revision) WHERE own.id = ? AND fork.id != own.id"""
    with locked(shelf.lineage_lock):
        # A fork may have begun since the last look.
        scanner.look(thorough=False)
        while scanner.advance():
            pass
        while unneeded := [i for i in listing(shelf.tombstones) if not db.execute(needed_by_others, [i]).fetchone()]:
            for thread_id in unneeded:
                for name, path in shelf.files_of(thread_id):
                    if name.thread_id == thread_id:
                        os.unlink(path)
                        sync_dir(os.path.dirname(path))
                        scanner.reader.forget(path)
                with transaction(db):
                    db.execute("DELETE FROM rollouts WHERE id = ?", [thread_id])
                    tables.forget_messages(db, thread_id)
                for archived in (True, False):
                    _unmark(shelf, thread_id, archived=archived)
                os.unlink(f"{shelf.tombstones}/{thread_id}")
        for thread_id in listing(shelf.tombstones):
            _shelve(shelf, thread_id)


class Compressor:
    """One sweep runs at a time. All who ask meanwhile share the next."""

    def __init__(self, app: App) -> None:
        self._app, self._is_due = app, False
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._is_due = True
        if not self._task or self._task.done():
            self._task = self._app.spawn(self._sweep_while_due())

    async def _sweep_while_due(self) -> None:
        while self._is_due:
            self._is_due = False
            await _compress_cold(self._app)


async def _compress_cold(app: App) -> None:
    def compress(thread_id: str, path: str) -> None:
        try:
            with contextlib.closing(WriterLock(app.home, thread_id)):
                if os.path.getmtime(path) < cold:
                    compression.compress(path)
        except (Held, FileNotFoundError):
            pass
        except OSError as error:
            log.warning("cannot compress a rollout", path=path, cause=str(error))

    cold = time.time() - compression.COLD_AFTER_SECONDS
    sql = "SELECT id, path FROM rollouts WHERE changed < ? AND path LIKE '%.jsonl' AND kind IS NOT NULL"
    await app.get(Index).run(lambda scanner: scanner.look(thorough=True))
    for row in await app.get(Index).whole(lambda scanner: scanner.db.execute(sql, [cold * 1e9]).fetchall()):
        await asyncio.to_thread(compress, *row)


def _family(scanner: Scanner, thread_id: str) -> list[str]:
    return list(dict.fromkeys([thread_id, *(row[0] for row in scanner.db.execute(DESCENDANTS, [thread_id]))]))


@contextlib.asynccontextmanager
async def _to_ourselves(app: App, thread_ids: list[str]) -> AsyncIterator[None]:
    """Unloads these threads, and keeps every writer away from them."""
    threads = app.get(Threads)
    with contextlib.ExitStack() as stack:
        # Those that another process may hold come first, so that a refusal unloads nothing.
        for each in sorted(thread_ids, key=threads.loaded.__contains__):
            if thread := threads.loaded.get(each):
                await threads.unload(thread, announced=False)
            await threads.settled(each)
            stack.callback((await WriterLock.wait(app.home, each)).close)
        yield


def _set_archived(app: App, thread_id: str, *, archived: bool) -> None:
    shelf = app.get(Shelf)
    if not (path := shelf.current(thread_id)):
        raise RpcError(NO_ROLLOUT.format(thread_id))
    if shelf.lies_in_archive(path) != archived:
        if _must_stay(app, thread_id, path, archiving=archived):
            make_private_dirs(shelf.marks)
            write_atomically(shelf.mark(thread_id, archived=archived), b"", private=True)
        else:
            (_shelve if archived else _unshelve)(shelf, thread_id)
    _unmark(shelf, thread_id, archived=not archived)


def _must_stay(app: App, thread_id: str, path: str, *, archiving: bool) -> bool:
    """Whether Codex, if the rollout left the place that its database says, could neither resume nor unarchive it."""
    rows = codex_state.query(app, "SELECT archived FROM threads WHERE id = ?", [thread_id])
    if not rows or bool(rows[0]["archived"]) == archiving:
        return False
    # It follows a legacy rollout into the archive, but no rollout out of it.
    with contextlib.suppress(Unreadable):
        return not archiving or read_meta(path).get("history_mode", "legacy") != "legacy"
    return True


def _unmark(shelf: Shelf, thread_id: str, *, archived: bool) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(shelf.mark(thread_id, archived=archived))
        sync_dir(shelf.marks)


def _shelve(shelf: Shelf, thread_id: str) -> None:
    for name, path in shelf.files_of(thread_id):
        if name.thread_id == thread_id and not shelf.lies_in_archive(path):
            _move(path, shelf.archive)


def _unshelve(shelf: Shelf, thread_id: str) -> None:
    for name, path in shelf.files_of(thread_id):
        if name.thread_id == thread_id and shelf.lies_in_archive(path):
            day = os.path.basename(path).removeprefix("rollout-")[:10].replace("-", "/")
            os.utime(path)
            _move(path, f"{shelf.active}/{day}" if day.replace("/", "").isdigit() else shelf.active)


def _move(path: str, folder: str) -> None:
    import shutil

    make_private_dirs(folder)
    shutil.move(path, f"{folder}/{os.path.basename(path)}")
    sync_dir(folder)
    sync_dir(os.path.dirname(path))
