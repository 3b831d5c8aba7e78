"""The one module that starts processes. None of them outlives the server."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import IO, TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from appserver.runtime.app import App

# Each line names the groups that are alive. The pipe closes when we die, however that happens.
_REAPER = 'trap "" INT TERM HUP; while read -r line; do alive=$line; done; for g in $alive; do kill -9 -"$g"; done'
_READ_BYTES = 1 << 18


class Finished(NamedTuple):
    code: int
    stdout: bytes
    stderr: bytes


class Pipe:
    """Our end of a child's stream. Nothing is read until someone asks, so a flood waits in the child."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        os.set_blocking(file.fileno(), False)

    async def read(self) -> bytes:
        """What has arrived, or no bytes at the end."""
        loop = asyncio.get_running_loop()
        ready = asyncio.Event()
        loop.add_reader(descriptor := self._file.fileno(), ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(descriptor)
        return os.read(descriptor, _READ_BYTES)

    async def read_all(self, limit: int) -> bytes:
        """Reads to the end, and keeps the first `limit` bytes."""
        kept = bytearray()
        while chunk := await self.read():
            kept += chunk[: limit - len(kept)]
        return bytes(kept)

    async def write(self, data: bytes) -> None:
        loop, view, descriptor = asyncio.get_running_loop(), memoryview(data), self._file.fileno()
        while view:
            try:
                view = view[os.write(descriptor, view) :]
            except BlockingIOError:
                ready = asyncio.Event()
                loop.add_writer(descriptor, ready.set)
                try:
                    await ready.wait()
                finally:
                    loop.remove_writer(descriptor)

    def close(self) -> None:
        self._file.close()


class Child:
    """A process and its group. Its owner must `aclose` it."""

    def __init__(self, processes: Processes, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._processes, self._process, self.pid = processes, process, process.pid
        self.stdin, self.stdout, self.stderr = Pipe(process.stdin), Pipe(process.stdout), Pipe(process.stderr)
        self._exited = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._pidfd = os.pidfd_open(self.pid)
        self._loop.add_reader(self._pidfd, self._on_exit)

    def _on_exit(self) -> None:
        self._loop.remove_reader(self._pidfd)
        os.close(self._pidfd)
        self._exited.set()

    async def wait(self) -> int:
        """The exit code; 128 plus the signal's number if one ended it."""
        await self._exited.wait()
        code = self._process.wait()
        return code if code >= 0 else 128 - code

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)

    async def aclose(self) -> None:
        self.kill()
        self._processes.forget(self)
        for pipe in (self.stdin, self.stdout, self.stderr):
            pipe.close()
        await self.wait()


class Processes:
    closes_last = True

    def __init__(self, _app: App) -> None:
        self._children: set[Child] = set()
        self._reaper = subprocess.Popen(
            ["/bin/sh", "-c", _REAPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            start_new_session=True,
        )

    def spawn(self, argv: Sequence[str], *, cwd: str | None = None, env: Mapping[str, str] | None = None) -> Child:
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        )
        self._children.add(child := Child(self, process))
        self._tell_reaper()
        return child

    async def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        timeout: float | None = 60,
        limit: int = 64 << 20,
    ) -> Finished:
        """Runs a program to its end. Raises TimeoutError, having killed it, when it takes too long."""
        child = self.spawn(argv, cwd=cwd, env=env)

        async def feed() -> None:
            with contextlib.suppress(BrokenPipeError):
                await child.stdin.write(stdin)
            child.stdin.close()

        try:
            async with asyncio.timeout(timeout), asyncio.TaskGroup() as group:
                group.create_task(feed())
                out, err = (group.create_task(pipe.read_all(limit)) for pipe in (child.stdout, child.stderr))
                code = await child.wait()
            return Finished(code, out.result(), err.result())
        finally:
            await child.aclose()

    def forget(self, child: Child) -> None:
        if child in self._children:
            self._children.remove(child)
            self._tell_reaper()

    def _tell_reaper(self) -> None:
        assert self._reaper.stdin
        self._reaper.stdin.write(" ".join(str(child.pid) for child in self._children).encode() + b"\n")

    async def aclose(self) -> None:
        for child in list(self._children):
            await child.aclose()
        self._reaper.communicate()
