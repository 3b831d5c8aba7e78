"""What an administrator requires of the configuration."""

from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import LegacyAppPathString
from appserver.protocol.fields import EXPERIMENTAL, U16, U64, BigU64, Nullable, closed
from appserver.protocol.models import ModelsRequirements
from appserver.protocol.permissions import ApprovalsReviewer, AskForApproval, SandboxMode

NetworkDomainPermission = TypeAliasType("NetworkDomainPermission", Literal["allow", "deny"])


class ApplicationNetworkRequirements(TypedDict):
    enabled: bool
    domains: dict[str, NetworkDomainPermission]


class ApplicationStorageRequirements(TypedDict):
    defaultProjectParent: Nullable[LegacyAppPathString]
    projectlessWorkspaceRoot: Nullable[LegacyAppPathString]


class ApplicationRequirements(TypedDict):
    network: Nullable[ApplicationNetworkRequirements]
    storage: Nullable[ApplicationStorageRequirements]


class AutoReviewRequirements(TypedDict):
    requiredOnModels: Nullable[list[str]]
    ignoreRules: Nullable[list[str]]


class RequestHeader(TypedDict):
    name: str
    value: str


class BrowserUseExtensionRequirements(TypedDict):
    requestHeaders: Nullable[list[RequestHeader]]


AllowDenyRequirement = TypeAliasType("AllowDenyRequirement", Literal["allow", "deny"])


BrowserUseAccessApprovalLifetime = TypeAliasType("BrowserUseAccessApprovalLifetime", Literal["turn", "thread"])


class BrowserUseOriginPolicy(TypedDict):
    access: Nullable[AllowDenyRequirement]
    downloads: Nullable[AllowDenyRequirement]
    uploads: Nullable[AllowDenyRequirement]
    fullCdpAccess: Nullable[AllowDenyRequirement]
    autoReview: Nullable[AllowDenyRequirement]
    persistentApproval: Nullable[bool]
    accessApprovalLifetime: Nullable[BrowserUseAccessApprovalLifetime]


class BrowserUseRequirements(TypedDict):
    extension: Nullable[BrowserUseExtensionRequirements]
    allowWebmcp: Nullable[bool]
    allowHistoryAccess: Nullable[bool]
    disableAutoReview: Nullable[bool]
    allowGlobalPersistentApproval: Nullable[bool]
    defaultOriginPolicy: Nullable[BrowserUseOriginPolicy]
    origins: Nullable[dict[str, BrowserUseOriginPolicy]]


CliAuthCredentialsStoreMode = TypeAliasType(
    "CliAuthCredentialsStoreMode", Literal["file", "keyring", "auto", "ephemeral"]
)


class ComputerUseMacosRequirements(TypedDict):
    bundleIds: Nullable[dict[str, AllowDenyRequirement]]


class ComputerUseWindowsExeRequirement(TypedDict):
    publisherName: str
    productName: str
    binaryName: Nullable[str]
    access: AllowDenyRequirement


class ComputerUseWindowsRequirements(TypedDict):
    aumids: Nullable[dict[str, AllowDenyRequirement]]
    exes: Nullable[list[ComputerUseWindowsExeRequirement]]


class ComputerUseRequirements(TypedDict):
    allowLockedComputerUse: Nullable[bool]
    allowPersistentApproval: Nullable[bool]
    defaultAppAccess: Nullable[AllowDenyRequirement]
    macos: Nullable[ComputerUseMacosRequirements]
    windows: Nullable[ComputerUseWindowsRequirements]


class FeedbackRequirements(TypedDict):
    enabled: Nullable[bool]


ForcedLoginMethod = TypeAliasType("ForcedLoginMethod", Literal["chatgpt", "api"])


class InAppBrowserRequirements(TypedDict):
    allowExternalBrowserSettingsImport: Nullable[bool]


ConfiguredHookFailurePolicy = TypeAliasType("ConfiguredHookFailurePolicy", Literal["continue", "block"])


