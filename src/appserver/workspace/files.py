"""File operations for clients. All of these block, and none can hang on a FIFO or a device."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
import sys
from typing import TYPE_CHECKING, cast

import orjson
import pybase64

from appserver.protocol.errors import RpcError
from appserver.runtime.files import replacing

if TYPE_CHECKING:
    from appserver.protocol.fs import FsReadDirectoryEntry
    from appserver.runtime.spool import Spool

# In base64, this fills the longest message.
MAX_FILE_BYTES = 192 << 20
# Working piece by piece spares a second copy of a large file in memory.
_PIECE_CHARACTERS = 1 << 18
_COPY_BYTES = 1 << 17
_WRITE_BEHIND_BYTES = 3 << 19
_ENTRY = b'{"fileName":"'
_KINDS = (b"///", (b"false", b"false")), (b"//", (b"true", b"false")), (b"/", (b"false", b"true"))


def regular_size(path: str) -> int:
    _require_regular(path, status := os.stat(path))
    return status.st_size


def read_base64(path: str, encoded: Spool) -> None:
    """`path` has passed `regular_size`, since merely opening a device can have an effect."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        _require_regular(path, status := os.fstat(descriptor))
        # Files under /proc claim to be empty, so the size alone is no bound.
        size, taken, rest = status.st_size, 0, b""
        encoded.reserve(size // 3 * 4 if size <= MAX_FILE_BYTES else 0)
        while max(size, taken) <= MAX_FILE_BYTES and (piece := os.read(descriptor, _PIECE_CHARACTERS // 4 * 3)):
            taken, piece = taken + len(piece), rest + piece
            # Only the end may have padding.
            whole = len(piece) - len(piece) % 3
            encoded.write(pybase64.b64encode(piece[:whole]))
            rest = piece[whole:]
        encoded.write(pybase64.b64encode(rest))
    finally:
        os.close(descriptor)
    if max(size, taken) > MAX_FILE_BYTES:
        raise RpcError(f"file `{path}` is too large to read: the limit is {MAX_FILE_BYTES >> 20} MiB")


def write_base64(path: str, encoded: str) -> None:
    _require_replaceable(path)
    with replacing(path) as file:
        handed = 0
        for start in range(0, len(encoded), _PIECE_CHARACTERS):
            piece = encoded[start : start + _PIECE_CHARACTERS]
            try:
                if piece.endswith("=") and start + len(piece) < len(encoded):
                    raise ValueError("padding before the end")
                data = pybase64.b64decode(piece, validate=True)
            except ValueError as error:
                raise RpcError(f"fs/writeFile requires valid base64 dataBase64: {error}") from None
            file.write(data)
            if sys.platform == "linux" and (written := start // 4 * 3) - handed >= _WRITE_BEHIND_BYTES:
                # Sets the disk to work while we decode the rest, which leaves the sync little to wait for.
                os.posix_fadvise(file.fileno(), handed, written - handed, os.POSIX_FADV_DONTNEED)
                handed = written


def list_folder(path: str) -> list[FsReadDirectoryEntry]:
    """Only for putting in a message. A dict for each entry would cost as much as reading the folder."""
    # No name holds a slash, so one, two or three of them can both end a name and tell its kind.
    names: list[str] = []
    with os.scandir(path) as entries:
        for entry in entries:
            try:
                if entry.is_file():
                    names.append(entry.name)
                elif entry.is_dir():
                    names.append(f"{entry.name}/")
                elif not entry.is_symlink() or os.path.exists(entry):
                    names.append(f"{entry.name}//")
            except OSError:
                continue
    listed = orjson.dumps(displayable("/".join([*names, ""])))[1:-1]
    for slashes, kind in _KINDS:
        listed = listed.replace(slashes, b'","isDirectory":%s,"isFile":%s},' % kind + _ENTRY)
    return cast("list[FsReadDirectoryEntry]", orjson.Fragment(b"[%s]" % (_ENTRY + listed)[: -len(_ENTRY) - 1]))


def displayable(name: str) -> str:
    """JSON cannot carry a name that is not UTF-8."""
    return os.fsencode(name).decode(errors="replace")


def remove(path: str, *, recursive: bool, force: bool) -> None:
    try:
        is_folder = stat.S_ISDIR(os.lstat(path).st_mode)
    except FileNotFoundError:
        if force:
            return
        raise
    if not is_folder:
        os.unlink(path)
    elif recursive:
        try:
            shutil.rmtree(path)
        except RecursionError:
            raise RpcError(f"cannot remove all of `{path}`: its folders are nested too deeply") from None
    else:
        os.rmdir(path)


def copy(source: str, destination: str, *, recursive: bool) -> None:
    mode = os.lstat(source).st_mode
    if stat.S_ISDIR(mode):
        if not recursive:
            raise RpcError("fs/copy requires recursive: true when sourcePath is a directory")
        _require_apart(source, destination)
    elif not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
        raise RpcError("fs/copy only supports regular files, directories, and symlinks")
    due = [(source, destination)]
    while due:
        source, destination = due.pop()
        mode = os.lstat(source).st_mode
        if stat.S_ISDIR(mode):
            if os.path.islink(destination):
                _require_apart(source, destination)
            # A private folder stays private, and a read-only one can still be filled.
            os.makedirs(destination, stat.S_IMODE(mode) | stat.S_IRWXU, exist_ok=True)
            due += ((f"{source}/{name}", f"{destination}/{name}") for name in os.listdir(source))
        elif stat.S_ISLNK(mode):
            target = os.readlink(source)
            try:
                os.symlink(target, destination)
            except OSError as error:
                raise OSError(error.errno, error.strerror, destination) from None
        elif stat.S_ISREG(mode):
            # A command may have put a link there since.
            old = os.open(source, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
            try:
                _copy_file(old, destination, stat.S_IMODE(mode))
            finally:
                os.close(old)


def _require_apart(source: str, destination: str) -> None:
    real = os.path.realpath(source)
    if os.path.commonpath([real, os.path.realpath(destination)]) == real:
        raise RpcError("fs/copy cannot copy a directory to itself or one of its descendants")


def _copy_file(old: int, destination: str, mode: int) -> None:
    try:
        new = os.open(destination, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        _require_replaceable(destination)
        # What only its owner could read must not get the old file's readers, even until the next line.
        with replacing(destination, private=not mode & 0o077) as file:
            _pour(old, file.fileno())
        os.chmod(destination, mode)
        return
    try:
        try:
            _pour(old, new)
            os.fchmod(new, mode)
        finally:
            os.close(new)
    except OSError:
        os.unlink(destination)
        raise


def _pour(old: int, new: int) -> None:
    """shutil would look at both files and open them again, which takes longer than copying a small one."""
    while piece := os.read(old, _COPY_BYTES):
        while piece:
            piece = piece[os.write(new, piece) :]


def _require_regular(path: str, status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise RpcError(f"path `{path}` is not a file")


def _require_replaceable(path: str) -> None:
    """A rename asks only the folder's permission, and would replace a read-only file or a device."""
    with contextlib.suppress(FileNotFoundError):
        _require_regular(path, os.stat(path))
        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
