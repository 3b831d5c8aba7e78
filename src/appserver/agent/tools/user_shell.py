"""A command that the user types: it runs as a turn of its own, or beside the turn that is running."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.agent.runner import Runner
from appserver.agent.tools.terminals import Execution, environment, explain
from appserver.agent.tools.workspace import WorkspaceTools
from appserver.agent.turn import TurnRun
from appserver.providers.conversation import message
from appserver.runtime.clock import new_id
from appserver.workspace.command import Launch
from appserver.workspace.shells import find_shell

if TYPE_CHECKING:
    from appserver.threads.live import LiveThread

_BYTES_FOR_MODEL = 40_000


async def start(thread: LiveThread, script: str, timeout: float) -> None:
    runner = thread.get(Runner)
    while runner.turn and not runner.active:
        await runner.finished()
    if runner.turn:
        thread.spawn(_beside(runner.turn, script, timeout))
    else:
        runner.start(TurnRun(thread, "shell"), lambda turn: _run(turn, script, timeout))


async def _beside(turn: TurnRun, script: str, timeout: float) -> None:
    """An interrupt of the turn ends the command too. A turn that ends by itself leaves it running."""
    thread = turn.thread
    with thread.busy():
        running, ending = thread.spawn(_run(turn, script, timeout)), thread.spawn(thread.get(Runner).finished())
        await asyncio.wait([running, ending], return_when=asyncio.FIRST_COMPLETED)
        ending.cancel()
        if turn.status == "interrupted":
            running.cancel()
        await asyncio.wait([running])


async def _run(turn: TurnRun, script: str, timeout: float) -> None:
    shell, cwd, note = find_shell() or "/bin/sh", turn.settings.cwd, None
    execution = Execution(turn, new_id(), [shell, "-lc"], script, cwd, "userShell")
    item = turn.start_item(execution.item)
    try:
        env = await environment(turn, shell, login=True)
        await execution.run(Launch([shell, "-c", script], cwd, env, merged=True), timeout)
    except (OSError, ValueError) as error:
        note = explain(error)
    finally:
        execution.complete(note=note)
        outcome = "It did not finish" if item["exitCode"] is None else f"Exit code: {item['exitCode']}"
        result = f"{outcome}\nOutput:\n{note or execution.output.text(_BYTES_FOR_MODEL)}"
        text = f"<command>\n{script}\n</command>\n<result>\n{result}\n</result>"
        text = f"<user_shell_command>\n{text}\n</user_shell_command>"
        turn.thread.get(WorkspaceTools).tell_model(turn.thread.get(Runner).active, message("user", text))