CommandConfiguredHookHandler = TypedDict(
    "CommandConfiguredHookHandler",
    {
        "type": Literal["command"],
        "command": str,
        "commandWindows": Nullable[str],
        "timeoutSec": Nullable[BigU64],
        "async": bool,
        "statusMessage": Nullable[str],
        "onFailure": Nullable[ConfiguredHookFailurePolicy],
        "additionalContextLimit": Nullable[U64],
    },
)


class McpToolConfiguredHookHandler(TypedDict):
    type: Literal["mcp_tool"]
    server: str
    tool: str
    input: dict[str, Any]
    timeoutSec: Nullable[BigU64]
    statusMessage: Nullable[str]
    onFailure: Nullable[ConfiguredHookFailurePolicy]


class PromptConfiguredHookHandler(TypedDict):
    type: Literal["prompt"]


class AgentConfiguredHookHandler(TypedDict):
    type: Literal["agent"]


ConfiguredHookHandler = TypeAliasType(
    "ConfiguredHookHandler",
    CommandConfiguredHookHandler
    | McpToolConfiguredHookHandler
    | PromptConfiguredHookHandler
    | AgentConfiguredHookHandler,
)


class ConfiguredHookMatcherGroup(TypedDict):
    matcher: Nullable[str]
    hooks: list[ConfiguredHookHandler]


class ManagedHooksRequirements(TypedDict):
    PreModelRequest: Annotated[list[ConfiguredHookMatcherGroup], Field(default=[])]
    PostModelRequest: Annotated[list[ConfiguredHookMatcherGroup], Field(default=[])]
    managedDir: Nullable[str]
    windowsManagedDir: Nullable[str]
    PreToolUse: list[ConfiguredHookMatcherGroup]
    PermissionRequest: list[ConfiguredHookMatcherGroup]
    PostToolUse: list[ConfiguredHookMatcherGroup]
    PreCompact: list[ConfiguredHookMatcherGroup]
    PostCompact: list[ConfiguredHookMatcherGroup]
    SessionStart: list[ConfiguredHookMatcherGroup]
    SessionEnd: Annotated[list[ConfiguredHookMatcherGroup], Field(default=[])]
    UserPromptSubmit: list[ConfiguredHookMatcherGroup]
    SubagentStart: list[ConfiguredHookMatcherGroup]
    SubagentStop: list[ConfiguredHookMatcherGroup]
    Stop: list[ConfiguredHookMatcherGroup]
    Interrupt: Annotated[list[ConfiguredHookMatcherGroup], Field(default=[])]


NetworkUnixSocketPermission = TypeAliasType("NetworkUnixSocketPermission", Literal["allow", "deny"])


class NetworkRequirements(TypedDict):
    enabled: Nullable[bool]
    httpPort: Nullable[U16]
    socksPort: Nullable[U16]
    allowUpstreamProxy: Nullable[bool]
    dangerouslyAllowNonLoopbackProxy: Nullable[bool]
    dangerouslyAllowAllUnixSockets: Nullable[bool]
    domains: Nullable[dict[str, NetworkDomainPermission]]
    reviewDomains: Nullable[list[str]]
    managedAllowedDomainsOnly: Nullable[bool]
    allowedDomains: Nullable[list[str]]
    deniedDomains: Nullable[list[str]]
    unixSockets: Nullable[dict[str, NetworkUnixSocketPermission]]
    allowUnixSockets: Nullable[list[str]]
    allowLocalBinding: Nullable[bool]


OtelHttpProtocol = TypeAliasType("OtelHttpProtocol", Literal["binary", "json"])


OtelTlsConfig = TypedDict(
    "OtelTlsConfig",
    {
        "ca-certificate": Nullable[str],
        "client-certificate": Nullable[str],
        "client-private-key": Nullable[str],
    },
)


class OtlpHttpDetails(TypedDict):
    endpoint: str
    headers: dict[str, str]
    protocol: OtelHttpProtocol
    tls: Nullable[OtelTlsConfig]


OtlpHttpOtelExporter = TypedDict(
    "OtlpHttpOtelExporter",
    {
        "otlp-http": OtlpHttpDetails,
    },
)
closed(OtlpHttpOtelExporter)


