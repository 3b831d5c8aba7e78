"""Files and watches."""

from typing import NotRequired, Required

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import AbsolutePathBuf
from appserver.protocol.fields import U64

GitSha = TypeAliasType("GitSha", str)


class GitDiffToRemoteParams(TypedDict):
    cwd: str


class GitDiffToRemoteResponse(TypedDict):
    sha: GitSha
    diff: str


class FsChangedNotification(TypedDict):
    watchId: str
    changedPaths: list[AbsolutePathBuf]


class FsCopyParams(TypedDict):
    sourcePath: AbsolutePathBuf
    destinationPath: AbsolutePathBuf
    recursive: NotRequired[bool]


class FsCopyResponse(TypedDict):
    pass


class FsCreateDirectoryParams(TypedDict):
    path: AbsolutePathBuf
    recursive: NotRequired[bool | None]


class FsCreateDirectoryResponse(TypedDict):
    pass


class FsGetMetadataParams(TypedDict):
    path: AbsolutePathBuf


class FsGetMetadataResponse(TypedDict):
    isDirectory: bool
    isFile: bool
    isSymlink: bool
    createdAtMs: int
    modifiedAtMs: int
    sizeBytes: NotRequired[U64 | None]


class FsReadDirectoryEntry(TypedDict):
    fileName: str
    isDirectory: bool
    isFile: bool


class FsReadDirectoryParams(TypedDict):
    path: AbsolutePathBuf


class FsReadDirectoryResponse(TypedDict):
    entries: list[FsReadDirectoryEntry]


class FsReadFileParams(TypedDict):
    path: AbsolutePathBuf


class FsReadFileResponse(TypedDict):
    dataBase64: str


class FsRemoveParams(TypedDict, total=False):
    path: Required[AbsolutePathBuf]
    recursive: bool | None
    force: bool | None


class FsRemoveResponse(TypedDict):
    pass


class FsUnwatchParams(TypedDict):
    watchId: str


class FsUnwatchResponse(TypedDict):
    pass


class FsWatchParams(TypedDict):
    watchId: str
    path: AbsolutePathBuf


class FsWatchResponse(TypedDict):
    path: AbsolutePathBuf


class FsWriteFileParams(TypedDict):
    path: AbsolutePathBuf
    dataBase64: str


class FsWriteFileResponse(TypedDict):
    pass
