"""Hooks."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import AbsolutePathBuf, LegacyAppPathString
from appserver.protocol.fields import U64, BigInt, BigU64, Nullable, send_last

HookEventName = TypeAliasType(
    "HookEventName",
    Literal[
        "preModelRequest",
        "postModelRequest",
        "preToolUse",
        "permissionRequest",
        "postToolUse",
        "preCompact",
        "postCompact",
        "sessionStart",
        "sessionEnd",
        "userPromptSubmit",
        "subagentStart",
        "subagentStop",
        "stop",
        "interrupt",
    ],
)


HookExecutionMode = TypeAliasType("HookExecutionMode", Literal["sync", "async"])


HookHandlerType = TypeAliasType("HookHandlerType", Literal["command", "mcpTool", "prompt", "agent"])


HookOutputEntryKind = TypeAliasType("HookOutputEntryKind", Literal["warning", "stop", "feedback", "context", "error"])


class HookOutputEntry(TypedDict):
    kind: HookOutputEntryKind
    text: str


HookRunStatus = TypeAliasType("HookRunStatus", Literal["running", "completed", "failed", "blocked", "stopped"])


HookScope = TypeAliasType("HookScope", Literal["thread", "turn"])


HookSource = TypeAliasType(
    "HookSource",
    Literal[
        "system",
        "user",
        "project",
        "mdm",
        "sessionFlags",
        "plugin",
        "cloudRequirements",
        "cloudManagedConfig",
        "legacyManagedConfigFile",
        "legacyManagedConfigMdm",
        "unknown",
    ],
)


class HookRunSummary(TypedDict):
    id: str
    eventName: HookEventName
    handlerType: HookHandlerType
    executionMode: HookExecutionMode
    scope: HookScope
    sourcePath: LegacyAppPathString
    source: Annotated[HookSource, Field(default="unknown")]
    displayOrder: BigInt
    status: HookRunStatus
    statusMessage: Nullable[str]
    startedAt: BigInt
    completedAt: Nullable[BigInt]
    durationMs: Nullable[BigInt]
    entries: list[HookOutputEntry]


class HookCompletedNotification(TypedDict):
    threadId: str
    turnId: Nullable[str]
    run: HookRunSummary


class HookErrorInfo(TypedDict):
    path: str
    message: str


HookTrustStatus = TypeAliasType("HookTrustStatus", Literal["managed", "untrusted", "trusted", "modified"])


class HookMetadataBase(TypedDict):
    key: str
    eventName: HookEventName
    matcher: Nullable[str]
    timeoutSec: BigU64
    statusMessage: Nullable[str]
    additionalContextLimit: Nullable[U64]
    sourcePath: AbsolutePathBuf
    source: HookSource
    pluginId: Nullable[str]
    environmentId: Nullable[str]
    displayOrder: BigInt
    enabled: bool
    isManaged: bool
    currentHash: str
    trustStatus: HookTrustStatus


_CommandHookMetadata = TypedDict(
    "_CommandHookMetadata",
    {
        "handlerType": Literal["command"],
        "command": str,
        "async": Annotated[bool, Field(default=False)],
    },
)


class CommandHookMetadata(HookMetadataBase, _CommandHookMetadata):
    pass


class McpToolHookMetadata(HookMetadataBase):
    handlerType: Literal["mcpTool"]
    server: str
    tool: str


class PromptHookMetadata(HookMetadataBase):
    handlerType: Literal["prompt"]


class AgentHookMetadata(HookMetadataBase):
    handlerType: Literal["agent"]


HookMetadata = TypeAliasType(
    "HookMetadata", CommandHookMetadata | McpToolHookMetadata | PromptHookMetadata | AgentHookMetadata
)
send_last(HookMetadataBase, HookMetadata, but_first=2)


class HookMigration(TypedDict):
    name: str


class HookStartedNotification(TypedDict):
    threadId: str
    turnId: Nullable[str]
    run: HookRunSummary


class HooksListEntry(TypedDict):
    cwd: str
    hooks: list[HookMetadata]
    warnings: list[str]
    errors: list[HookErrorInfo]


class HooksListParams(TypedDict, total=False):
    cwds: list[str]
    threadId: str | None


class HooksListResponse(TypedDict):
    data: list[HooksListEntry]
