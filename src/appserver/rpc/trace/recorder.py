"""Appends every message to a file, as JSON lines."""

from __future__ import annotations

import itertools
import os
import stat
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import orjson

from appserver.rpc.trace.secrets import Redactor
from appserver.runtime import log

if TYPE_CHECKING:
    from appserver.runtime.app import Tap
    from appserver.runtime.spool import Bytes

FORMAT_VERSION = 1


class Recorder:
    def __init__(self, path: str) -> None:
        self._descriptor: int | None = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        # A terminal or a pipe, such as /dev/stderr, is not ours to change.
        if stat.S_ISREG(mode := os.fstat(self._descriptor).st_mode) and mode & 0o077:
            try:
                os.fchmod(self._descriptor, mode & 0o700)
            except OSError as error:
                os.close(self._descriptor)
                raise OSError(error.errno, f"cannot make the trace private: {error.strerror}", path) from None
        self._redact = Redactor(os.environ)
        self._connections = itertools.count(1)

    def tap(self) -> Tap:
        # Several servers may append to one file.
        head = {"version": FORMAT_VERSION, "connection": f"{os.getpid()}.{next(self._connections)}"}

        def record(messages: Sequence[Bytes | str], outbound: bool) -> None:
            entry = head | {"atMs": time.time_ns() // 1000 / 1000, "from": "server" if outbound else "client"}
            self._append(b"".join(self._line(entry, message) for message in messages))

        return record

    def _line(self, entry: dict[str, Any], message: Bytes | str) -> bytes:
        try:
            return orjson.dumps(entry | {"message": self._redact(orjson.loads(message))}) + b"\n"
        except (orjson.JSONDecodeError, orjson.JSONEncodeError, RecursionError):
            return orjson.dumps(entry | {"message": f"[{len(message)} unreadable bytes]"}) + b"\n"

    def _append(self, data: bytes) -> None:
        if self._descriptor is not None:
            try:
                os.write(self._descriptor, data)
            except OSError as error:
                log.warning("the trace ends here", cause=error.strerror)
                self._descriptor = None
