"""Commands that a client runs in the sandbox, outside any thread."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.config import permissions
from appserver.config.environment import command_environment
from appserver.config.store import ConfigStore
from appserver.protocol.errors import INTERNAL_ERROR, INVALID_PARAMS, RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import COMMAND
from appserver.workspace.client_processes import (
    COMMANDS,
    DEFAULT_CAP_BYTES,
    DEFAULT_TIMEOUT_MS,
    ClientProcesses,
    launch_of,
    terminal_size,
)
from appserver.workspace.command import access_under
from appserver.workspace.sandbox.access import Access, SandboxError
from appserver.workspace.shells import Environments

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.protocol.processes import (
        CommandExecParams,
        CommandExecResizeParams,
        CommandExecResizeResponse,
        CommandExecResponse,
        CommandExecTerminateParams,
        CommandExecTerminateResponse,
        CommandExecWriteParams,
        CommandExecWriteResponse,
    )


@method("command/exec", scope=COMMAND)
async def execute(ctx: Context, params: CommandExecParams) -> CommandExecResponse:
    """Run a program in the sandbox. The answer comes when it has ended, after all of its output."""
    cap = _limit(params.get("outputBytesCap"), params.get("disableOutputCap"), DEFAULT_CAP_BYTES, "outputBytesCap")
    timeout_ms = _limit(params.get("timeoutMs"), params.get("disableTimeout"), DEFAULT_TIMEOUT_MS, "timeoutMs")
    if params.get("processId") is None and any(map(params.get, ("tty", "streamStdin", "streamStdoutStderr"))):
        raise RpcError("command/exec tty or streaming requires a client-supplied processId")
    cwd = ctx.app.folder(params.get("cwd"))
    # As in Codex, the command's own folder is the workspace only under a profile that the request names.
    workspace = cwd if params.get("permissionProfile") else ctx.app.folder()
    config = ctx.app.get(ConfigStore).load(workspace)
    launch = launch_of(COMMANDS, params, cwd, command_environment(config, ctx.app.get(Environments).own))
    launch = launch._replace(access=await _access(ctx, config, params, workspace))
    try:
        process = await ctx.peer.get(ClientProcesses).start(COMMANDS, launch, params)
        ctx.release()
        code = await process.run(cap, timeout_ms)
    except SandboxError as error:
        raise RpcError(f"exec failed: the sandbox cannot start: {error}", INTERNAL_ERROR) from None
    stdout, stderr = process.outputs.values()
    # This answer has no field to say that output was cut where the client did not ask for it.
    if process.limit_reached:
        raise RpcError(f"the output reached {process.limit_reached}; use streamStdoutStderr for so much")
    return {"exitCode": code, "stdout": stdout.take_text(), "stderr": stderr.take_text()}


def _limit(given: int | None, disabled: bool | None, default: int, name: str) -> int | None:
    if disabled and given is not None:
        switch = "disableTimeout" if name == "timeoutMs" else "disableOutputCap"
        raise RpcError(f"command/exec cannot set both {name} and {switch}", INVALID_PARAMS)
    return None if disabled else default if given is None else given


async def _access(ctx: Context, config: Config, params: CommandExecParams, workspace: str) -> Access | None:
    policy, profile = params.get("sandboxPolicy"), params.get("permissionProfile")
    if policy and profile:
        raise RpcError("`permissionProfile` cannot be combined with `sandboxPolicy`")
    chosen = permissions.Permissions(policy) if policy else permissions.choose(config, workspace, profile=profile)
    if not (policy or profile):
        chosen = permissions.permitted(config, chosen, workspace)
    elif reason := permissions.refusal(config, chosen):
        raise RpcError(f"invalid {'sandbox policy' if policy else 'permission profile'}: {reason}")
    return await access_under(ctx.app, config, chosen, [workspace])


@method("command/exec/write", scope=COMMAND)
async def write(ctx: Context, params: CommandExecWriteParams) -> CommandExecWriteResponse:
    """Write to a running command's input, close it, or both."""
    # A command that does not read must still be reachable by `terminate`.
    ctx.release()
    await ctx.peer.get(ClientProcesses).write(COMMANDS, params)
    return {}


@method("command/exec/resize", scope=COMMAND)
def resize(ctx: Context, params: CommandExecResizeParams) -> CommandExecResizeResponse:
    """Change the size of a running command's terminal."""
    size = terminal_size(COMMANDS, params["size"])
    ctx.peer.get(ClientProcesses).find(COMMANDS, params).resize(size)
    return {}


@method("command/exec/terminate", scope=COMMAND)
def terminate(ctx: Context, params: CommandExecTerminateParams) -> CommandExecTerminateResponse:
    """Kill a running command, with all that it started."""
    ctx.peer.get(ClientProcesses).find(COMMANDS, params).command.child.kill()
    return {}
