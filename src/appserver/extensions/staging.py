"""Puts whole folders in place and takes them away, each in one step."""

from __future__ import annotations

import asyncio
import contextlib
import ctypes
import errno
import os
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

from appserver.runtime.files import sync_dir

if TYPE_CHECKING:
    from appserver.runtime.app import App

STAGE_PREFIX = ".appserver-stage-"
_ABANDONED_AFTER_SECONDS = 24 * 3600
_SYNCS_AT_ONCE = 16
_SYNCS_WORTH_A_THREAD = 8
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def _new_stage(parent: str) -> str:
    os.makedirs(parent, exist_ok=True)
    return tempfile.mkdtemp(prefix=STAGE_PREFIX, dir=parent)


@contextlib.contextmanager
def stage_in(parent: str) -> Iterator[str]:
    """A scratch folder in `parent`, so that what is built there can be renamed into place. It blocks."""
    stage = _new_stage(parent)
    for name in os.listdir(parent):
        with contextlib.suppress(OSError):
            path = f"{parent}/{name}"
            if name.startswith(STAGE_PREFIX) and os.stat(path).st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(path)
    try:
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextlib.asynccontextmanager
async def staging(parent: str) -> AsyncIterator[str]:
    stack = contextlib.ExitStack()
    stage = await asyncio.to_thread(stack.enter_context, stage_in(parent))
    try:
        yield stage
    finally:
        await asyncio.to_thread(stack.close)


def _sync_file(path: str) -> None:
    if not os.path.islink(path):
        with open(path, "rb", buffering=0) as file:
            os.fsync(file.fileno())


def sync_tree(staged: str) -> None:
    """The file system serves syncs that wait together with one commit."""
    due: list[Callable[[], None]] = []
    for folder, _, names in os.walk(staged):
        due += [*(partial(_sync_file, f"{folder}/{name}") for name in names), partial(sync_dir, folder)]

    def sync_share(first: int) -> None:
        for sync in due[first::workers]:
            sync()

    workers = min(_SYNCS_AT_ONCE, len(due) // _SYNCS_WORTH_A_THREAD + 1)
    with ThreadPoolExecutor(workers) as pool:
        others = pool.map(sync_share, range(1, workers))
        sync_share(0)
        list(others)


def changed_by_filling(folder: str) -> list[str]:
    """The folders to sync after putting something in `folder`, which may have yet to be made."""
    return [folder] if os.path.isdir(folder) else [folder, *changed_by_filling(os.path.dirname(folder))]


def move_in(staged: str, target: str) -> None:
    """Puts `staged` at `target` in one step that a power cut cannot tear or undo. Fails where a folder holds files."""
    sync_tree(staged)
    changed = changed_by_filling(os.path.dirname(target))
    os.makedirs(changed[0], exist_ok=True)
    os.rename(staged, target)
    for folder in changed:
        sync_dir(folder)


def swap_in(staged: str, target: str) -> None:
    """Like `move_in`, but what was at `target` ends up in the stage."""
    try:
        move_in(staged, target)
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
        sync_dir(os.path.dirname(target))


class Trash:
    def __init__(self, _app: App) -> None:
        self._emptying: set[asyncio.Future[None]] = set()

    def remove(self, path: str, stage_parent: str) -> bool:
        """It vanishes at once, and its files are deleted in the background. False when there was none."""
        if not os.path.lexists(path):
            return False
        stage = _new_stage(stage_parent)
        try:
            with contextlib.suppress(FileNotFoundError):
                os.rename(path, f"{stage}/removed")
        finally:
            self._emptying.add(emptying := asyncio.get_running_loop().run_in_executor(None, shutil.rmtree, stage, True))
            emptying.add_done_callback(self._emptying.discard)
        return True

    async def aclose(self) -> None:
        await asyncio.gather(*self._emptying)
