"""The hash of a plugin's files, equal to Codex's. Trust in a plugin's hook covers it. All of this blocks."""

from __future__ import annotations

import hashlib
import os
import stat
from functools import lru_cache

from appserver.runtime.files import locked, make_private_dirs, write_atomically

MAX_ENTRIES = 200_000
MAX_BYTES = 4 << 30
# Running a plugin's Python code makes these.
_GENERATED_NAMES = ("__pycache__", ".venv")
_GENERATED_ENDINGS = (".pyc", ".egg-info")

# A path inside the plugin; for a file also its size, inode and time of change.
_Entry = tuple[bytes, int | None, int, int]


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(8, "little") + data


def content_hash(root: str) -> str:
    """Reads the files only when one has changed. Raises OSError."""
    entries: list[_Entry] = []
    pending = [""]
    while pending:
        status = os.lstat(path := os.path.join(root, name := pending.pop()))
        if stat.S_ISDIR(status.st_mode):
            entries.append((os.fsencode(name), None, 0, 0))
            inside = (n for n in os.listdir(path) if n not in _GENERATED_NAMES and not n.endswith(_GENERATED_ENDINGS))
            pending += (os.path.join(name, each) for each in sorted(inside, key=os.fsencode, reverse=True))
        elif stat.S_ISREG(status.st_mode):
            entries.append((os.fsencode(name), status.st_size, status.st_ino, status.st_ctime_ns))
        else:
            raise OSError(f"unsupported plugin entry type: {path}")
        if len(entries) > MAX_ENTRIES:
            raise OSError(f"more than {MAX_ENTRIES} files")
    if sum(size or 0 for _, size, _, _ in entries) > MAX_BYTES:
        raise OSError(f"more than {MAX_BYTES >> 30} GiB")
    return _digest(os.fsencode(root), tuple(entries))


@lru_cache(maxsize=32)
def _digest(root: bytes, entries: tuple[_Entry, ...]) -> str:
    digest = hashlib.sha256(b"codex-plugin-bundle-v1")
    for name, size, _, _ in entries:
        digest.update(_sized(name) + (b"directory" if size is None else b"file" + size.to_bytes(8, "little")))
        if size:
            with open(os.path.join(root, name), "rb") as file:
                hashlib.file_digest(file, lambda: digest)
    return f"sha256:{digest.hexdigest()}"


def first_trusted(home: str, plugin_id: str, current: str) -> str:
    """An approval from before files were covered stands for the files that were there when it was first used."""
    name = hashlib.sha256(_sized(os.fsencode(f"{home}/config.toml")) + _sized(plugin_id.encode())).hexdigest()
    path = os.path.join(home, ".hook-trust", name)
    if not os.path.exists(path):
        with locked(os.path.join(home, "appserver", "hook-trust.lock")):
            if not os.path.exists(path):
                make_private_dirs(os.path.dirname(path))
                write_atomically(path, current.encode(), private=True)
    with open(path, errors="replace") as file:
        return file.read()
