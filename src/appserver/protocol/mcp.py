"""MCP servers."""

from typing import Any, Literal, NotRequired, Required

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.fields import U32, BigInt, Nullable, Omitted

McpServerStatusDetail = TypeAliasType("McpServerStatusDetail", Literal["full", "toolsAndAuthOnly"])


class ListMcpServerStatusParams(TypedDict, total=False):
    cursor: str | None
    limit: U32 | None
    detail: McpServerStatusDetail | None
    threadId: str | None
    serverName: str | None
    environmentId: str | None


McpAuthStatus = TypeAliasType("McpAuthStatus", Literal["unknown", "unsupported", "notLoggedIn", "bearerToken", "oAuth"])


McpServerConnectionStatus = TypeAliasType(
    "McpServerConnectionStatus",
    Literal["notStarted", "starting", "connected", "authenticationRequired", "failed", "cancelled", "disabled"],
)


class McpServerInfo(TypedDict):
    name: str
    title: Nullable[str]
    version: str
    description: Nullable[str]
    icons: Nullable[list[Any]]
    websiteUrl: Nullable[str]


class Resource(TypedDict, total=False):
    annotations: Any
    description: Omitted[str]
    mimeType: Omitted[str]
    name: Required[str]
    size: Omitted[int]
    title: Omitted[str]
    uri: Required[str]
    icons: Omitted[list[Any]]
    _meta: Any


class ResourceTemplate(TypedDict, total=False):
    annotations: Any
    uriTemplate: Required[str]
    name: Required[str]
    title: Omitted[str]
    description: Omitted[str]
    mimeType: Omitted[str]


class Tool(TypedDict, total=False):
    name: Required[str]
    title: Omitted[str]
    description: Omitted[str]
    inputSchema: Required[Any]
    outputSchema: Any
    annotations: Any
    icons: Omitted[list[Any]]
    _meta: Any


class McpServerStatus(TypedDict):
    name: str
    environmentId: NotRequired[str | None]
    runtimeStatus: Nullable[McpServerConnectionStatus]
    pluginId: Nullable[str]
    httpOrigin: Nullable[str]
    serverInfo: Nullable[McpServerInfo]
    serverCapabilities: Nullable[Any]
    toolListMeta: Nullable[Any]
    tools: dict[str, Tool]
    toolsError: Nullable[str]
    resources: list[Resource]
    resourceTemplates: list[ResourceTemplate]
    authStatus: McpAuthStatus


class ListMcpServerStatusResponse(TypedDict):
    data: list[McpServerStatus]
    nextCursor: Nullable[str]


class McpResourceReadTarget(TypedDict):
    connectorId: str
    linkId: str | None


class McpResourceReadParams(TypedDict, total=False):
    _meta: dict[str, Any] | None
    threadId: str | None
    originCallId: str | None
    server: Required[str]
    environmentId: str | None
    uri: Required[str]
    connectorId: str | None
    target: McpResourceReadTarget | None


class TextResourceContent(TypedDict):
    uri: str
    mimeType: NotRequired[Omitted[str]]
    text: str
    _meta: NotRequired[Any]


class BlobResourceContent(TypedDict):
    uri: str
    mimeType: NotRequired[Omitted[str]]
    blob: str
    _meta: NotRequired[Any]


ResourceContent = TypeAliasType("ResourceContent", TextResourceContent | BlobResourceContent)


class McpResourceReadResponse(TypedDict):
    contents: list[ResourceContent]
    originCallId: Nullable[str]


class McpServerMigration(TypedDict):
    name: str


McpServerOauthClientRegistration = TypeAliasType("McpServerOauthClientRegistration", Literal["auto", "cimd", "dcr"])


class McpServerOauthLoginCompletedNotification(TypedDict):
    name: str
    threadId: Nullable[str]
    loginId: NotRequired[str | None]
    success: bool
    error: NotRequired[Omitted[str]]


class McpServerOauthLoginParams(TypedDict, total=False):
    name: Required[str]
    environmentId: str | None
    threadId: str | None
    clientRegistration: McpServerOauthClientRegistration | None
    scopes: list[str] | None
    timeoutSecs: BigInt | None


class McpServerOauthLoginResponse(TypedDict):
    authorizationUrl: str
    loginId: NotRequired[Omitted[str]]


class McpServerRefreshResponse(TypedDict):
    pass


McpServerStartupFailureReason = TypeAliasType("McpServerStartupFailureReason", Literal["reauthenticationRequired"])


McpServerStartupState = TypeAliasType("McpServerStartupState", Literal["starting", "ready", "failed", "cancelled"])


class McpServerStatusUpdatedNotification(TypedDict):
    threadId: Nullable[str]
    name: str
    environmentId: Nullable[str]
    status: McpServerStartupState
    error: Nullable[str]
    failureReason: Nullable[McpServerStartupFailureReason]


class McpServerToolCallParams(TypedDict):
    threadId: str
    server: str
    environmentId: NotRequired[str | None]
    tool: str
    arguments: NotRequired[Any]
    _meta: NotRequired[Any]


class McpServerToolCallResponse(TypedDict, total=False):
    content: Required[list[Any]]
    structuredContent: Any
    isError: Omitted[bool]
    _meta: Any
