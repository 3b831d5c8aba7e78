"""Services and platforms that answer with a refusal."""

from typing import Any, Literal, NotRequired, Required

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import AbsolutePathBuf, RequestId
from appserver.protocol.fields import U32, U64, BigInt, Misnamed, Nullable, Omitted, closed
from appserver.protocol.models import BedrockProviderId


class AccountSecuritySetupAction(TypedDict):
    label: str
    url: str


class AccountSecuritySetupNotice(TypedDict):
    accountId: str
    userId: str
    title: str
    description: str
    action: AccountSecuritySetupAction


AccountSessionWorkspaceKind = TypeAliasType("AccountSessionWorkspaceKind", Literal["personal", "workspace"])


class AccountSessionWorkspace(TypedDict):
    accountId: str
    name: Nullable[str]
    imageUrl: Nullable[str]
    kind: Nullable[AccountSessionWorkspaceKind]


class AccountSession(TypedDict):
    sessionId: str
    email: Nullable[str]
    userId: Nullable[str]
    displayName: Nullable[str]
    imageUrl: Nullable[str]
    lastUsedAt: BigInt
    isActive: bool
    selectedWorkspaceAccountId: Nullable[str]
    workspaces: list[AccountSessionWorkspace]


class AccountSessionsListParams(TypedDict, total=False):
    refreshWorkspaceMetadata: bool


class AccountSessionsResponse(TypedDict):
    activeSessionId: Nullable[str]
    sessions: list[AccountSession]


class AccountSessionsSwitchParams(TypedDict):
    sessionId: str
    accountId: str
    allowBrowserLogin: NotRequired[bool]


class SessionsAccountSessionsSwitchResponse(TypedDict):
    activeSessionId: Nullable[str]
    sessions: list[AccountSession]


class AuthUrlAccountSessionsSwitchResponse(TypedDict):
    authUrl: Misnamed[str]
    loginId: Misnamed[str]


AccountSessionsSwitchResponse = TypeAliasType(
    "AccountSessionsSwitchResponse", SessionsAccountSessionsSwitchResponse | AuthUrlAccountSessionsSwitchResponse
)


class BedrockAwsProfile(TypedDict):
    name: str
    region: Nullable[str]


class BedrockCheckGovCloudRequirementsParams(TypedDict):
    pass


class BedrockCheckGovCloudRequirementsResponse(TypedDict):
    isGovCloud: bool
    shouldWarn: bool


class BedrockDiscoverParams(TypedDict):
    pass


AwsCredentialType = TypeAliasType("AwsCredentialType", Literal["accessKeys", "bedrockApiKey"])


class BedrockEnvironmentCredential(TypedDict):
    type: AwsCredentialType
    region: Nullable[str]


class BedrockDiscoverResponse(TypedDict):
    profiles: list[BedrockAwsProfile]
    environmentCredentials: list[BedrockEnvironmentCredential]


class ProfileBedrockSetupParams(TypedDict):
    type: Literal["profile"]
    profile: str
    region: str
    providerId: NotRequired[BedrockProviderId | None]


class EnvironmentBedrockSetupParams(TypedDict):
    type: Literal["environment"]
    region: str
    providerId: NotRequired[BedrockProviderId | None]


BedrockSetupParams = TypeAliasType("BedrockSetupParams", ProfileBedrockSetupParams | EnvironmentBedrockSetupParams)


class BedrockSetupResponse(TypedDict):
    pass


class EnvironmentSkillsParams(TypedDict, total=False):
    required: list[str] | None


class EnvironmentAddParams(TypedDict, total=False):
    environmentId: Required[str]
    execServerUrl: Required[str]
    authBearerToken: str | None
    websocketRequestId: str | None
    connectTimeoutMs: U64 | None
    skills: EnvironmentSkillsParams | None


class EnvironmentAddResponse(TypedDict):
    pass


class EnvironmentConnectionNotification(TypedDict):
    threadId: str
    environmentId: str


class EnvironmentInfoParams(TypedDict):
    environmentId: str


class EnvironmentShellInfo(TypedDict):
    name: str
    path: str


PathUri = TypeAliasType("PathUri", str)


class EnvironmentInfoResponse(TypedDict):
    shell: EnvironmentShellInfo
    cwd: Nullable[PathUri]


EnvironmentStatusKind = TypeAliasType("EnvironmentStatusKind", Literal["ready", "pending", "disconnected", "unknown"])


class EnvironmentStatusParams(TypedDict):
    environmentId: str


