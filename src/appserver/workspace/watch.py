"""Reports changes to files and folders. All watches share two of the kernel's queues, which are scarce."""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterable
from typing import TYPE_CHECKING

from watchfiles._rust_notify import RustNotify, WatchfilesRustInternalError

if TYPE_CHECKING:
    from appserver.runtime.app import App

_DELETED = 3
_LONGEST_BURST_MS = 150
# How often a thread looks for changes. A client waits for a plain watch; whole trees only feed our caches.
_STEP_MS = {False: 15, True: 50}

# A folder with its inode: one that is removed and made again needs a new watch.
_Folder = tuple[str, int]


@contextlib.asynccontextmanager
async def watch(app: App, paths: Iterable[str], *, recursive: bool = False) -> AsyncIterator[Changes]:
    """Watches from entry to exit. A path need not exist yet, and may be replaced any number of times."""
    watcher, changes = app.get(_Watcher), Changes(paths, recursive)
    watcher.watches.add(changes)
    try:
        await watcher.arm()
        yield changes
    finally:
        watcher.watches.discard(changes)
        await watcher.arm()


class Changes:
    """Yields the paths that changed since it last yielded, sorted."""

    def __init__(self, paths: Iterable[str], recursive: bool) -> None:
        self.paths, self.recursive = [os.path.abspath(path) for path in paths], recursive
        # The kernel names real paths, and the caller expects the ones that it gave.
        self.names: dict[str, str] = {}
        self._pending: set[str] = set()
        self._arrived = asyncio.Event()

    def __aiter__(self) -> Changes:
        return self

    async def __anext__(self) -> list[str]:
        await self._arrived.wait()
        self._arrived.clear()
        changed, self._pending = self._pending, set()
        return sorted(changed)

    def report(self, paths: Iterable[str]) -> None:
        self._pending.update(paths)
        if self._pending:
            self._arrived.set()

    def within(self, changed: set[str]) -> Iterable[str]:
        for real, given in self.names.items():
            for path in changed:
                if path == real:
                    yield given
                elif path.startswith(real + "/") and (self.recursive or "/" not in path[len(real) + 1 :]):
                    yield given + path[len(real) :]

    def locate(self) -> set[tuple[bool, _Folder]]:
        """The folders to watch now, each with whether to watch all below it."""
        names, folders = {}, set()
        for path in self.paths:
            real = os.path.realpath(path)
            link = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
            for name in {real, link}:
                names[name] = path
                # Editors save by renaming, which only the folder around the file sees.
                folders.add((False, _nearest_folder(os.path.dirname(name))))
            if os.path.isdir(real):
                folders.add((self.recursive, _nearest_folder(real)))
        self.names = names
        return folders


def _nearest_folder(path: str) -> _Folder:
    while True:
        with contextlib.suppress(OSError):
            return path, os.stat(path + "/").st_ino
        path = os.path.dirname(path)


class _Watcher:
    def __init__(self, app: App) -> None:
        self._app = app
        self.watches: set[Changes] = set()
        self._sources: dict[bool, _Source] = {}
        self._retired: list[_Source] = []
        self._arming = asyncio.Lock()
        self._closed = False

    async def arm(self, *, afresh: bool = False) -> None:
        async with self._arming:
            if self._closed:
                return
            wanted = {folder for changes in self.watches for folder in changes.locate()}
            for recursive in (False, True):
                folders = {folder for whole, folder in wanted if whole == recursive}
                old = self._sources.get(recursive)
                if old and old.folders == folders and not afresh:
                    continue
                # The new source starts before the old one stops, so nothing falls between them.
                if folders:
                    source = self._sources[recursive] = _Source(folders, recursive, self._on_change)
                    await source.start()
                if old:
                    if not folders:
                        del self._sources[recursive]
                    old.stop()
                    self._retired = [each for each in self._retired if each.thread.is_alive()] + [old]

    def _on_change(self, changed: set[str] | None) -> None:
        """None means that changes were lost."""
        if self._closed:
            return
        moved = [
            (changes, given)
            for changes in self.watches
            for real, given in changes.names.items()
            if changed is None or not changed.isdisjoint(_ancestry(real))
        ]
        if moved:
            self._app.spawn(self._follow(moved))
        for changes in self.watches:
            changes.report(changes.within(changed or set()))
            if changed is None:
                changes.report(changes.paths)

    async def _follow(self, moved: list[tuple[Changes, str]]) -> None:
        """A watched path, or a folder above it, came or went."""
        before = {folder for source in self._sources.values() for folder in source.folders}
        watched = {path for path, _ in before}
        await self.arm(afresh=any(source.stale for source in self._sources.values()))
        for changes, given in moved:
            # What happened there before the new watch began went unseen.
            if os.path.isdir(given) or (os.path.exists(given) and os.path.dirname(given) not in watched):
                changes.report([given])

    async def aclose(self) -> None:
        self._closed = True
        sources = [*self._sources.values(), *self._retired]
        for source in sources:
            source.abort.set()
        for source in sources:
            await asyncio.to_thread(source.thread.join)


def _ancestry(path: str) -> Iterable[str]:
    while path != "/":
        yield path
        path = os.path.dirname(path)


class _Source:
    """A fixed set of folders, watched on a thread."""

    def __init__(self, folders: set[_Folder], recursive: bool, deliver: Callable[[set[str] | None], None]) -> None:
        self.folders, self._recursive, self._deliver = folders, recursive, deliver
        self._loop = asyncio.get_running_loop()
        self._ready: asyncio.Future[OSError | None] = self._loop.create_future()
        self._stopping = self.stale = False
        self.abort = threading.Event()
        self.thread = threading.Thread(target=self._run, name="watch", daemon=True)

    async def start(self) -> None:
        self.thread.start()
        if error := await asyncio.shield(self._ready):
            self.folders = set()
            raise error

    def stop(self) -> None:
        """Ends once what has happened so far is delivered."""
        self._stopping = True

    def _run(self) -> None:
        paths, step, send = (
            {path for path, _ in self.folders},
            _STEP_MS[self._recursive],
            self._loop.call_soon_threadsafe,
        )
        try:
            notifier = RustNotify(sorted(paths), False, False, 0, self._recursive, True)
        except OSError as error:
            send(self._ready.set_result, error)
            return
        send(self._ready.set_result, None)
        with notifier:
            while not self.abort.is_set():
                last = self._stopping
                try:
                    found = notifier.watch(_LONGEST_BURST_MS, step, step if last else 4 * step, self.abort)
                except (WatchfilesRustInternalError, OSError):
                    # A name that is not UTF-8, for one, ends the notifier.
                    self.stale = True
                    send(self._deliver, None)
                    return
                if isinstance(found, set):
                    # The kernel drops the watch of a removed folder, and may give its inode to the next.
                    self.stale |= any(kind == _DELETED and path in paths for kind, path in found)
                    send(self._deliver, {path for _, path in found})
                if last:
                    return
