"""Memory."""

from typing import Literal

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.fields import U32, Nullable


class MemoryResetResponse(TypedDict):
    pass


class MemoryStatusParams(TypedDict, total=False):
    minConsolidatedThreads: U32 | None


class MemoryStatusResponse(TypedDict):
    v2ConsolidatedThreads: U32
    v2Ready: bool


ThreadMemoryMode = TypeAliasType("ThreadMemoryMode", Literal["enabled", "disabled"])


class ThreadMemoryModeSetParams(TypedDict):
    threadId: str
    mode: ThreadMemoryMode


class ThreadMemoryModeSetResponse(TypedDict):
    pass


class ThreadMemoryReadParams(TypedDict):
    threadId: str


class ThreadMemoryReadResponse(TypedDict):
    summary: Nullable[str]
