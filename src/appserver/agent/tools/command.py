"""`exec_command` and `write_stdin`."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import shlex
import signal
import sys
import time
from collections.abc import Awaitable, Mapping
from typing import TYPE_CHECKING, Any

from appserver.agent.tool import ToolCall, ToolError
from appserver.agent.tools.allowed import access_of
from appserver.agent.tools.arguments import clamped, optional, required_text, texts
from appserver.agent.tools.clearance import Request, Verdict, clear_typing, judge, obtain_approval
from appserver.agent.tools.output import BYTES_PER_TOKEN, MAX_KEPT_BYTES, Excerpt
from appserver.agent.tools.permissions import Wish
from appserver.agent.tools.terminals import (
    MAX_SESSIONS,
    Execution,
    Session,
    Terminals,
    environment,
    explain,
    new_session_id,
)
from appserver.agent.tools.workspace import may_ask, may_escalate
from appserver.config.shapes import absolute
from appserver.workspace.command import Launch
from appserver.workspace.patch.syntax import in_script
from appserver.workspace.pipes import TerminalSize
from appserver.workspace.sandbox.access import SandboxError
from appserver.workspace.shells import POSIX_SHELLS, find_shell

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun

# Linux passes no longer argument to a program.
MAX_SCRIPT_BYTES = 130_000
_UNATTENDED = {"NO_COLOR": "1", "TERM": "dumb", "COLORTERM": "", "CODEX_CI": "1"}
_UNATTENDED |= dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER"), "cat")
_LEVELS = ("use_default", "with_additional_permissions", "require_escalated")
_DENIAL = "(?i)operation not permitted|permission denied|read-only file system|network is unreachable|not resolve host"


async def exec_command(turn: TurnRun, call: ToolCall) -> str:
    arguments = call.arguments()
    request = _request(turn, arguments)
    if shell_patch := in_script(request.script):
        from appserver.agent.tools.patch import carry_out

        return await carry_out(turn, call.id, shell_patch.text, os.path.join(request.cwd, shell_patch.folder))
    if len(request.script.encode()) > MAX_SCRIPT_BYTES:
        raise ToolError(f"the command is longer than {MAX_SCRIPT_BYTES} bytes; write large files with `apply_patch`")
    if len(turn.thread.get(Terminals).running) >= MAX_SESSIONS:
        raise ToolError(f"{MAX_SESSIONS} commands are running already; end one with `write_stdin` first")
    wait_ms, limit = clamped(arguments, "yield_time_ms", 10_000, 250, 30_000), _output_limit(turn, arguments)
    access = await (access_of(turn, request.wish.grant) if request.wish else access_of(turn))
    verdict = await judge(turn, request, sandboxed=access is not None)

    execution = Execution(turn, call.id, [request.shell, request.flag], request.script, request.cwd, "agent")
    item, session_id = execution.item, new_session_id()
    try:
        if verdict.ask:
            await _approve(execution, request, verdict, announce=True)
        item["processId"], item["source"] = session_id, "unifiedExecStartup"
        if not verdict.ask:
            turn.start_item(item)
        env = {"LANG": "C.UTF-8"} | await environment(turn, request.shell, request.login) | _UNATTENDED
        terminal = TerminalSize() if request.tty else None
        launch = Launch(
            [request.shell, "-c", _runnable(request.script)], request.cwd, env, access, terminal, merged=True
        )
        outside = launch._replace(access=access and access.lifted())
        began = time.monotonic()
        session = await _attempt(execution, outside if verdict.unsandboxed else launch, wait_ms)
        if access and not verdict.unsandboxed and await _may_retry_outside(session, request, verdict):
            began, item["exitCode"] = time.monotonic(), None
            session = await _attempt(execution, outside, wait_ms)
    except BaseException:
        execution.complete("failed")
        raise
    if session.task.done():
        execution.complete(note=explain(session.failure))
    else:
        turn.thread.get(Terminals).keep(session_id, session)
    return _report(session, began, limit)


def _request(turn: TurnRun, arguments: Mapping[str, Any]) -> Request:
    cwd = absolute(optional(arguments, "workdir", ""), turn.settings.cwd)
    shell = find_shell(optional(arguments, "shell", ""))
    if shell is None:
        raise ToolError(f"`shell` must be an installed one of {', '.join(POSIX_SHELLS)}")
    level = optional(arguments, "sandbox_permissions", _LEVELS[0])
    if level not in _LEVELS:
        raise ToolError(f"`sandbox_permissions` must be one of {', '.join(_LEVELS)}")
    if level != "use_default" and not may_escalate(turn):
        raise ToolError("command rejected: you cannot ask for escalated permissions under this approval policy")
    wants_more = level == "with_additional_permissions"
    if wants_more and not turn.config.feature("exec_permission_approvals"):
        raise ToolError("command rejected: additional permissions are turned off; use `require_escalated`")
    return Request(
        script=required_text(arguments, "cmd"),
        cwd=cwd,
        shell=shell,
        login=turn.config.get("allow_login_shell", default=True) and optional(arguments, "login", True),
        tty=optional(arguments, "tty", False),
        escalated=level == "require_escalated",
        wish=Wish.of(optional(arguments, "additional_permissions", {}), cwd) if wants_more else None,
        justification=optional(arguments, "justification", ""),
        suggested_prefix=texts(arguments, "prefix_rule"),
    )


def _runnable(script: str) -> str:
    # Not -I, which would miss a `pip install --user`.
    program = f'{shlex.quote(sys.executable)} -EP -m appserver.workspace.patch "$@"'
    return "".join(f"{name}() {{ {program}; }}; " for name in ("apply_patch", "applypatch") if name in script) + script


async def _approve(execution: Execution, request: Request, verdict: Verdict, *, announce: bool = False) -> None:
    if announce:
        execution.turn.start_item(execution.item)
    try:
        await obtain_approval(execution.turn, execution.item, request, verdict)
    except BaseException:
        execution.complete("declined")
        raise


async def _attempt(execution: Execution, launch: Launch, wait_ms: int) -> Session:
    session = Session(execution, launch)
    try:
        await session.wait_for_model(wait_ms)
    except asyncio.CancelledError:
        await session.stop()
        raise
    return session


async def _may_retry_outside(session: Session, request: Request, verdict: Verdict) -> bool:
    """Whether the sandbox is what stopped the command, and the user lets it run without."""
    execution, turn = session.execution, session.execution.turn
    if not session.task.done() or not may_ask(turn, "sandbox_approval"):
        return False
    if isinstance(session.failure, SandboxError):
        reason = f"The sandbox cannot start: {session.failure}. Run this command without it?"
    elif turn.settings.approval_policy == "on-request":
        # There, it is for the model to ask.
        return False
    elif not (execution.item["exitCode"] and re.search(_DENIAL, execution.output.text())):
        return False
    elif verdict.ask and turn.settings.approval_policy == "untrusted":
        return True
    else:
        reason = "The sandbox seems to have stopped this command. Run it again without the sandbox?"
    await _approve(execution, request, Verdict(ask=True, unsandboxed=True, reason=reason))
    return True


async def write_stdin(turn: TurnRun, call: ToolCall) -> str:
    arguments, sessions = call.arguments(), turn.thread.get(Terminals).sessions
    session_id, chars = str(clamped(arguments, "session_id", 0, 0, 1 << 62)), optional(arguments, "chars", "")
    longest = turn.config.get("background_terminal_max_timeout", default=300_000)
    wait_ms = clamped(arguments, "yield_time_ms", 0, *((250, 30_000) if chars else (min(5000, longest), longest)))
    limit, began = _output_limit(turn, arguments), time.monotonic()
    session = sessions.get(session_id)
    if session is None:
        raise ToolError(f"write_stdin failed: Unknown process id {session_id}")
    execution = session.execution
    if not session.task.done() and execution.command:
        if chars not in ("", "\x03") and not session.launch.terminal:
            raise ToolError("write_stdin failed: stdin is closed for this session; run the command with `tty` true")
        if chars not in ("", "\x03") and turn.config.feature("write_stdin_approval"):
            current = await access_of(turn)
            if current and not current.covers(session.launch.access):
                await clear_typing(turn, execution.item, call.id, chars)
        interaction = {"itemId": execution.item["id"], "processId": session_id, "stdin": chars}
        turn.notify("item/commandExecution/terminalInteraction", interaction)
        try:
            if session.launch.terminal:
                await _type(execution.command.child.stdin.write(chars.encode()), wait_ms)
            elif chars:
                execution.command.child.signal(signal.SIGINT)
            await session.wait_for_model(wait_ms)
        except asyncio.CancelledError:
            # The user interrupts this turn's work, not a server that an earlier turn left running.
            if execution.turn is turn:
                await session.stop()
            raise
    if session.task.done():
        del sessions[session_id]
    return _report(session, began, limit)


async def _type(writing: Awaitable[None], wait_ms: int) -> None:
    # A command that has just ended is reported as such.
    with contextlib.suppress(OSError):
        try:
            await asyncio.wait_for(writing, max(wait_ms, 5000) / 1000)
        except TimeoutError:
            raise ToolError("write_stdin failed: the command is not reading, and got only part of the input") from None


def _output_limit(turn: TurnRun, arguments: Mapping[str, Any]) -> int:
    most = turn.config.get("tool_output_token_limit", default=MAX_KEPT_BYTES // BYTES_PER_TOKEN // 8)
    return clamped(arguments, "max_output_tokens", 10_000, 0, most) * BYTES_PER_TOKEN


def _report(session: Session, began: float, limit: int) -> str:
    if failure := explain(session.failure):
        return failure
    execution, item = session.execution, session.execution.item
    unread, execution.unread = execution.unread, Excerpt()
    state = (
        f"exited with code {item['exitCode']}"
        if session.task.done()
        else f"running with session ID {item['processId']}"
    )
    return (
        f"Wall time: {time.monotonic() - began:.4f} seconds\nProcess {state}\n"
        f"Original token count: {-(-unread.size // BYTES_PER_TOKEN)}\nOutput:\n{unread.text(limit)}"
    )
