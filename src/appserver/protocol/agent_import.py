"""Import from other agents."""

from typing import Annotated, Literal, NotRequired, Required

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.fields import U32, BigInt, Nullable
from appserver.protocol.hooks import HookMigration
from appserver.protocol.mcp import McpServerMigration
from appserver.protocol.plugins import PluginsMigration
from appserver.protocol.skills import SkillMigration


class ExternalAgentConfigDetectParams(TypedDict, total=False):
    includeHome: bool
    cwds: list[str] | None
    maxSessionAgeDays: U32 | None
    maxSessions: U32 | None
    source: str | None
    migrationSource: str | None


ExternalAgentConfigMigrationItemType = TypeAliasType(
    "ExternalAgentConfigMigrationItemType",
    Literal[
        "AGENTS_MD",
        "CONFIG",
        "SKILLS",
        "PLUGINS",
        "MCP_SERVER_CONFIG",
        "SUBAGENTS",
        "HOOKS",
        "COMMANDS",
        "MEMORY",
        "SESSIONS",
    ],
)


class CommandMigration(TypedDict):
    name: str


class SessionMigration(TypedDict):
    path: str
    cwd: str
    title: Nullable[str]


class SubagentMigration(TypedDict):
    name: str


class MigrationDetails(TypedDict):
    plugins: Annotated[list[PluginsMigration], Field(default=[])]
    skills: Annotated[list[SkillMigration], Field(default=[])]
    sessions: Annotated[list[SessionMigration], Field(default=[])]
    mcpServers: Annotated[list[McpServerMigration], Field(default=[])]
    hooks: Annotated[list[HookMigration], Field(default=[])]
    subagents: Annotated[list[SubagentMigration], Field(default=[])]
    commands: Annotated[list[CommandMigration], Field(default=[])]
    memory: NotRequired[list[str]]


class ExternalAgentConfigMigrationItem(TypedDict):
    itemType: ExternalAgentConfigMigrationItemType
    description: str
    cwd: Nullable[str]
    details: Nullable[MigrationDetails]


ExternalAgentDetectedConnectorSource = TypeAliasType(
    "ExternalAgentDetectedConnectorSource", Literal["remoteMcpServersConfig", "sessionToolUse"]
)


class ExternalAgentDetectedConnectorCandidate(TypedDict):
    name: str
    sessionCount: U32
    source: ExternalAgentDetectedConnectorSource


class ExternalAgentConfigDetectResponse(TypedDict):
    items: list[ExternalAgentConfigMigrationItem]
    connectors: Annotated[list[ExternalAgentDetectedConnectorCandidate], Field(default=[])]


class ExternalAgentConfigImportItemTypeFailure(TypedDict):
    itemType: ExternalAgentConfigMigrationItemType
    errorType: Nullable[str]
    subErrorType: Nullable[str]
    failureStage: str
    message: str
    cwd: Nullable[str]
    source: Nullable[str]


class ExternalAgentConfigImportItemTypeSuccess(TypedDict):
    itemType: ExternalAgentConfigMigrationItemType
    cwd: Nullable[str]
    source: Nullable[str]
    target: Nullable[str]
    title: Nullable[str]


class ExternalAgentConfigImportTypeResult(TypedDict):
    itemType: ExternalAgentConfigMigrationItemType
    successes: list[ExternalAgentConfigImportItemTypeSuccess]
    failures: list[ExternalAgentConfigImportItemTypeFailure]


class ExternalAgentConfigImportCompletedNotification(TypedDict):
    importId: str
    itemTypeResults: list[ExternalAgentConfigImportTypeResult]


class ExternalAgentConfigImportHistory(TypedDict):
    importId: str
    providerId: Nullable[str]
    completedAtMs: BigInt
    successes: list[ExternalAgentConfigImportItemTypeSuccess]
    failures: list[ExternalAgentConfigImportItemTypeFailure]


ExternalAgentImportedConnectorSource = TypeAliasType(
    "ExternalAgentImportedConnectorSource", Literal["remoteMcpServersConfig"]
)


class ExternalAgentImportedConnectorCandidate(TypedDict):
    name: str
    sessionCount: U32
    source: ExternalAgentImportedConnectorSource


class ExternalAgentConfigImportHistoriesReadResponse(TypedDict):
    data: list[ExternalAgentConfigImportHistory]
    connectors: list[ExternalAgentImportedConnectorCandidate]


class ExternalAgentConfigImportHistoryRecordSuccessParams(TypedDict):
    itemType: ExternalAgentConfigMigrationItemType
    cwd: Nullable[str]
    source: Nullable[str]
    target: Nullable[str]
    title: NotRequired[str | None]


class ExternalAgentConfigImportHistoryRecordTypeResultParams(TypedDict):
    itemType: ExternalAgentConfigMigrationItemType
    successes: list[ExternalAgentConfigImportHistoryRecordSuccessParams]
    failures: list[ExternalAgentConfigImportItemTypeFailure]


class ExternalAgentConfigImportHistoryRecordParams(TypedDict):
    providerId: str
    itemTypeResults: list[ExternalAgentConfigImportHistoryRecordTypeResultParams]


class ExternalAgentConfigImportHistoryRecordResponse(TypedDict):
    importId: str


class ExternalAgentConfigImportParams(TypedDict, total=False):
    migrationItems: Required[list[ExternalAgentConfigMigrationItem]]
    source: str | None
    providerId: str | None
    migrationSource: str | None


class ExternalAgentConfigImportProgressNotification(TypedDict):
    importId: str
    itemTypeResults: list[ExternalAgentConfigImportTypeResult]


class ExternalAgentConfigImportResponse(TypedDict):
    importId: str
