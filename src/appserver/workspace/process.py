"""The one module that starts processes. None of them outlives the server."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from appserver.workspace import reaper
from appserver.workspace.pipes import Pipe, TerminalSize, readable, resize_terminal

if TYPE_CHECKING:
    from appserver.runtime.app import App

# Each line names what there is to end. The pipe closes when we die, however that happens.
_REAPER = 'trap "" INT TERM HUP; while read -r line; do alive=$line; done; [ -z "$alive" ] || exec "$@" $alive'
# Kills that come within this time share one search for strays.
_STRAYS_SECONDS = 0.005


class Finished(NamedTuple):
    code: int
    stdout: bytes
    stderr: bytes


class Child:
    """A process and its group. Its owner must `aclose` it."""

    def __init__(
        self,
        processes: Processes,
        process: subprocess.Popen[bytes],
        pipes: Sequence[Pipe],
        mark: str | None,
        contained: bool,
    ) -> None:
        self._processes, self._process, self.pid, self._mark = processes, process, process.pid, mark
        self.stdin, self.stdout, self.stderr = pipes
        self._contained, self._closed = contained, False
        self._exited = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        if sys.platform == "linux":
            pidfd = os.pidfd_open(self.pid)
            self._loop.add_reader(pidfd, self._on_exit, pidfd)
        else:
            threading.Thread(target=self._wait_in_thread, daemon=True).start()

    def _on_exit(self, pidfd: int) -> None:
        self._loop.remove_reader(pidfd)
        os.close(pidfd)
        self._exited.set()

    def _wait_in_thread(self) -> None:
        self._process.wait()
        self._loop.call_soon_threadsafe(self._exited.set)

    async def wait(self) -> int:
        """The exit code; 128 plus the signal's number if one ended it."""
        await self._exited.wait()
        code = self._process.wait()
        return code if code >= 0 else 128 - code

    def signal(self, number: int) -> None:
        if not self._closed:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def kill(self) -> None:
        """Ends the group, and while its leader lives, the descendants that have left it."""
        if not (self._exited.is_set() or self._contained):
            reaper.kill_family(self.pid)
            self._processes.kill_strays(self.pid, self._mark)
        self.signal(signal.SIGKILL)

    async def aclose(self) -> None:
        if not self._closed:
            self.kill()
            self.release()
        await self.wait()

    def release(self) -> None:
        """Lets go without killing what the process has left running."""
        self._closed = True
        self._processes.forget(self)
        for pipe in (self.stdin, self.stdout, self.stderr):
            pipe.close()


async def exited(pid: int) -> None:
    """Waits for the end of a process that is not our own child. Linux only."""
    with contextlib.suppress(ProcessLookupError):
        pidfd = os.pidfd_open(pid)
        try:
            await readable(pidfd)
        finally:
            os.close(pidfd)


def _start_reaper() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _REAPER, "reaper", sys.executable, "-I", "-S", reaper.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        cwd="/",
        # The interpreter may need these to start at all.
        env={name: value for name, value in os.environ.items() if name.endswith("LD_LIBRARY_PATH")},
        start_new_session=True,
    )


