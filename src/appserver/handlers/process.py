"""Processes that a client runs with the server's own rights."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.config.document import ConfigError
from appserver.config.environment import possible_key_names, provider_key_names
from appserver.config.store import ConfigStore
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import PROCESS
from appserver.workspace.client_processes import (
    DEFAULT_CAP_BYTES,
    DEFAULT_TIMEOUT_MS,
    PROCESSES,
    ClientProcess,
    ClientProcesses,
    launch_of,
    terminal_size,
)
from appserver.workspace.shells import Environments

if TYPE_CHECKING:
    from appserver.protocol.processes import (
        ProcessKillParams,
        ProcessKillResponse,
        ProcessResizePtyParams,
        ProcessResizePtyResponse,
        ProcessSpawnParams,
        ProcessSpawnResponse,
        ProcessWriteStdinParams,
        ProcessWriteStdinResponse,
    )
    from appserver.runtime.app import App
    from appserver.runtime.peer import Peer


@method("process/spawn", scope=PROCESS, experimental=True)
async def spawn(ctx: Context, params: ProcessSpawnParams) -> ProcessSpawnResponse:
    """Start a program without a sandbox. `process/exited` follows all of its output."""
    if not params["processHandle"]:
        raise RpcError("processHandle must not be empty")
    launch = launch_of(PROCESSES, params, params["cwd"], _without_keys(ctx.app))
    process = await ctx.peer.get(ClientProcesses).start(PROCESSES, launch, params)
    ctx.peer.spawn(_report_exit(ctx.peer, process, params))
    return {}


def _without_keys(app: App) -> dict[str, str]:
    store, env = app.get(ConfigStore), app.get(Environments).own
    try:
        keys = provider_key_names(store.load())
    except ConfigError:
        # This may be the very terminal in which the user mends the file.
        keys = possible_key_names(env, store.unparsed()).union(provider_key_names(store.first) if store.first else ())
    return {name: value for name, value in env.items() if name not in keys}


async def _report_exit(peer: Peer, process: ClientProcess, params: ProcessSpawnParams) -> None:
    # Here null lifts a limit, and only absence means the default.
    cap, timeout_ms = params.get("outputBytesCap", DEFAULT_CAP_BYTES), params.get("timeoutMs", DEFAULT_TIMEOUT_MS)
    code = await process.run(cap, timeout_ms)
    stdout, stderr = process.outputs["stdout"], process.outputs["stderr"]
    exited = {
        "processHandle": process.id,
        "exitCode": code,
        "outputDrainTimedOut": process.command.drain_timed_out,
        "stdout": stdout.take_text(),
        "stdoutCapReached": stdout.cap_reached,
        "stderr": stderr.take_text(),
        "stderrCapReached": stderr.cap_reached,
    }
    peer.notify("process/exited", exited)


@method("process/writeStdin", scope=PROCESS, experimental=True)
async def write_stdin(ctx: Context, params: ProcessWriteStdinParams) -> ProcessWriteStdinResponse:
    """Write to a running process's input, close it, or both."""
    # A process that does not read must still be reachable by `kill`.
    ctx.release()
    await ctx.peer.get(ClientProcesses).write(PROCESSES, params)
    return {}


@method("process/resizePty", scope=PROCESS, experimental=True)
def resize_pty(ctx: Context, params: ProcessResizePtyParams) -> ProcessResizePtyResponse:
    """Change the size of a running process's terminal."""
    size = terminal_size(PROCESSES, params["size"])
    ctx.peer.get(ClientProcesses).find(PROCESSES, params).resize(size)
    return {}


@method("process/kill", scope=PROCESS, experimental=True)
def kill(ctx: Context, params: ProcessKillParams) -> ProcessKillResponse:
    """Kill a running process, with all that it started."""
    ctx.peer.get(ClientProcesses).find(PROCESSES, params).command.child.kill()
    return {}
