"""Writes that a crash cannot tear, and locks between processes. All of these block."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import stat
import sys
from collections.abc import Iterator
from io import BufferedWriter

Stamp = tuple[int, int, int, int] | None
MAX_SMALL_BYTES = 16 << 20
_ACL = "system.posix_acl_access"


def stamp(path: str | int) -> Stamp:
    """Changes whenever the file does; None while there is none."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def make_private_dirs(path: str) -> None:
    """Like `os.makedirs`, which gives its mode to the last folder only."""
    if not os.path.isdir(path):
        make_private_dirs(os.path.dirname(path))
        with contextlib.suppress(FileExistsError):
            os.mkdir(path, 0o700)


def open_private(path: str, flags: int) -> int:
    """An `opener` for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def open_regular(path: str, flags: int) -> int:
    """An `opener` that refuses a FIFO, which would wait for its writer, and a device, which may never end."""
    descriptor = os.open(path, flags | os.O_NONBLOCK, 0o600)
    if not stat.S_ISREG(mode := os.fstat(descriptor).st_mode) and not stat.S_ISDIR(mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "not a regular file", path)
    return descriptor


def open_small(path: str, flags: int) -> int:
    """An `opener` for a file that will be read whole."""
    descriptor = open_regular(path, flags)
    if os.fstat(descriptor).st_size > MAX_SMALL_BYTES:
        os.close(descriptor)
        raise OSError(errno.EFBIG, f"larger than {MAX_SMALL_BYTES >> 20} MiB", path)
    return descriptor


def sync_dir(path: str) -> None:
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_atomically(path: str, data: bytes, *, private: bool = False) -> None:
    with replacing(path, private=private) as file:
        file.write(data)


@contextlib.contextmanager
def replacing(path: str, *, private: bool = False) -> Iterator[BufferedWriter]:
    """Replaces the file that `path` leads to, keeping its mode and owner. A `private` file is always 0600."""
    path = os.path.realpath(path)
    folder = os.path.dirname(path)
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    draft = os.path.join(folder, f".appserver-{os.urandom(6).hex()}.tmp")
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private or old else 0o666)
    except OSError as error:
        error.filename = path
        raise
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            if old:
                # Apart, since a user who may not give a file away may still choose its group.
                for owner in ((-1, old.st_gid), (old.st_uid, -1)):
                    with contextlib.suppress(PermissionError):
                        os.fchown(descriptor, *owner)
                if not private:
                    _copy_acl(path, descriptor)
                    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
            os.fsync(descriptor)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
    sync_dir(folder)


def _copy_acl(path: str, descriptor: int) -> None:
    """Without it, the mode alone would give the whole group what the list gave to one user."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.setxattr(descriptor, _ACL, os.getxattr(path, _ACL))


@contextlib.contextmanager
def locked(path: str) -> Iterator[None]:
    """Holds an exclusive lock on `path`, a file that exists only to be locked."""
    make_private_dirs(os.path.dirname(path))
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def is_present(path: str) -> bool:
    """Like `os.path.exists`, but false for the empty folder that the sandbox keeps in place of a missing `.git`."""
    try:
        mode = os.stat(path).st_mode
        return not (stat.S_ISDIR(mode) and mode & stat.S_ISVTX and not os.listdir(path))
    except OSError:
        return False
