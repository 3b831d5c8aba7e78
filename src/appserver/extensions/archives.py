"""Packs and unpacks a folder as a tar.gz."""

from __future__ import annotations

import io
import os
import shutil
import stat
import tarfile
import zlib

from appserver.extensions.trees import MAX_DEPTH, MAX_FILES, walk
from appserver.protocol.errors import RpcError

MAX_PACKED_BYTES = 50 << 20
MAX_UNPACKED_BYTES = 250 << 20


def pack(source: str) -> bytes:
    """A tar.gz of the files and folders, which names no owner."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=6) as archive:
        for name, status in walk(source, MAX_UNPACKED_BYTES):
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
