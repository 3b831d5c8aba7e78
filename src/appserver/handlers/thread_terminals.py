"""The user's own commands in a thread, and those that the model left running."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.tools import user_shell
from appserver.agent.tools.terminals import Terminals
from appserver.protocol.errors import INVALID_PARAMS, RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.thread_controls import (
        ThreadBackgroundTerminalsCleanParams,
        ThreadBackgroundTerminalsCleanResponse,
        ThreadBackgroundTerminalsListParams,
        ThreadBackgroundTerminalsListResponse,
        ThreadBackgroundTerminalsTerminateParams,
        ThreadBackgroundTerminalsTerminateResponse,
        ThreadShellCommandParams,
        ThreadShellCommandResponse,
    )

_DEFAULT_TIMEOUT_MS = 3_600_000


@method("thread/shellCommand", scope=THREAD)
async def shell_command(ctx: Context, params: ThreadShellCommandParams) -> ThreadShellCommandResponse:
    """Run the user's own command without a sandbox, and show the model what came of it."""
    script, timeout_ms = params["command"].strip(), params.get("timeoutMs")
    if not script:
        raise RpcError("command must not be empty")
    if timeout_ms is not None and timeout_ms < 0:
        raise RpcError(f"thread/shellCommand timeoutMs must be non-negative, got {timeout_ms}", INVALID_PARAMS)
    thread = ctx.app.get(Threads).live(params["threadId"])
    await user_shell.start(thread, script, (_DEFAULT_TIMEOUT_MS if timeout_ms is None else timeout_ms) / 1000)
    return {}


@method("thread/backgroundTerminals/list", scope=THREAD, experimental=True)
def list_terminals(ctx: Context, params: ThreadBackgroundTerminalsListParams) -> ThreadBackgroundTerminalsListResponse:
    """List the commands that the model left running, oldest first."""
    running = ctx.app.get(Threads).live(params["threadId"]).get(Terminals).running
    if not (cursor := params.get("cursor") or "0").isdecimal() or len(cursor) > 20:
        raise RpcError(f"invalid cursor: {cursor}")
    rest, limit = sorted((key for key in running if int(key) > int(cursor)), key=int), params.get("limit")
    page = {key: running[key].execution for key in (rest if limit is None else rest[: max(limit, 1)])}
    return {
        "data": [
            {
                "itemId": execution.item["id"],
                "processId": key,
                "command": execution.script,
                "cwd": execution.item["cwd"],
                "osPid": execution.command.child.pid if execution.command else None,
                "cpuPercent": None,
                "rssKb": None,
            }
            for key, execution in page.items()
        ],
        "nextCursor": rest[len(page) - 1] if len(page) < len(rest) else None,
    }


@method("thread/backgroundTerminals/terminate", scope=THREAD, experimental=True)
def terminate(
    ctx: Context, params: ThreadBackgroundTerminalsTerminateParams
) -> ThreadBackgroundTerminalsTerminateResponse:
    """Kill one command that the model left running."""
    terminals = ctx.app.get(Threads).live(params["threadId"]).get(Terminals)
    if not params["processId"].isdecimal():
        raise RpcError(f"invalid background terminal process id: {params['processId']}")
    if session := terminals.running.get(params["processId"]):
        session.stop_soon()
    return {"terminated": session is not None}


@method("thread/backgroundTerminals/clean", scope=THREAD, experimental=True)
def clean(ctx: Context, params: ThreadBackgroundTerminalsCleanParams) -> ThreadBackgroundTerminalsCleanResponse:
    """Kill every command that the model left running."""
    for session in ctx.app.get(Threads).live(params["threadId"]).get(Terminals).running.values():
        session.stop_soon()
    return {}
