"""A thread's running commands. Each has an item, which completes when the command ends, in whichever turn that is."""

from __future__ import annotations

import asyncio
import codecs
import itertools
import os
import shlex
import time
from typing import TYPE_CHECKING

from appserver.agent.elicitation import Elicitations
from appserver.agent.tools.output import Excerpt
from appserver.config.environment import command_environment
from appserver.workspace.command import Command, Launch, Stream
from appserver.workspace.sandbox.access import SandboxError
from appserver.workspace.script import actions
from appserver.workspace.shells import Environments

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.items import CommandExecutionSource, CommandExecutionStatus, CommandExecutionThreadItem
    from appserver.threads.live import LiveThread

MAX_SESSIONS = 64
MAX_STREAMED_BYTES = 16 << 20
# After a resume, the context still names the sessions of an earlier server.
_session_ids = itertools.count(1000 + int.from_bytes(os.urandom(2)))


def new_session_id() -> str:
    return str(next(_session_ids))


async def environment(turn: TurnRun, shell: str, login: bool) -> dict[str, str]:
    environments = turn.app.get(Environments)
    inherited = await environments.after_login(shell) if login else environments.own
    return command_environment(turn.config, inherited) | {"CODEX_THREAD_ID": turn.thread.id}


def explain(failure: Exception | None) -> str | None:
    if isinstance(failure, SandboxError):
        return f"The command did not run, because the sandbox cannot start: {failure}"
    return f"The command could not be run: {failure}" if failure else None


class Execution:
    """One command item, and the process behind it."""

    def __init__(
        self, turn: TurnRun, item_id: str, shell: list[str], script: str, cwd: str, source: CommandExecutionSource
    ) -> None:
        """`shell` is the program and the flag that clients are shown."""
        self.turn, self.script = turn, script
        self.item: CommandExecutionThreadItem = {
            "type": "commandExecution",
            "id": item_id,
            "pluginId": None,
            "scriptPath": None,
            "command": shlex.join([*shell, script]),
            "cwd": cwd,
            "processId": None,
            "source": source,
            "status": "inProgress",
            "commandActions": actions(script, cwd),
            "aggregatedOutput": None,
            "exitCode": None,
            "durationMs": None,
        }
        self.command: Command | None = None
        self.output, self.unread = Excerpt(), Excerpt()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    async def run(self, launch: Launch, timeout: float | None = None) -> int:
        """Runs it to its end, streaming its output. Raises what `Command` does."""
        began, self.output, self.unread = time.monotonic(), Excerpt(), Excerpt()
        try:
            self.command = await Command.start(self.turn.app, launch)
            self.item["exitCode"] = code = await self.command.run(self._take, timeout)
            return code
        finally:
            self.item["durationMs"] = round((time.monotonic() - began) * 1000)

    async def _take(self, _stream: Stream, chunk: bytes) -> None:
        streamed = self.output.size < MAX_STREAMED_BYTES
        self.output.add(chunk)
        self.unread.add(chunk)
        if streamed and (text := self._decoder.decode(chunk)):
            self.turn.stream("item/commandExecution/outputDelta", self.item["id"], [text])
            await self.turn.thread.room()

    def complete(self, status: CommandExecutionStatus | None = None, note: str | None = None) -> None:
        """Only the first call counts."""
        if self.item["status"] == "inProgress":
            self.item["status"] = status or ("completed" if self.item["exitCode"] == 0 else "failed")
            self.item["aggregatedOutput"] = note or self.output.text() or None
            self.turn.complete_item(self.item)


class Session:
    """An execution that has a task of its own, so that it can outlast the call that began it."""

    def __init__(self, execution: Execution, launch: Launch) -> None:
        self.execution, self.launch = execution, launch
        self.task = execution.turn.thread.spawn(self._run())
        self.failure: Exception | None = None
        self.in_background = self.stopping = False

    async def _run(self) -> None:
        try:
            with self.execution.turn.thread.busy():
                await self.execution.run(self.launch)
        except Exception as error:
            self.failure = error
        finally:
            if self.in_background:
                self.execution.complete(note=explain(self.failure))

    async def wait(self, milliseconds: int) -> bool:
        """Whether it has ended."""
        await asyncio.wait([self.task], timeout=milliseconds / 1000)
        return self.task.done()

    async def wait_for_model(self, milliseconds: int) -> None:
        """Goes on past its time while the command waits for the user."""
        elicitations = self.execution.turn.thread.get(Elicitations)
        while not await self.wait(milliseconds) and elicitations.count:
            await elicitations.settled(unless=self.task)

    def stop_soon(self) -> None:
        """Kills it now, and leaves the wait for its end to the thread."""
        self._kill()
        self.execution.turn.thread.spawn(self.stop())

    def _kill(self) -> None:
        if self.execution.command and not self.stopping:
            self.stopping = True
            self.execution.command.child.kill()

    async def stop(self) -> None:
        self._kill()
        # It may not have started yet, or be held up by a client that does not read.
        if not (self.execution.command and await self.wait(1000)):
            self.task.cancel()
            await asyncio.wait([self.task])


class Terminals:
    """The sessions that the model can come back to, by id. One that has ended stays until its output is read."""

    def __init__(self, _thread: LiveThread) -> None:
        self.sessions: dict[str, Session] = {}

    @property
    def running(self) -> dict[str, Session]:
        return {key: session for key, session in self.sessions.items() if not (session.task.done() or session.stopping)}

    def keep(self, session_id: str, session: Session) -> None:
        session.in_background = True
        ended = [key for key, each in self.sessions.items() if each.task.done()]
        if ended and len(self.sessions) >= MAX_SESSIONS:
            del self.sessions[ended[0]]
        self.sessions[session_id] = session

    async def aclose(self) -> None:
        await asyncio.gather(*(session.stop() for session in self.sessions.values() if not session.task.done()))
