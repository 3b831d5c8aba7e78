"""The commands and processes that one client runs itself. They end with its connection."""

from __future__ import annotations

import asyncio
import binascii
import codecs
import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import orjson
import pybase64

from appserver.protocol.errors import INTERNAL_ERROR, INVALID_PARAMS, RpcError
from appserver.runtime.wire import notification
from appserver.workspace.command import Command, Launch, Stream
from appserver.workspace.pipes import TerminalSize

if TYPE_CHECKING:
    from appserver.runtime.peer import Peer

DEFAULT_CAP_BYTES = 1 << 20
DEFAULT_TIMEOUT_MS = 10_000
MAX_BUFFERED_BYTES = 128 << 20
# Of both streams. A control character takes six bytes, and they must fit in the longest message.
MAX_ESCAPED_BYTES = 255 << 20
_END_OF_INPUT = b"\x04"


class Family(NamedTuple):
    """`command/exec*` and `process/*` work alike, under different names."""

    name: str
    start_method: str
    write_method: str
    id_field: str
    id_label: str
    duplicate: str


COMMANDS = Family(
    "command/exec", "command/exec", "command/exec/write", "processId", "process id", "command/exec process id"
)
PROCESSES = Family(
    "process", "process/spawn", "process/writeStdin", "processHandle", "process handle", "process handle"
)


def terminal_size(family: Family, size: Mapping[str, Any] | None) -> TerminalSize:
    if size and not (size["rows"] and size["cols"]):
        raise RpcError(f"{family.name} size rows and cols must be greater than 0", INVALID_PARAMS)
    return TerminalSize(size["rows"], size["cols"]) if size else TerminalSize()


def launch_of(family: Family, params: Mapping[str, Any], cwd: str, env: Mapping[str, str]) -> Launch:
    if not params["command"]:
        raise RpcError("command must not be empty")
    if params.get("size") and not params.get("tty"):
        raise RpcError(f"{family.start_method} size requires tty: true", INVALID_PARAMS)
    if (params.get("timeoutMs") or 0) < 0:
        negative = f"{family.start_method} timeoutMs must be non-negative, got {params['timeoutMs']}"
        raise RpcError(negative, INVALID_PARAMS)
    changed = {name: value for name, value in {**env, **(params.get("env") or {})}.items() if value is not None}
    terminal = terminal_size(family, params.get("size")) if params.get("tty") else None
    return Launch(params["command"], cwd, changed, terminal=terminal, open_stdin=bool(params.get("streamStdin")))


class Output:
    """One stream: capped, and either sent on as it comes or kept for the end."""

    def __init__(self, cap: int | None) -> None:
        self._room = cap
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        # Escaped piece by piece, since the encoder reserves eight times a string's size.
        self.escaped = bytearray()
        self.cap_reached = False

    def admit(self, chunk: bytes) -> bytes:
        if self._room is not None:
            chunk = chunk[: self._room]
            self._room -= len(chunk)
            self.cap_reached = not self._room
        return chunk

    def keep(self, chunk: bytes, is_last: bool = False) -> None:
        self.escaped += orjson.dumps(self._decoder.decode(chunk, is_last))[1:-1]

    def take_text(self) -> str:
        """Only for putting in a message."""
        self.keep(b"", is_last=True)
        quoted, self.escaped = b"".join((b'"', self.escaped, b'"')), bytearray()
        return cast("str", orjson.Fragment(quoted))


