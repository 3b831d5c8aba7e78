"""File events where there is no inotify, from watchfiles. On macOS it takes them from FSEvents."""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

from watchfiles import Change

# Unlike `watchfiles.watch`, this documented class says when watching has begun.
from watchfiles._rust_notify import RustNotify

from appserver.workspace.sandbox.access import lineage

if TYPE_CHECKING:
    from appserver.workspace.watching.source import Report, Spot

_STEP_MS, _GATHER_MS = 50, 200
# How long a stream that was replaced may take to hand over what it has seen.
_HANDOVER_SECONDS = 0.5
# The system allows only so many streams.
_MAX_LEAVING = 16

_Inode = tuple[int, int]


class _Folder(NamedTuple):
    path: str
    inode: _Inode | None
    with_all_below: bool


class _Stream:
    """Watches a fixed set of folders, from a thread of its own."""

    def __init__(self, loop: asyncio.AbstractEventLoop, report: Report, folders: set[_Folder], deep: bool) -> None:
        self._loop, self._report, self.deep = loop, report, deep
        self._inodes = {folder.inode for folder in folders}
        self.folders = {folder.path: folder for folder in folders}
        self.stopped = threading.Event()
        while True:
            paths = [path for path in self.folders if os.path.isdir(path)]
            try:
                events = RustNotify(paths, False, False, 0, deep, True)
                break
            except FileNotFoundError:
                if all(map(os.path.isdir, paths)):
                    raise
            except RuntimeError as error:
                raise OSError(str(error)) from None
        threading.Thread(target=self._wait, args=[events], daemon=True).start()

    def _wait(self, events: RustNotify) -> None:
        # The loop may have closed.
        with events, contextlib.suppress(RuntimeError):
            try:
                while isinstance(changes := events.watch(_GATHER_MS, _STEP_MS, 0, self.stopped), set):
                    self._loop.call_soon_threadsafe(self._take, changes)
            except (RuntimeError, OSError):
                self._loop.call_soon_threadsafe(self._fail)

    def _take(self, changes: set[tuple[int, str]]) -> None:
        for change, path in changes:
            if replaced := change != Change.modified:
                self.folders.pop(path, None)
            # By inode, since FSEvents may spell a path differently than we did.
            folder, name = os.path.split(path)
            if (above := _inode(folder)) and (self.deep or above in self._inodes):
                self._report(above, name, replaced)
                if inode := _inode(path, follow=False):
                    self._report(inode, "", replaced)

    def _fail(self) -> None:
        self.folders = {}
        self._report(None, "", True)


class Portable:
    def __init__(self, loop: asyncio.AbstractEventLoop, report: Report) -> None:
        self._loop, self._report = loop, report
        self._wanted: dict[Hashable, dict[bool, _Folder]] = {}
        self._streams: list[_Stream] = []
        self._leaving: list[_Stream] = []

    def add(self, spot: Spot) -> _Inode | None:
        path = os.path.realpath(spot.path)
        is_folder = os.path.isdir(path)
        folder = path if is_folder else os.path.dirname(path)
        # On macOS nothing comes or goes in `/`, and watching it would bring every event of the disk.
        if (spot.path == "/" and spot.entry) or not (inode := _inode(path)) or not os.access(folder, os.R_OK):
            return None
        deep = spot.in_tree and is_folder
        self._wanted.setdefault(inode, {})[deep] = _Folder(folder, _inode(folder), deep)
        return inode

    def remove(self, key: Hashable) -> None:
        del self._wanted[key]

    def commit(self) -> None:
        """A stream cannot grow. A new one takes over those no larger than itself, which keeps them few."""
        wanted = {folder for folders in self._wanted.values() for folder in folders.values()}
        trees = {folder.path for folder in wanted if folder.with_all_below}
        wanted -= {each for each in wanted if each.with_all_below and trees & {*lineage(os.path.dirname(each.path))}}
        useful = {stream: held for stream in self._streams if (held := wanted.intersection(stream.folders.values()))}
        missing = wanted.difference(*useful.values())
        for deep in {folder.with_all_below for folder in missing}:
            folders = {folder for folder in missing if folder.with_all_below == deep}
            for stream in sorted(useful, key=lambda each: len(useful[each])):
                if stream.deep == deep and len(useful[stream]) <= len(folders):
                    folders |= useful.pop(stream)
            self._streams.append(stream := _Stream(self._loop, self._report, folders, deep))
            useful[stream] = folders
        for stream in self._streams:
            if stream not in useful:
                self._loop.call_later(_HANDOVER_SECONDS, stream.stopped.set)
                self._leaving.append(stream)
        self._streams = list(useful)
        while len(self._leaving) > _MAX_LEAVING:
            self._leaving.pop(0).stopped.set()

    def close(self) -> None:
        for stream in (*self._streams, *self._leaving):
            stream.stopped.set()


def _inode(path: str, follow: bool = True) -> _Inode | None:
    try:
        status = os.stat(path, follow_symlinks=follow)
    except OSError:
        return None
    return status.st_dev, status.st_ino