class EnvironmentStatusResponse(TypedDict):
    status: EnvironmentStatusKind
    error: NotRequired[Omitted[str]]


class GatewayOAuthCancelResponse(TypedDict):
    pass


GatewayOAuthStatus = TypeAliasType("GatewayOAuthStatus", Literal["notReady", "started", "succeeded", "failed"])


class GatewayOAuthChangedNotification(TypedDict):
    loginId: Nullable[str]
    authUrl: Nullable[str]
    providerId: str
    status: GatewayOAuthStatus
    error: Nullable[str]


class ConfigServerGatewayOAuthTarget(TypedDict):
    kind: Literal["configServer"]


GatewayOAuthTarget = TypeAliasType("GatewayOAuthTarget", ConfigServerGatewayOAuthTarget)


class GatewayOAuthLoginParams(TypedDict, total=False):
    modelProvider: str | None
    target: GatewayOAuthTarget | None
    deviceAuth: bool


class GatewayOAuthPrompt(TypedDict):
    loginId: str
    verificationUrl: str
    userCode: str


class GatewayOAuthLoginResponse(TypedDict):
    prompt: Nullable[GatewayOAuthPrompt]


class GatewayOAuthReadParams(TypedDict, total=False):
    modelProvider: str | None


class GatewayOAuthReadResponse(TypedDict):
    providerId: str
    providerName: str
    required: bool
    supportsDeviceAuth: NotRequired[bool]
    status: Nullable[GatewayOAuthStatus]
    error: Nullable[str]


class GcpSetupParams(TypedDict, total=False):
    projectId: Required[str]
    location: str | None
    credentialFile: str | None


class GcpSetupResponse(TypedDict):
    pass


class GetAccountSecuritySetupResponse(TypedDict):
    notice: Nullable[AccountSecuritySetupNotice]


class McpServerEventNotification(TypedDict):
    method: str
    params: Any


class McpServerEventStreamNotification(TypedDict):
    subscriptionId: str
    notification: McpServerEventNotification


class McpServerEventStreamStartParams(TypedDict):
    threadId: str
    server: str
    subscriptionId: str
    name: str
    arguments: Any
    _meta: NotRequired[Any]


class McpServerEventStreamStartResponse(TypedDict):
    pass


class McpServerEventStreamStopParams(TypedDict):
    subscriptionId: str


class McpServerEventStreamStopResponse(TypedDict):
    pass


class RemoteControlClient(TypedDict):
    clientId: str
    displayName: Nullable[str]
    deviceType: Nullable[str]
    platform: Nullable[str]
    osVersion: Nullable[str]
    deviceModel: Nullable[str]
    appVersion: Nullable[str]
    lastSeenAt: Nullable[BigInt]


RemoteControlClientConnectionAudience = TypeAliasType(
    "RemoteControlClientConnectionAudience", Literal["remote_control_client_websocket"]
)


RemoteControlClientEnrollmentAudience = TypeAliasType(
    "RemoteControlClientEnrollmentAudience", Literal["remote_control_client_enrollment"]
)


RemoteControlClientsListOrder = TypeAliasType("RemoteControlClientsListOrder", Literal["asc", "desc"])


class RemoteControlClientsListParams(TypedDict, total=False):
    environmentId: Required[str]
    cursor: str | None
    limit: U32 | None
    order: RemoteControlClientsListOrder | None


class RemoteControlClientsListResponse(TypedDict):
    data: list[RemoteControlClient]
    nextCursor: Nullable[str]


class RemoteControlClientsRevokeParams(TypedDict):
    environmentId: str
    clientId: str


class RemoteControlClientsRevokeResponse(TypedDict):
    pass


RemoteControlConnectionStatus = TypeAliasType(
    "RemoteControlConnectionStatus", Literal["disabled", "connecting", "connected", "errored"]
)


class RemoteControlDisableParams(TypedDict, total=False):
    ephemeral: bool


class RemoteControlDisableResponse(TypedDict):
    status: RemoteControlConnectionStatus
    serverName: str
    installationId: str
    environmentId: Nullable[str]


class RemoteControlEnableParams(TypedDict, total=False):
    ephemeral: bool


class RemoteControlEnableResponse(TypedDict):
    status: RemoteControlConnectionStatus
    serverName: str
    installationId: str
    environmentId: Nullable[str]


class RemoteControlPairingStartParams(TypedDict, total=False):
    manualCode: bool


