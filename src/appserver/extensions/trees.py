"""Walks and copies whole folders, with nothing reaching outside them."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterator

from appserver.extensions.documents import is_inside
from appserver.extensions.staging import STAGE_PREFIX
from appserver.protocol.errors import RpcError
from appserver.runtime.files import open_regular

MAX_COPIED_BYTES = 2 << 30
MAX_FILES = 200_000
MAX_DEPTH = 100


def _is_left_out(name: str) -> bool:
    return name == ".git" or name.startswith(STAGE_PREFIX)


def _is_inner_link(path: str, root: str) -> bool:
    if not os.path.exists(path) or not is_inside(path, root) or is_inside(os.path.dirname(path), path):
        return False
    return not any(map(_is_left_out, os.path.relpath(os.path.realpath(path), os.path.realpath(root)).split("/")))


def walk(root: str, limit: int) -> Iterator[tuple[str, os.stat_result]]:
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
    for name, status in [("", os.stat(source)), *walk(source, MAX_COPIED_BYTES)]:
        old, new = f"{source}/{name}", f"{target}/{name}"
        if stat.S_ISDIR(status.st_mode):
            os.mkdir(new)
            os.chmod(new, status.st_mode & 0o777 | 0o700)
        else:
            with open(old, "rb", buffering=0, opener=open_regular) as reading, open(new, "xb") as writing:
                os.fchmod(writing.fileno(), status.st_mode & 0o777)
                shutil.copyfileobj(reading, writing)
