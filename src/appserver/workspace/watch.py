"""Reports changes to files and folders. A watch follows its path, whatever is put there."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import os
import stat
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import TYPE_CHECKING

from appserver.runtime.files import stamp
from appserver.workspace.watching.notifier import Notifier
from appserver.workspace.watching.source import Spot

if TYPE_CHECKING:
    from appserver.runtime.app import App

MAX_FOLDERS = 10_000
_MAX_PENDING = 10_000
_MAX_LINKS = 40


@contextlib.asynccontextmanager
async def watch(app: App, paths: Iterable[str], *, recursive: bool = False) -> AsyncIterator[Changes]:
    """Watches from entry to exit. A path need not exist yet, and may be replaced any number of times."""
    changes = await begin_watch(app, paths, recursive=recursive)
    try:
        yield changes
    finally:
        changes.close()


async def begin_watch(app: App, paths: Iterable[str], *, recursive: bool = False) -> Changes:
    """Like `watch`, for a caller that will `close` it."""
    notifier = app.get(Notifier)
    await notifier.open()
    changes = Changes(notifier, paths, recursive)
    try:
        await changes.follow()
    except BaseException:
        changes.close()
        raise
    return changes


class Changes:
    """Yields the paths that changed since it last yielded, sorted."""

    def __init__(self, notifier: Notifier, paths: Iterable[str], recursive: bool) -> None:
        self._notifier, self._recursive = notifier, recursive
        self._stamps = {path: stamp(path) for path in map(os.path.abspath, paths)}
        self._pending: set[str] = set()
        self._moved = False
        self._arrived = asyncio.Event()

    def __aiter__(self) -> Changes:
        return self

    async def __anext__(self) -> list[str]:
        changed: set[str] = set()
        while not changed:
            await self._arrived.wait()
            self._arrived.clear()
            changed, self._pending = self._pending, set()
            moved, self._moved = self._moved, False
            # Before the report, so that nothing falls between the caller's look and the new watch.
            if moved:
                await self.follow()
            known, self._stamps = self._stamps, {path: stamp(path) for path in self._stamps}
            if moved:
                changed.update(path for path in known if known[path] != self._stamps[path])
        return sorted(changed)

    def close(self) -> None:
        self._notifier.forget(self.note)

    def note(self, spot: Spot, name: str, replaced: bool) -> None:
        if spot.entry is None:
            if len(self._pending) < _MAX_PENDING:
                self._pending.add(os.path.join(spot.path, name) if name else spot.path)
            else:
                self._pending.update(self._stamps)
        self._moved |= replaced and (spot.entry is not None or self._recursive or not name)
        self._arrived.set()

    async def follow(self) -> None:
        """Looks again until nothing is new, since a folder may be made between a look and its watch."""
        known = None
        while known != (found := await asyncio.to_thread(self._spots) if self._recursive else self._spots()):
            await self._notifier.listen(self.note, known := found)

    def _spots(self) -> list[Spot]:
        """From the top down, so that a step which is replaced meanwhile is seen by the one above it."""
        spots: list[Spot] = []
        for path in self._stamps:
            spots += _way_to(path)
            if os.path.exists(path):
                spots += [Spot(each, in_tree=True) for each in _folders(path)] if self._recursive else [Spot(path)]
        return spots


def _way_to(path: str) -> Iterator[Spot]:
    """Each step that leads to `path`, through any links. Editors save by renaming, which only the folder sees."""
    folder, steps, links = "/", path.split("/"), 0
    while steps and links < _MAX_LINKS:
        if not (step := steps.pop(0)):
            continue
        yield Spot(folder, step)
        inside = os.path.normpath(f"{folder.rstrip('/')}/{step}")
        try:
            mode = os.lstat(inside).st_mode
            target = os.readlink(inside) if stat.S_ISLNK(mode) else None
        except OSError:
            return
        if target:
            folder, steps, links = "/" if os.path.isabs(target) else folder, target.split("/") + steps, links + 1
        elif stat.S_ISDIR(mode):
            folder = inside
        else:
            return


def _folders(root: str) -> Iterator[str]:
    seen: set[tuple[int, int]] = set()
    due = [root]
    while due:
        try:
            status = os.stat(folder := due.pop())
            if (inode := (status.st_dev, status.st_ino)) in seen:
                continue
            with os.scandir(folder) as entries:
                due += [each.path for each in entries if (os.path.isdir(each) if each.is_symlink() else each.is_dir())]
        except OSError:
            continue
        seen.add(inode)
        if len(seen) > MAX_FOLDERS:
            raise OSError(errno.E2BIG, f"more than {MAX_FOLDERS:,} folders to watch", root)
        yield folder
