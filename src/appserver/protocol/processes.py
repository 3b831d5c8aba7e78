"""Commands and processes that a client runs."""

from typing import Annotated, Literal, NotRequired, Required

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import AbsolutePathBuf
from appserver.protocol.fields import EXPERIMENTAL, I32, U16, U64
from appserver.protocol.permissions import SandboxPolicy

CommandExecOutputStream = TypeAliasType("CommandExecOutputStream", Literal["stdout", "stderr"])


class CommandExecOutputDeltaNotification(TypedDict):
    processId: str
    stream: CommandExecOutputStream
    deltaBase64: str
    capReached: bool


class CommandExecTerminalSize(TypedDict):
    rows: U16
    cols: U16


class CommandExecParams(TypedDict, total=False):
    command: Required[list[str]]
    processId: str | None
    tty: bool
    streamStdin: bool
    streamStdoutStderr: bool
    outputBytesCap: U64 | None
    disableOutputCap: bool
    disableTimeout: bool
    timeoutMs: int | None
    cwd: str | None
    env: dict[str, str | None] | None
    size: CommandExecTerminalSize | None
    sandboxPolicy: SandboxPolicy | None
    permissionProfile: Annotated[str | None, EXPERIMENTAL]


class CommandExecResizeParams(TypedDict):
    processId: str
    size: CommandExecTerminalSize


class CommandExecResizeResponse(TypedDict):
    pass


class CommandExecResponse(TypedDict):
    exitCode: I32
    stdout: str
    stderr: str


class CommandExecTerminateParams(TypedDict):
    processId: str


class CommandExecTerminateResponse(TypedDict):
    pass


class CommandExecWriteParams(TypedDict, total=False):
    processId: Required[str]
    deltaBase64: str | None
    closeStdin: bool


class CommandExecWriteResponse(TypedDict):
    pass


class ProcessExitedNotification(TypedDict):
    processHandle: str
    exitCode: I32
    outputDrainTimedOut: NotRequired[bool | None]
    stdout: str
    stdoutCapReached: bool
    stderr: str
    stderrCapReached: bool


class ProcessKillParams(TypedDict):
    processHandle: str


class ProcessKillResponse(TypedDict):
    pass


ProcessOutputStream = TypeAliasType("ProcessOutputStream", Literal["stdout", "stderr"])


class ProcessOutputDeltaNotification(TypedDict):
    processHandle: str
    stream: ProcessOutputStream
    deltaBase64: str
    capReached: bool


class ProcessTerminalSize(TypedDict):
    rows: U16
    cols: U16


class ProcessResizePtyParams(TypedDict):
    processHandle: str
    size: ProcessTerminalSize


class ProcessResizePtyResponse(TypedDict):
    pass


class ProcessSpawnParams(TypedDict, total=False):
    command: Required[list[str]]
    processHandle: Required[str]
    cwd: Required[AbsolutePathBuf]
    tty: bool
    streamStdin: bool
    streamStdoutStderr: bool
    outputBytesCap: U64 | None
    timeoutMs: int | None
    env: dict[str, str | None] | None
    size: ProcessTerminalSize | None


class ProcessSpawnResponse(TypedDict):
    pass


class ProcessWriteStdinParams(TypedDict, total=False):
    processHandle: Required[str]
    deltaBase64: str | None
    closeStdin: bool


class ProcessWriteStdinResponse(TypedDict):
    pass