class Processes:
    closes_last = True

    def __init__(self, _app: App) -> None:
        # Each with the placeholders that it needs.
        self._children: dict[Child, Sequence[str]] = {}
        self._mark = ""
        self._numbers = itertools.count()
        self._reaper, self._told = _start_reaper(), ""
        self._killed: dict[int, str | None] = {}
        self._search: asyncio.Task[None] | None = None

    def spawn(
        self,
        argv: Sequence[str],
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        terminal: TerminalSize | None = None,
        merged: bool = False,
        no_input: bool = False,
        contained: bool = False,
        marked: bool = False,
        pass_fds: Sequence[int] = (),
        placeholders: Sequence[str] = (),
    ) -> Child:
        """With a `terminal`, or when `merged`, all output arrives on `stdout`.

        The daemons of a `marked` process are found by a variable that they inherit, and end with the server too.
        A `contained` one takes its descendants with it, so they need not be searched for. It must also make
        its terminal the controlling one by itself.
        """
        mark = None
        if marked or terminal:
            self._mark = self._mark or f"{os.urandom(8).hex()}."
            mark = f"{self._mark}{next(self._numbers)}."
            env = {**(os.environ if env is None else env), reaper.MARK: mark}
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as on_failure:

            def connect(ours: int, other: int) -> tuple[int, int]:
                on_failure.callback(os.close, ours)
                theirs.callback(os.close, other)
                return ours, other

            source: tuple[int | None, int]
            if terminal:
                output = connect(*os.openpty())
                source = connect(os.dup(output[0]), os.dup(output[1]))
                resize_terminal(output[0], terminal)
                if not contained:
                    # A session leader that opens a terminal by its name makes it the controlling one.
                    argv = ["/bin/sh", "-c", f'exec "$@" <>"{os.ttyname(output[1])}"', "sh", *argv]
            else:
                output = connect(*os.pipe())
                source = (None, subprocess.DEVNULL) if no_input else connect(*reversed(os.pipe()))
            errors = (None, output[1]) if terminal or merged else connect(*os.pipe())
            # We may die before we learn the process's id, so until then the reaper knows it by its pipe or mark.
            self._tell_reaper(None if terminal else os.fstat(output[1]).st_ino)
            on_failure.callback(self._tell_reaper)
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=source[1],
                stdout=output[1],
                stderr=errors[1],
                pass_fds=pass_fds,
                start_new_session=True,
            )
            on_failure.pop_all()
        child = Child(self, process, [Pipe(ends[0]) for ends in (source, output, errors)], mark, contained)
        self._children[child] = placeholders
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
        leave_daemons: bool = False,
    ) -> Finished:
        """Runs a program to its end. Raises TimeoutError, having killed it, when it takes too long.

        With `leave_daemons`, what it starts in the background is not waited for, and may last as long as the server.
        """
        child = self.spawn(argv, cwd=cwd, env=env, marked=leave_daemons)

        async def feed() -> None:
            with contextlib.suppress(BrokenPipeError):
                await child.stdin.write(stdin)
            child.stdin.close()

        try:
            async with asyncio.timeout(timeout), asyncio.TaskGroup() as group:
                group.create_task(feed())
                out, err = (group.create_task(pipe.read_all(limit)) for pipe in (child.stdout, child.stderr))
                code = await child.wait()
                if leave_daemons:
                    child.stdin.close()
                    child.stdout.stop_waiting()
                    child.stderr.stop_waiting()
            if leave_daemons:
                child.release()
            return Finished(code, out.result(), err.result())
        finally:
            await child.aclose()

    def kill_strays(self, leader: int, mark: str | None) -> None:
        """Soon kills what `leader` started and lost. Finding it is slow on a busy machine."""
        self._killed[leader] = mark
        if self._search is None or self._search.done():
            self._search = asyncio.create_task(self._search_for_strays())

    async def _search_for_strays(self) -> None:
        while self._killed:
            await asyncio.sleep(_STRAYS_SECONDS)
            killed = dict(self._killed)
            await asyncio.to_thread(reaper.kill, [*killed], [*filter(None, killed.values())])
            for leader in killed:
                del self._killed[leader]
            self._tell_reaper()

    def forget(self, child: Child) -> None:
        if child in self._children:
            del self._children[child]
            self._tell_reaper()

    def _tell_reaper(self, pipe: int | None = None) -> None:
        if self._reaper.poll() is not None:
            self._reaper.communicate()
            self._reaper, self._told = _start_reaper(), ""
        assert self._reaper.stdin
        placeholders = sorted({path for paths in self._children.values() for path in paths})
        leaders = {child.pid for child in self._children}.union(self._killed)
        line = reaper.describe(sorted(leaders), self._mark, placeholders, pipe)
        if line != self._told:
            self._told = line
            self._reaper.stdin.write(f"{line}\n".encode())

    async def aclose(self) -> None:
        for child in list(self._children):
            await child.aclose()
        if self._search:
            await self._search
        self._reaper.communicate()