class ClientProcess:
    def __init__(self, peer: Peer, family: Family, launch: Launch, command: Command, params: Mapping[str, Any]) -> None:
        self._peer, self._family, self._launch, self.command = peer, family, launch, command
        self.id: str | None = params.get(family.id_field)
        self._streamed = bool(launch.terminal or params.get("streamStdoutStderr"))
        self._writing = asyncio.Lock()
        self._mid_line = False
        self.outputs: dict[Stream, Output] = {}
        # One of ours, as opposed to the cap that the client chose.
        self.limit_reached: str | None = None

    async def run(self, cap: int | None, timeout_ms: int | None) -> int:
        if is_limited := not self._streamed and (cap is None or cap > MAX_BUFFERED_BYTES):
            cap = MAX_BUFFERED_BYTES
        self.outputs = {"stdout": Output(cap), "stderr": Output(cap)}
        try:
            code = await self.command.run(self._take, None if timeout_ms is None else timeout_ms / 1000)
        finally:
            self._peer.get(ClientProcesses).running.pop((self._family, self.id), None)
        if is_limited and any(each.cap_reached for each in self.outputs.values()):
            self.limit_reached = self.limit_reached or f"{MAX_BUFFERED_BYTES >> 20} MiB"
        return code

    async def _take(self, stream: Stream, chunk: bytes) -> None:
        output = self.outputs[stream]
        if output.cap_reached:
            return
        chunk = output.admit(chunk)
        if not self._streamed:
            before = len(output.escaped)
            output.keep(chunk)
            if sum(len(each.escaped) for each in self.outputs.values()) > MAX_ESCAPED_BYTES:
                del output.escaped[before:]
                output.cap_reached, self.limit_reached = True, f"{MAX_ESCAPED_BYTES >> 20} MiB of JSON"
            return
        method = f"{self._family.name}/outputDelta"
        params = {self._family.id_field: self.id, "stream": stream, "capReached": output.cap_reached, "deltaBase64": ""}
        # Base64 needs no escaping, so it is spared a pass through the encoder.
        head, key, tail = notification(method, params).rpartition(b'"deltaBase64":"')
        self._peer.deliver(method, [b"".join((head, key, pybase64.b64encode(chunk), tail))])
        await self._peer.room()

    async def write(self, encoded: str | None, close: bool) -> None:
        """Writes arrive in the order of the calls, even when they overlap."""
        name, stdin = self._family.name, self.command.child.stdin
        try:
            data = pybase64.b64decode(encoded or "", validate=True)
        except (binascii.Error, ValueError) as error:
            raise RpcError(f"invalid deltaBase64: {error}", INVALID_PARAMS) from None
        if not (self._launch.open_stdin or self._launch.terminal):
            raise RpcError(f"stdin streaming is not enabled for this {name}")
        async with self._writing:
            try:
                await stdin.write(data)
                self._mid_line = not data.endswith((b"\n", b"\r")) if data else self._mid_line
            except OSError:
                raise RpcError("stdin is already closed") from None
            if close:
                if self._launch.terminal:
                    # In the middle of a line, the first only ends that line.
                    with contextlib.suppress(OSError):
                        await stdin.write(_END_OF_INPUT * (1 + self._mid_line))
                stdin.close()

    def resize(self, size: TerminalSize) -> None:
        if not self._launch.terminal:
            raise RpcError("failed to resize PTY: process is not attached to a PTY")
        self.command.child.stdout.resize(size)


class ClientProcesses:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self.running: dict[tuple[Family, str | None], ClientProcess] = {}

    async def start(self, family: Family, launch: Launch, params: Mapping[str, Any]) -> ClientProcess:
        process_id = params.get(family.id_field)
        if (family, process_id) in self.running:
            raise RpcError(f'duplicate active {family.duplicate}: "{process_id}"')
        try:
            command = await Command.start(self._peer.app, launch)
        except (OSError, ValueError) as error:
            cause = (
                f"{error.strerror} (os error {error.errno}): {error.filename}" if isinstance(error, OSError) else error
            )
            what = "command" if family is COMMANDS else "process"
            raise RpcError(f"failed to spawn {what}: {cause}", INTERNAL_ERROR) from None
        process = ClientProcess(self._peer, family, launch, command, params)
        if process_id is not None:
            self.running[family, process_id] = process
        return process

    def find(self, family: Family, params: Mapping[str, Any]) -> ClientProcess:
        if process := self.running.get((family, params[family.id_field])):
            return process
        raise RpcError(f'no active {family.name} for {family.id_label} "{params[family.id_field]}"')

    async def write(self, family: Family, params: Mapping[str, Any]) -> None:
        if params.get("deltaBase64") is None and not params.get("closeStdin"):
            raise RpcError(f"{family.write_method} requires deltaBase64 or closeStdin", INVALID_PARAMS)
        await self.find(family, params).write(params.get("deltaBase64"), params.get("closeStdin", False))

    async def aclose(self) -> None:
        for process in list(self.running.values()):
            await process.command.child.aclose()
