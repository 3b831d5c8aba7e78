"""Reads and replaces files by their real paths. All of these block.

The server does this with its own rights while sandboxed commands may be running. So no link is followed: one that a
command puts in the way after a path was checked is an error, not a way out.
"""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from appserver.workspace.patch.syntax import PatchError

MAX_FILE_BYTES = 64 << 20
_STEP = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


class File(NamedTuple):
    """The data of a symbolic link is its target. A file that is yet to be made has no mode and no owner."""

    data: bytes
    mode: int | None = None
    owner: tuple[int, int] | None = None

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode or 0)


@contextlib.contextmanager
def _folder_of(path: str, undo: contextlib.ExitStack | None = None) -> Iterator[int]:
    """With `undo`, missing folders are made, and their removal is added to it."""
    folder, reached = os.open("/", _STEP), ""
    try:
        for name in filter(None, path.split("/")[:-1]):
            reached += f"/{name}"
            if undo is not None and not os.path.lexists(reached):
                os.mkdir(name, dir_fd=folder)
                undo.callback(_remove, reached, is_folder=True)
            above, folder = folder, os.open(name, _STEP, dir_fd=folder)
            os.close(above)
        yield folder
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(folder)


def read(path: str, limit: int = MAX_FILE_BYTES) -> File | None:
    name = os.path.basename(path) or "."
    with contextlib.suppress(FileNotFoundError), _folder_of(path) as folder:
        status = os.stat(name, dir_fd=folder, follow_symlinks=False)
        if stat.S_ISLNK(status.st_mode):
            return File(os.fsencode(os.readlink(name, dir_fd=folder)), status.st_mode)
        if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            raise PatchError(f"{path} is not a regular file of {limit >> 20} MiB or less")
        with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
            return File(file.read(status.st_size + 1), status.st_mode, (status.st_uid, status.st_gid))
    return None


def replace(before: Mapping[str, File | None], after: Mapping[str, File | None]) -> None:
    """Makes every file as `after` says, or leaves every one as it was. None stands for no file."""
    changed = {path: file for path, file in after.items() if file != before[path]}
    with contextlib.ExitStack() as undo:
        drafts = {path: _draft(path, file, undo) for path, file in changed.items() if file}
        for path in changed:
            if read(path) != before[path]:
                raise PatchError(f"{path} has changed since the patch was checked")
            if path in drafts and os.path.exists(path) and not os.access(path, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
        # Removals come last, so that a crash between the halves of a move leaves two copies.
        for path in sorted(changed, key=lambda path: path not in drafts):
            _put(path, drafts.get(path))
            undo.callback(_restore, path, before[path])
        undo.pop_all()


def _draft(path: str, file: File, undo: contextlib.ExitStack) -> str:
    """Writes `file` beside `path`, and gives its name."""
    name = f".appserver-{os.urandom(6).hex()}.tmp"
    with _folder_of(path, undo) as folder:
        undo.callback(_remove, os.path.join(os.path.dirname(path), name))
        if file.is_link:
            os.symlink(os.fsdecode(file.data), name, dir_fd=folder)
            return name
        descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if file.mode else 0o666, dir_fd=folder)
        with open(descriptor, "wb") as draft:
            draft.write(file.data)
            draft.flush()
            if file.owner:
                with contextlib.suppress(PermissionError):
                    os.fchown(descriptor, *file.owner)
            if file.mode:
                os.fchmod(descriptor, stat.S_IMODE(file.mode))
            os.fsync(descriptor)
    return name


def _put(path: str, draft: str | None) -> None:
    with _folder_of(path) as folder:
        if draft:
            os.replace(draft, os.path.basename(path), src_dir_fd=folder, dst_dir_fd=folder)
        else:
            os.unlink(os.path.basename(path), dir_fd=folder)


def _restore(path: str, file: File | None) -> None:
    with contextlib.ExitStack() as leftovers:
        _put(path, _draft(path, file, leftovers) if file else None)


def _remove(path: str, *, is_folder: bool = False) -> None:
    with contextlib.suppress(OSError), _folder_of(path) as folder:
        (os.rmdir if is_folder else os.unlink)(os.path.basename(path), dir_fd=folder)