class RemoteControlPairingStartResponse(TypedDict):
    pairingCode: str
    manualPairingCode: Nullable[str]
    environmentId: str
    expiresAt: BigInt


class RemoteControlPairingStatusParams(TypedDict, total=False):
    pairingCode: str | None
    manualPairingCode: str | None


class RemoteControlPairingStatusResponse(TypedDict):
    claimed: bool


class RemoteControlStatusChangedNotification(TypedDict):
    status: RemoteControlConnectionStatus
    serverName: str
    installationId: str
    environmentId: Nullable[str]


class RemoteControlStatusReadResponse(TypedDict):
    status: RemoteControlConnectionStatus
    serverName: str
    installationId: str
    environmentId: Nullable[str]


UserVerificationBiometricType = TypeAliasType("UserVerificationBiometricType", Literal["fingerprint"])


@closed
class UserVerificationCancelParams(TypedDict):
    requestId: RequestId


class UserVerificationCancelResponse(TypedDict):
    pass


UserVerificationCancellationReason = TypeAliasType(
    "UserVerificationCancellationReason", Literal["userCancelled", "interrupted"]
)


@closed
class UserVerificationDeleteParams(TypedDict):
    pass


class UserVerificationDeleteResponse(TypedDict):
    pass


@closed
class UserVerificationEnrollParams(TypedDict):
    pass


class UserVerificationEnrollResponse(TypedDict):
    credentialId: str
    algorithm: Nullable[str]
    publicKey: Nullable[str]


UserVerificationFailureReason = TypeAliasType(
    "UserVerificationFailureReason", Literal["authenticationFailed", "timeout", "providerError", "serviceError"]
)


UserVerificationInvalidRequestReason = TypeAliasType("UserVerificationInvalidRequestReason", Literal["invalidParams"])


UserVerificationUnavailableReason = TypeAliasType(
    "UserVerificationUnavailableReason", Literal["credentialMissing", "biometricsUnavailable", "providerUnavailable"]
)


@closed
class InvalidRequestUserVerificationErrorDetails(TypedDict):
    type: Literal["invalidRequest"]
    reason: UserVerificationInvalidRequestReason


@closed
class UnavailableUserVerificationErrorDetails(TypedDict):
    type: Literal["unavailable"]
    reason: UserVerificationUnavailableReason


@closed
class CancelledUserVerificationErrorDetails(TypedDict):
    type: Literal["cancelled"]
    reason: UserVerificationCancellationReason


@closed
class FailedUserVerificationErrorDetails(TypedDict):
    type: Literal["failed"]
    reason: UserVerificationFailureReason


UserVerificationErrorDetails = TypeAliasType(
    "UserVerificationErrorDetails",
    InvalidRequestUserVerificationErrorDetails
    | UnavailableUserVerificationErrorDetails
    | CancelledUserVerificationErrorDetails
    | FailedUserVerificationErrorDetails,
)


@closed
class UserVerificationProof(TypedDict):
    credentialId: str
    signature: str


@closed
class UserVerificationRpcError(TypedDict):
    code: int
    message: str
    data: UserVerificationErrorDetails


@closed
class UserVerificationStatusParams(TypedDict):
    pass


class UserVerificationStatusResponse(TypedDict):
    credentialId: Nullable[str]
    unavailableReason: Nullable[UserVerificationUnavailableReason]
    unavailableMessage: Nullable[str]


@closed
class UserVerificationVerifyParams(TypedDict):
    challenge: str
    title: str
    description: str


class UserVerificationVerifyResponse(TypedDict):
    proof: UserVerificationProof
    biometricType: Nullable[UserVerificationBiometricType]


WindowsSandboxReadiness = TypeAliasType("WindowsSandboxReadiness", Literal["ready", "notConfigured", "updateRequired"])


class WindowsSandboxReadinessResponse(TypedDict):
    status: WindowsSandboxReadiness


WindowsSandboxSetupMode = TypeAliasType("WindowsSandboxSetupMode", Literal["elevated", "unelevated"])


class WindowsSandboxSetupCompletedNotification(TypedDict):
    mode: WindowsSandboxSetupMode
    success: bool
    error: Nullable[str]


class WindowsSandboxSetupStartParams(TypedDict):
    mode: WindowsSandboxSetupMode
    cwd: NotRequired[AbsolutePathBuf | None]


class WindowsSandboxSetupStartResponse(TypedDict):
    started: bool


class WindowsWorldWritableWarningNotification(TypedDict):
    samplePaths: list[str]
    extraCount: U64
    failedScan: bool
