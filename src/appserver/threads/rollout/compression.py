"""Cold rollouts as `.jsonl.zst`, as Codex keeps them. The caller holds the thread's writer lock. All of it blocks."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import BinaryIO

from appserver.runtime.files import open_private, sync_dir
from appserver.threads.rollout.chain import Unreadable

COLD_AFTER_SECONDS = 7 * 24 * 60 * 60
_LEVEL = 3


def compress(path: str) -> str:
    import zstandard

    compressor, size = zstandard.ZstdCompressor(_LEVEL, write_checksum=True), os.path.getsize(path)
    return _convert(path, f"{path}.zst", lambda source, target: compressor.copy_stream(source, target, size))


def decompress(path: str) -> str:
    import zstandard

    try:
        return _convert(path, path.removesuffix(".zst"), zstandard.ZstdDecompressor().copy_stream)
    except zstandard.ZstdError as error:
        raise Unreadable(path, error) from None


def _convert(path: str, new_path: str, copy: Callable[[BinaryIO, BinaryIO], object]) -> str:
    draft, status = f"{new_path}.tmp", os.stat(path)
    try:
        with open(path, "rb") as source, open(draft, "wb", opener=open_private) as target:
            copy(source, target)
            target.flush()
            os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
            os.fsync(target.fileno())
        os.replace(draft, new_path)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
    sync_dir(os.path.dirname(path))
    os.unlink(path)
    return new_path
