"""Puts whole folders in place and takes them away, each in one step."""

from __future__ import annotations

import asyncio
import contextlib
import ctypes
import errno
import os
import shutil
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING

from appserver.runtime.files import sync_dir

if TYPE_CHECKING:
    from appserver.runtime.app import App

STAGE_PREFIX = ".appserver-stage-"
_ABANDONED_AFTER_SECONDS = 24 * 3600
_SYNCS_AT_ONCE = 8
# Its threads start when first needed, and are kept, since starting one takes as long as a sync.
_SYNCING = ThreadPoolExecutor(_SYNCS_AT_ONCE, "sync")
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def _stage_path(parent: str) -> str:
    return f"{parent}/{STAGE_PREFIX}{os.urandom(8).hex()}"


def _delete(path: str) -> None:
    """Whatever is there, and not what a link leads to."""
    try:
        os.unlink(path)
    except OSError:
        shutil.rmtree(path, ignore_errors=True)


@contextlib.contextmanager
def stage_in(parent: str, mode: int = 0o700) -> Iterator[str]:
    """A scratch folder in `parent`, so that it or what is built there can be renamed into place. It blocks."""
    above = changed_by_filling(parent)[1:]
    os.makedirs(parent, exist_ok=True)
    _sync_each(above)
    for name in os.listdir(parent):
        with contextlib.suppress(OSError):
            path = f"{parent}/{name}"
            if name.startswith(STAGE_PREFIX) and os.lstat(path).st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
                _delete(path)
    os.mkdir(stage := _stage_path(parent), mode)
    try:
        yield stage
    finally:
        _delete(stage)


@contextlib.asynccontextmanager
async def staging(parent: str) -> AsyncIterator[str]:
    stack = contextlib.ExitStack()
    stage = await asyncio.to_thread(stack.enter_context, stage_in(parent))
    try:
        yield stage
    finally:
        await asyncio.to_thread(stack.close)


def _below(folder: str) -> list[str]:
    """It and all that it holds, but for links."""
    found, folders = [folder], [folder]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                if not entry.is_symlink():
                    found.append(entry.path)
                    folders += [entry.path] if entry.is_dir() else []
    return found


def _sync_each(paths: list[str]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sync_tree(staged: str, meanwhile: Callable[[], object] | None = None) -> None:
    """The file system serves syncs that wait together with one commit."""
    due = _below(staged)
    syncs = [_SYNCING.submit(_sync_each, due[first::_SYNCS_AT_ONCE]) for first in range(min(_SYNCS_AT_ONCE, len(due)))]
    try:
        if meanwhile:
            meanwhile()
    finally:
        wait(syncs)
    for each in syncs:
        each.result()


def changed_by_filling(folder: str) -> list[str]:
    """The folders to sync after putting something in `folder`, which may have yet to be made."""
    return [folder] if os.path.isdir(folder) else [folder, *changed_by_filling(os.path.dirname(folder))]


def move_in(staged: str, target: str, before: Callable[[], object] | None = None) -> None:
    """Puts `staged` at `target` in one step that a power cut cannot tear or undo. Fails where a folder holds files.

    `before` runs while `staged` is synced, and may prevent that step by raising.
    """
    sync_tree(staged, before)
    changed = changed_by_filling(os.path.dirname(target))
    os.makedirs(changed[0], exist_ok=True)
    os.rename(staged, target)
    for folder in changed:
        sync_dir(folder)


def swap_in(staged: str, target: str, before: Callable[[], object] | None = None) -> None:
    """Like `move_in`, but what was at `target` ends up at `staged`."""
    try:
        move_in(staged, target, before)
    except OSError as error:
        if error.errno not in (errno.EEXIST, errno.ENOTEMPTY, errno.ENOTDIR):
            raise
        exchange = getattr(ctypes.CDLL(None), "renameat2", None)
        if not exchange or exchange(_AT_FDCWD, os.fsencode(staged), _AT_FDCWD, os.fsencode(target), _RENAME_EXCHANGE):
            # Network file systems cannot exchange.
            os.rename(target, old := f"{staged}.old")
            try:
                os.rename(staged, target)
            except OSError:
                os.rename(old, target)
                raise
            os.rename(old, staged)
        sync_dir(os.path.dirname(target))


class Trash:
    def __init__(self, _app: App) -> None:
        self._emptying: set[asyncio.Future[None]] = set()

    def remove(self, path: str, stage_parent: str) -> bool:
        """It vanishes at once, and its files are deleted in the background. False when there was none."""
        if not os.path.lexists(path):
            return False
        os.makedirs(stage_parent, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            os.rename(path, stage := _stage_path(stage_parent))
            self._emptying.add(emptying := asyncio.ensure_future(asyncio.to_thread(_delete, stage)))
            emptying.add_done_callback(self._emptying.discard)
        return True

    async def aclose(self) -> None:
        await asyncio.gather(*self._emptying)
