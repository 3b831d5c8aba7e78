"""One client on stdin and stdout."""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import os
import stat
from collections import deque
from typing import TYPE_CHECKING

from appserver.rpc.connection import PATIENCE_SECONDS, Connection
from appserver.rpc.framing import LineSplitter
from appserver.rpc.outbox import Outbox

if TYPE_CHECKING:
    from appserver.runtime.app import App
    from appserver.runtime.spool import Bytes

_READ_BYTES = 1 << 16
_PIPE_BYTES = 1 << 20


class Stdio:
    def __init__(self, app: App, stop: asyncio.Event) -> None:
        """Sets `stop` when the client has nothing more to say, or has gone."""
        self._loop = asyncio.get_running_loop()
        self._stop = stop
        self._input, self._output = _claim_standard_streams()
        self._was_blocking = {fd: os.get_blocking(fd) for fd in (self._input, self._output)}
        mode = os.fstat(self._input).st_mode
        # The kernel cannot poll a file or /dev/null; they are always ready.
        self._can_poll = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(self._input)
        self._splitter = LineSplitter()
        self._unread: deque[Bytes | None] = deque()
        # Each batch as the bytes left to write, and the size that the outbox counted for it.
        self._unsent: deque[tuple[memoryview, int]] = deque()
        self._awaiting_output = False
        self._written = 0
        self._outbox = Outbox(self._write)
        self.connection = Connection(app, self._outbox)
        for fd in self._was_blocking:
            os.set_blocking(fd, False)
            with contextlib.suppress(OSError, AttributeError):
                fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._listen()

    def stop_reading(self) -> None:
        self._stop.set()
        if self._can_poll:
            self._loop.remove_reader(self._input)

    async def aclose(self) -> None:
        """Writes what is queued, for as long as the client keeps reading."""
        self._outbox.flush()
        deadline, written = self._loop.time() + 5 * PATIENCE_SECONDS, self._written
        while self._unsent and self._loop.time() < deadline:
            await asyncio.sleep(0.005)
            if self._written > written:
                deadline, written = self._loop.time() + 5 * PATIENCE_SECONDS, self._written
        for fd, blocking in self._was_blocking.items():
            os.set_blocking(fd, blocking)

    def _listen(self) -> None:
        if self._stop.is_set():
            return
        if self._can_poll:
            self._loop.add_reader(self._input, self._read)
        else:
            self._loop.call_soon(self._read)

    def _read(self) -> None:
        try:
            data = os.read(self._input, _READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        # The last line may lack its newline.
        self._unread += self._splitter.feed(data or b"\n")
        self.connection.serve(self._unread)
        if self._unread:
            if self._can_poll:
                self._loop.remove_reader(self._input)
            self.connection.spawn(self._catch_up())
        elif not data:
            self.stop_reading()
        elif not self._can_poll:
            self._listen()

    async def _catch_up(self) -> None:
        while self._unread:
            await self._outbox.room()
            self.connection.serve(self._unread)
        self._listen()

    def _write(self, batch: list[Bytes]) -> None:
        if len(batch) == 1 and len(batch[0]) > _PIPE_BYTES:
            # Adding its newline would copy it.
            self._unsent += (memoryview(batch[0]), len(batch[0])), (memoryview(b"\n"), 0)
        else:
            batch.append(b"")
            data = b"\n".join(batch)
            self._unsent.append((memoryview(data), len(data) - len(batch) + 1))
        if not self._awaiting_output:
            self._send()

    def _send(self) -> None:
        unsent = self._unsent
        try:
            while unsent:
                data, counted = unsent[0]
                count = os.write(self._output, data)
                self._written += count
                if count < len(data):
                    unsent[0] = data[count:], counted
                else:
                    unsent.popleft()
                    self._outbox.sent(counted)
        except BlockingIOError:
            pass
        except OSError:
            unsent.clear()
            self._outbox.close()
            self.stop_reading()
        if bool(unsent) != self._awaiting_output:
            self._awaiting_output = bool(unsent)
            if unsent:
                self._loop.add_writer(self._output, self._send)
            else:
                self._loop.remove_writer(self._output)


def _claim_standard_streams() -> tuple[int, int]:
    """Moves the protocol to private descriptors, so that no library or child can read or write it."""
    claimed = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    return claimed
