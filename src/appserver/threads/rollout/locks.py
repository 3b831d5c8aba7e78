"""The lock by which Codex and we agree on who may append to a thread."""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import os

from appserver.protocol.errors import RpcError
from appserver.runtime.files import locked

FOLDER = "thread-writer-locks"
# A holder whose client has just left needs a moment to let go.
_PATIENCE_SECONDS, _RETRY_SECONDS = 0.8, 0.02


class Held(RpcError):
    pass


class WriterLock:
    def __init__(self, home: str, thread_id: str) -> None:
        """Raises `Held`."""
        self._path = f"{home}/{FOLDER}/{thread_id}.lock"
        # Lock files are made and removed only under this one, so nobody locks a file that has lost its name.
        self._coordination = f"{home}/{FOLDER}/.coordination.lock"
        with locked(self._coordination):
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(self._descriptor)
                raise Held(f"thread {thread_id} already has an active writer") from None

    @classmethod
    async def wait(cls, home: str, thread_id: str) -> WriterLock:
        for _ in range(round(_PATIENCE_SECONDS / _RETRY_SECONDS)):
            with contextlib.suppress(Held):
                return cls(home, thread_id)
            await asyncio.sleep(_RETRY_SECONDS)
        return cls(home, thread_id)

    def close(self) -> None:
        try:
            with contextlib.suppress(OSError), locked(self._coordination):
                os.unlink(self._path)
        finally:
            os.close(self._descriptor)


def is_held(home: str, thread_id: str) -> bool:
    if not os.path.exists(f"{home}/{FOLDER}/{thread_id}.lock"):
        return False
    try:
        WriterLock(home, thread_id).close()
    except Held:
        return True
    return False
