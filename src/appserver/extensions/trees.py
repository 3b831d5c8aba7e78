"""Copies, unpacks and swaps whole folders, with nothing reaching outside them."""

from __future__ import annotations

import asyncio
import contextlib
import ctypes
import errno
import io
import os
import shutil
import stat
import tarfile
import tempfile
import time
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

from appserver.extensions.documents import is_inside
from appserver.protocol.errors import RpcError
from appserver.runtime.files import sync_dir

if TYPE_CHECKING:
    from appserver.runtime.app import App

MAX_PACKED_BYTES = 50 << 20
MAX_UNPACKED_BYTES = 250 << 20
MAX_COPIED_BYTES = 2 << 30
MAX_FILES = 200_000
MAX_DEPTH = 100
_STAGE_PREFIX = ".appserver-stage-"
_ABANDONED_AFTER_SECONDS = 24 * 3600
_SYNCS_AT_ONCE = 16
_SYNCS_WORTH_A_THREAD = 8
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def _new_stage(parent: str) -> str:
    os.makedirs(parent, exist_ok=True)
    return tempfile.mkdtemp(prefix=_STAGE_PREFIX, dir=parent)


@contextlib.contextmanager
def stage_in(parent: str) -> Iterator[str]:
    """A scratch folder in `parent`, so that what is built there can be renamed into place. It blocks."""
    stage = _new_stage(parent)
    for name in os.listdir(parent):
        with contextlib.suppress(OSError):
            path = f"{parent}/{name}"
            if name.startswith(_STAGE_PREFIX) and os.stat(path).st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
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


def move_in(staged: str, target: str) -> None:
    """Puts `staged` at `target` in one step that a power cut cannot tear or undo. Fails where a folder holds files."""
    sync_tree(staged)
    changed = [os.path.dirname(target)]
    while not os.path.isdir(changed[-1]):
        changed.append(os.path.dirname(changed[-1]))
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


def _is_left_out(name: str) -> bool:
    return name == ".git" or name.startswith(_STAGE_PREFIX)


def _is_inner_link(path: str, root: str) -> bool:
    if not os.path.exists(path) or not is_inside(path, root) or is_inside(os.path.dirname(path), path):
        return False
    return not any(map(_is_left_out, os.path.relpath(os.path.realpath(path), os.path.realpath(root)).split("/")))


def _walk(root: str, limit: int) -> Iterator[tuple[str, os.stat_result]]:
    """Files and folders by relative path, without git's own data. A link that stays inside counts as its target."""
    waiting, count, size = [("", False)], 0, 0
    while waiting:
        folder, is_linked = waiting.pop()
        for name in sorted(os.listdir(f"{root}/{folder}")):
            status = os.lstat(path := f"{root}/{folder}{name}")
            # Below a linked folder only links to files count, since links to folders could form a ring.
            is_link = stat.S_ISLNK(status.st_mode)
            if is_link and _is_inner_link(path, root) and not (is_linked and os.path.isdir(path)):
                status = os.stat(path)
            count, size = count + 1, size + status.st_size
            if count > MAX_FILES or size > limit or folder.count("/") > MAX_DEPTH:
                raise RpcError(f"{root} exceeds {MAX_FILES} files, {limit >> 20} MiB or {MAX_DEPTH} levels")
            if _is_left_out(name):
                continue
            if stat.S_ISDIR(status.st_mode):
                waiting.append((f"{folder}{name}/", is_linked or is_link))
            elif not stat.S_ISREG(status.st_mode):
                continue
            yield folder + name, status


def copy_tree(source: str, target: str) -> None:
    """Keeps permissions, except that the owner may always change a folder.

    The copy holds no link, since neither we nor Codex run the hooks of a plugin that does.
    """
    for name, status in [("", os.stat(source)), *_walk(source, MAX_COPIED_BYTES)]:
        old, new = f"{source}/{name}", f"{target}/{name}"
        if stat.S_ISDIR(status.st_mode):
            os.makedirs(new)
            os.chmod(new, status.st_mode & 0o777 | 0o700)
        else:
            shutil.copyfile(old, new)
            os.chmod(new, status.st_mode & 0o777)


def pack(source: str) -> bytes:
    """A tar.gz of the files and folders, which names no owner."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=6) as archive:
        for name, status in _walk(source, MAX_UNPACKED_BYTES):
            member = tarfile.TarInfo(name)
            member.mode, member.mtime = status.st_mode & 0o777, int(status.st_mtime)
            if stat.S_ISDIR(status.st_mode):
                member.type = tarfile.DIRTYPE
                archive.addfile(member)
            else:
                member.size = status.st_size
                with open(f"{source}/{name}", "rb") as file:
                    archive.addfile(member, file)
            if packed.tell() > MAX_PACKED_BYTES:
                raise RpcError(f"plugin archive would exceed the maximum upload size of {MAX_PACKED_BYTES} bytes")
    return packed.getvalue()


class _Inflated(io.RawIOBase):
    """Counts headers too, which tarfile would read whole however large they are."""

    def __init__(self, packed: bytes) -> None:
        self._packed, self._inflater, self._total = memoryview(packed), zlib.decompressobj(wbits=31), 0

    def read(self, size: int = -1) -> bytes:
        data = b""
        while not data and not self._inflater.eof:
            chunk = self._inflater.unconsumed_tail
            if not chunk:
                chunk, self._packed = bytes(self._packed[: 1 << 16]), self._packed[1 << 16 :]
            if not (data := self._inflater.decompress(chunk, max(size, 0))) and not chunk:
                raise ValueError("it is cut short")
        self._total += len(data)
        if self._total > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")
        return data


def unpack(packed: bytes, target: str) -> None:
    """Of a tar.gz, which may hold only files and folders."""
    os.mkdir(target)
    try:
        with tarfile.open(fileobj=_Inflated(packed), mode="r|", bufsize=1 << 16) as archive:
            for count, member in enumerate(archive):
                steps = member.name.split("/")
                if not steps[0] or ".." in steps or not (member.isfile() or member.isdir()) or member.issparse():
                    raise ValueError(f"`{member.name}` is not a file or folder inside it")
                if count > MAX_FILES or len(steps) > MAX_DEPTH or member.size > MAX_UNPACKED_BYTES:
                    raise ValueError(
                        f"it exceeds {MAX_FILES} files, {MAX_UNPACKED_BYTES >> 20} MiB or {MAX_DEPTH} levels"
                    )
                path = f"{target}/{member.name}"
                os.makedirs(path if member.isdir() else os.path.dirname(path), exist_ok=True)
                if content := archive.extractfile(member):
                    with open(path, "wb") as file:
                        shutil.copyfileobj(content, file)
                    os.chmod(path, member.mode & 0o755 | 0o600)
    except (tarfile.TarError, zlib.error, ValueError, RecursionError) as error:
        raise RpcError(f"invalid plugin archive: {error}") from None