class OtlpGrpcDetails(TypedDict):
    endpoint: str
    headers: dict[str, str]
    tls: Nullable[OtelTlsConfig]


OtlpGrpcOtelExporter = TypedDict(
    "OtlpGrpcOtelExporter",
    {
        "otlp-grpc": OtlpGrpcDetails,
    },
)
closed(OtlpGrpcOtelExporter)


OtelExporter = TypeAliasType("OtelExporter", Literal["none", "statsig"] | OtlpHttpOtelExporter | OtlpGrpcOtelExporter)


class OtelToolResultLogConfig(TypedDict):
    max_bytes: U64


class OtelRequirements(TypedDict):
    headers_helper: Nullable[str]
    headers_helper_refresh_interval_ms: Nullable[BigU64]
    tool_result: Nullable[OtelToolResultLogConfig]
    log_sse_deltas: Nullable[bool]
    log_user_prompt: Nullable[bool]
    log_agent_responses: Nullable[bool]
    log_guardian_assessments: Nullable[bool]
    environment: Nullable[str]
    exporter: Nullable[OtelExporter]
    trace_exporter: Nullable[OtelExporter]
    metrics_exporter: Nullable[OtelExporter]
    span_attributes: Nullable[dict[str, str]]
    tracestate: Nullable[dict[str, dict[str, str]]]


ResidencyRequirement = TypeAliasType("ResidencyRequirement", Literal["us"])


WebSearchMode = TypeAliasType("WebSearchMode", Literal["disabled", "cached", "indexed", "live"])


WindowsSandboxImplementation = TypeAliasType("WindowsSandboxImplementation", Literal["elevated", "unelevated", "mxc"])


class ConfigRequirements(TypedDict):
    modelProvider: Nullable[str]
    modelProviders: Nullable[dict[str, Any]]
    allowedLoginMethods: Nullable[list[ForcedLoginMethod]]
    cliAuthCredentialsStore: Nullable[CliAuthCredentialsStoreMode]
    chatgptBaseUrl: Nullable[str]
    additionalDeveloperInstructions: Nullable[str]
    allowedApprovalPolicies: Nullable[list[AskForApproval]]
    allowedApprovalsReviewers: Annotated[Nullable[list[ApprovalsReviewer]], EXPERIMENTAL]
    allowedSandboxModes: Nullable[list[SandboxMode]]
    allowedWindowsSandboxImplementations: Nullable[list[WindowsSandboxImplementation]]
    allowedPermissionProfiles: Nullable[dict[str, bool]]
    defaultPermissions: Nullable[str]
    allowedWebSearchModes: Nullable[list[WebSearchMode]]
    allowManagedHooksOnly: Nullable[bool]
    allowBrowserAndComputerUse: Nullable[bool]
    allowAppshots: Nullable[bool]
    allowRemoteControl: Nullable[bool]
    computerUse: Nullable[ComputerUseRequirements]
    browserUse: Nullable[BrowserUseRequirements]
    inAppBrowser: Nullable[InAppBrowserRequirements]
    featureRequirements: Nullable[dict[str, bool]]
    hooks: Annotated[Nullable[ManagedHooksRequirements], EXPERIMENTAL]
    enforceResidency: Nullable[ResidencyRequirement]
    network: Annotated[Nullable[NetworkRequirements], EXPERIMENTAL]
    application: Annotated[Nullable[ApplicationRequirements], EXPERIMENTAL]
    autoReview: Nullable[AutoReviewRequirements]
    models: Nullable[ModelsRequirements]
    sqliteHome: Nullable[str]
    logDir: Nullable[str]
    modelCatalogJson: Nullable[str]
    checkForUpdateOnStartup: Nullable[bool]
    allowLoginShell: Nullable[bool]
    feedback: Nullable[FeedbackRequirements]
    otel: Nullable[OtelRequirements]


class ConfigRequirementsReadResponse(TypedDict):
    supportsIndependentSpeedModes: Nullable[bool]
    requirements: Nullable[ConfigRequirements]
