"""A command, from its start in or out of the sandbox to the last byte of its output."""

from __future__ import annotations

import asyncio
import errno
import os
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from appserver.workspace.process import Child, Processes
from appserver.workspace.sandbox.access import Access, Grant, SandboxError, resolve
from appserver.workspace.sandbox.enclosure import Enclosure

if TYPE_CHECKING:
    from appserver.config.permissions import Permissions
    from appserver.config.settings import Config
    from appserver.runtime.app import App
    from appserver.workspace.pipes import Pipe, TerminalSize

TIMEOUT_EXIT_CODE = 124
# How long what a command left running may keep its output open.
_DRAIN_SECONDS = 0.5
_NO_GRANT = Grant()

Stream = Literal["stdout", "stderr"]
Sink = Callable[[Stream, bytes], Awaitable[None]]


class Launch(NamedTuple):
    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    access: Access | None = None
    terminal: TerminalSize | None = None
    open_stdin: bool = False
    merged: bool = False


async def access_under(
    app: App, config: Config, permissions: Permissions, workspace: Sequence[str], grant: Grant = _NO_GRANT
) -> Access | None:
    # Denied paths may be given as patterns, which take a search of the disk.
    if grant.denied or config.get("permissions") or config.requirements.get("permissions"):
        return await asyncio.to_thread(resolve, config, permissions, workspace, app.home, grant)
    return resolve(config, permissions, workspace, app.home, grant)


class Command:
    """Start one with `start`, then always `run` it, which also cleans up."""

    def __init__(self, child: Child, enclosure: Enclosure) -> None:
        self.child, self._enclosure = child, enclosure
        self.timed_out = self.drain_timed_out = False
        self._first_output = b""

    @classmethod
    async def start(cls, app: App, launch: Launch) -> Command:
        """Raises SandboxError, OSError, or ValueError for text that cannot be passed to a program."""
        if not os.path.isdir(launch.cwd):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), launch.cwd)
        enclosure = _enclose(launch)
        try:
            child = app.get(Processes).spawn(
                enclosure.argv,
                cwd=launch.cwd,
                env=enclosure.env,
                terminal=launch.terminal,
                merged=launch.merged,
                # Not a closed pipe: programs such as ripgrep would read that in place of the folder.
                no_input=not launch.open_stdin,
                marked=not enclosure.contained,
                contained=enclosure.contained,
                pass_fds=enclosure.descriptors,
                placeholders=enclosure.placeholders,
            )
        except BaseException:
            await enclosure.aclose()
            raise
        return cls(child, enclosure)

    async def run(self, sink: Sink, timeout: float | None = None) -> int:
        """Gives `sink` all output, then returns the exit code. Raises SandboxError if the command never began."""
        child = self.child
        pipes: dict[Stream, Pipe] = {"stdout": child.stdout, "stderr": child.stderr}
        readers = [asyncio.create_task(self._read(name, pipe, sink)) for name, pipe in pipes.items() if not pipe.closed]
        timer = None if timeout is None else asyncio.get_running_loop().call_later(timeout, self._time_out)
        try:
            code = await child.wait()
            if timer:
                timer.cancel()
            if not all(reader.done() for reader in readers):
                self.drain_timed_out = bool((await asyncio.wait(readers, timeout=_DRAIN_SECONDS))[1])
                child.kill()
                for pipe in pipes.values():
                    pipe.stop_waiting()
            for reader in readers:
                await reader
        finally:
            for pending in (timer, *readers):
                if pending:
                    pending.cancel()
            try:
                await child.aclose()
            finally:
                began = await self._enclosure.aclose()
        if not began and code == 1:
            if self._first_output.startswith(b"bwrap: execvp"):
                return 127
            raise SandboxError(self._first_output.decode(errors="replace").strip() or "bubblewrap failed")
        return TIMEOUT_EXIT_CODE if self.timed_out else code

    def _time_out(self) -> None:
        self.timed_out = True
        self.child.kill()

    async def _read(self, name: Stream, pipe: Pipe, sink: Sink) -> None:
        narrow = True
        try:
            while chunk := await pipe.read():
                if len(self._first_output) < 512:
                    self._first_output += chunk[:512]
                elif narrow and len(chunk) >= 4096:
                    narrow = False
                    pipe.widen()
                await sink(name, chunk)
        except Exception:
            # Nobody takes its output any more.
            self.child.kill()
            raise


def _enclose(launch: Launch) -> Enclosure:
    access = launch.access
    if access is None:
        return Enclosure(launch.argv, launch.env)
    if access.flaw:
        raise SandboxError(access.flaw)
    env = launch.env if access.network else {**launch.env, "CODEX_SANDBOX_NETWORK_DISABLED": "1"}
    if sys.platform == "darwin":
        from appserver.workspace.sandbox import seatbelt

        return Enclosure([*seatbelt.prefix(access), *launch.argv], {**env, "CODEX_SANDBOX": "seatbelt"})
    if sys.platform == "linux":
        from appserver.workspace.sandbox.bubblewrap import Bubblewrap

        return Bubblewrap(launch.argv, env, bool(launch.terminal), launch.cwd, access)
    raise SandboxError(f"there is no sandbox for {sys.platform}")


async def sandbox_problem(app: App) -> str | None:
    """Why no sandbox can start on this machine, or None when one does."""

    async def discard(_stream: Stream, _chunk: bytes) -> None:
        pass

    try:
        command = await Command.start(app, Launch(["/bin/sh", "-c", ":"], "/", {}, Access({"/": "read"}, False)))
        code = await command.run(discard, timeout=10)
    except (SandboxError, OSError) as error:
        return str(error)
    return f"a trial command ended with code {code}" if code else None
