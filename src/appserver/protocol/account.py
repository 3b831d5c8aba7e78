"""Accounts, login and usage."""

from typing import Annotated, Any, Literal, NotRequired, Required

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import AuthMode, PlanType
from appserver.protocol.fields import EXPERIMENTAL, I32, BigInt, Nullable
from appserver.protocol.models import BedrockProviderId
from appserver.protocol.thread_controls import ThreadUsage


class ApiKeyAccount(TypedDict):
    type: Literal["apiKey"]


class ChatgptAccount(TypedDict):
    type: Literal["chatgpt"]
    email: str | None
    planType: PlanType
    workspaceName: Nullable[str]


class AmazonBedrockAccount(TypedDict):
    type: Literal["amazonBedrock"]
    usesCodexManagedCredentials: Annotated[bool, Field(default=False)]


class GcpAccount(TypedDict):
    type: Literal["gcp"]


Account = TypeAliasType("Account", ApiKeyAccount | ChatgptAccount | AmazonBedrockAccount | GcpAccount)


DesktopOnboardingEntrypoint = TypeAliasType("DesktopOnboardingEntrypoint", Literal["life_sciences"])


class AccountLoginCompletedNotification(TypedDict):
    loginId: Nullable[str]
    success: bool
    error: Nullable[str]
    onboardingEntrypoint: Nullable[DesktopOnboardingEntrypoint]


class CreditsSnapshot(TypedDict):
    hasCredits: bool
    unlimited: bool
    balance: Nullable[str]


RateLimitReachedType = TypeAliasType(
    "RateLimitReachedType",
    Literal[
        "rate_limit_reached",
        "workspace_owner_credits_depleted",
        "workspace_member_credits_depleted",
        "workspace_owner_usage_limit_reached",
        "workspace_member_usage_limit_reached",
    ],
)


class RateLimitWindow(TypedDict):
    usedPercent: I32
    windowDurationMins: Nullable[int]
    resetsAt: Nullable[int]


class SpendControlLimitSnapshot(TypedDict):
    limit: str
    used: str
    remainingPercent: I32
    resetsAt: int


class RateLimitSnapshot(TypedDict):
    limitId: Nullable[str]
    limitName: Nullable[str]
    normalModelSlug: Nullable[str]
    primary: Nullable[RateLimitWindow]
    secondary: Nullable[RateLimitWindow]
    credits: Nullable[CreditsSnapshot]
    individualLimit: Nullable[SpendControlLimitSnapshot]
    spendControlReached: Nullable[bool]
    planType: Nullable[PlanType]
    rateLimitReachedType: Nullable[RateLimitReachedType]


class AccountRateLimitsUpdatedNotification(TypedDict):
    rateLimits: RateLimitSnapshot


AccountRoutingOverride = TypeAliasType("AccountRoutingOverride", Literal["NO_CONSTRAINT", "us", "us_cr"])


class AccountTokenUsageDailyBucket(TypedDict):
    startDate: str
    tokens: BigInt


class AccountTokenUsageSummary(TypedDict):
    lifetimeTokens: Nullable[BigInt]
    peakDailyTokens: Nullable[BigInt]
    longestRunningTurnSec: Nullable[BigInt]
    currentStreakDays: Nullable[BigInt]
    longestStreakDays: Nullable[BigInt]


AccountUpdateReason = TypeAliasType("AccountUpdateReason", Literal["workspaceRoutingReady", "unknown"])


class AccountUpdatedNotification(TypedDict):
    authMode: Nullable[AuthMode]
    planType: Nullable[PlanType]
    reason: Nullable[AccountUpdateReason]


class AuthRecoveryNotification(TypedDict):
    threadId: str
    turnId: str
    provider: str
    message: str


class CancelLoginAccountParams(TypedDict):
    loginId: str


CancelLoginAccountStatus = TypeAliasType("CancelLoginAccountStatus", Literal["canceled", "notFound"])


class CancelLoginAccountResponse(TypedDict):
    status: CancelLoginAccountStatus


ChatgptAuthTokensRefreshReason = TypeAliasType("ChatgptAuthTokensRefreshReason", Literal["unauthorized"])


class ChatgptAuthTokensRefreshParams(TypedDict):
    reason: ChatgptAuthTokensRefreshReason
    previousAccountId: NotRequired[str | None]


class ChatgptAuthTokensRefreshResponse(TypedDict):
    accessToken: str
    chatgptAccountId: str
    chatgptPlanType: Nullable[str]


ConsumeAccountRateLimitResetCreditOutcome = TypeAliasType(
    "ConsumeAccountRateLimitResetCreditOutcome", Literal["reset", "nothingToReset", "noCredit", "alreadyRedeemed"]
)


class ConsumeAccountRateLimitResetCreditParams(TypedDict):
    idempotencyKey: str
    creditId: NotRequired[str | None]


class ConsumeAccountRateLimitResetCreditResponse(TypedDict):
    outcome: ConsumeAccountRateLimitResetCreditOutcome


class GetAccountParams(TypedDict, total=False):
    refreshToken: bool


class GetAuthStatusParams(TypedDict):
    includeToken: Nullable[bool]
    refreshToken: Nullable[bool]


class GetAuthStatusResponse(TypedDict):
    authMethod: Nullable[AuthMode]
    authToken: Nullable[str]
    requiresOpenaiAuth: Nullable[bool]


class GetAccountRateLimitsParams(TypedDict, total=False):
    supportsLunaReserve: bool
    excludeResetCreditDetails: bool


RateLimitResetCreditStatus = TypeAliasType(
    "RateLimitResetCreditStatus", Literal["available", "redeeming", "redeemed", "unknown"]
)


RateLimitResetType = TypeAliasType("RateLimitResetType", Literal["codexRateLimits", "unknown"])


class RateLimitResetCredit(TypedDict):
    id: str
    resetType: RateLimitResetType
    status: RateLimitResetCreditStatus
    grantedAt: int
    expiresAt: Nullable[int]
    title: Nullable[str]
    description: Nullable[str]


class RateLimitResetCreditsSummary(TypedDict):
    availableCount: BigInt
    credits: Nullable[list[RateLimitResetCredit]]


class GetAccountRateLimitsResponse(TypedDict):
    ordinaryUsageAllowed: Nullable[bool]
    rateLimits: RateLimitSnapshot
    rateLimitsByLimitId: Nullable[dict[str, RateLimitSnapshot]]
    rateLimitResetCredits: Nullable[RateLimitResetCreditsSummary]
    accountId: Nullable[str]
    rateLimitUpsell: Nullable[Any]


class WorkspaceRouting(TypedDict):
    chatgptAccountId: str
    backendOrigin: str
    accountRoutingOverride: AccountRoutingOverride


class GetAccountResponse(TypedDict):
    account: Nullable[Account]
    userId: Nullable[str]
    requiresOpenaiAuth: bool
    workspaceRouting: Annotated[Nullable[WorkspaceRouting], EXPERIMENTAL]


class GetAccountTokenUsageParams(TypedDict, total=False):
    threadId: str | None


class GetAccountTokenUsageResponse(TypedDict):
    summary: AccountTokenUsageSummary
    dailyUsageBuckets: Nullable[list[AccountTokenUsageDailyBucket]]
    threadUsage: NotRequired[ThreadUsage | None]


WorkspaceMessageType = TypeAliasType("WorkspaceMessageType", Literal["headline", "announcement", "unknown"])


class WorkspaceMessage(TypedDict):
    messageId: str
    messageType: WorkspaceMessageType
    messageBody: str
    createdAt: Nullable[int]
    archivedAt: Nullable[int]


class GetWorkspaceMessagesResponse(TypedDict):
    featureEnabled: bool
    messages: list[WorkspaceMessage]


LoginAppBrand = TypeAliasType("LoginAppBrand", Literal["codex", "chatgpt"])


class ApiKeyLoginAccountParams(TypedDict):
    type: Literal["apiKey"]
    apiKey: str


class ChatgptLoginAccountParams(TypedDict, total=False):
    type: Required[Literal["chatgpt"]]
    codexStreamlinedLogin: bool
    useHostedLoginSuccessPage: bool
    appBrand: LoginAppBrand | None


class ChatgptDeviceCodeLoginAccountParams(TypedDict):
    type: Literal["chatgptDeviceCode"]


class ChatgptAuthTokensLoginAccountParams(TypedDict):
    type: Literal["chatgptAuthTokens"]
    accessToken: str
    chatgptAccountId: str
    chatgptPlanType: NotRequired[str | None]


class AmazonBedrockLoginAccountParams(TypedDict):
    type: Literal["amazonBedrock"]
    apiKey: str
    region: str
    providerId: NotRequired[BedrockProviderId | None]


class AmazonBedrockAccessKeysLoginAccountParams(TypedDict):
    type: Literal["amazonBedrockAccessKeys"]
    accessKeyId: str
    secretAccessKey: str
    sessionToken: NotRequired[str | None]
    region: str
    providerId: NotRequired[BedrockProviderId | None]


LoginAccountParams = TypeAliasType(
    "LoginAccountParams",
    ApiKeyLoginAccountParams
    | ChatgptLoginAccountParams
    | ChatgptDeviceCodeLoginAccountParams
    | ChatgptAuthTokensLoginAccountParams
    | AmazonBedrockLoginAccountParams
    | AmazonBedrockAccessKeysLoginAccountParams,
)


class ApiKeyLoginAccountResponse(TypedDict):
    type: Literal["apiKey"]


class ChatgptLoginAccountResponse(TypedDict):
    type: Literal["chatgpt"]
    loginId: str
    authUrl: str


class ChatgptDeviceCodeLoginAccountResponse(TypedDict):
    type: Literal["chatgptDeviceCode"]
    loginId: str
    verificationUrl: str
    userCode: str


class ChatgptAuthTokensLoginAccountResponse(TypedDict):
    type: Literal["chatgptAuthTokens"]


class AmazonBedrockLoginAccountResponse(TypedDict):
    type: Literal["amazonBedrock"]


LoginAccountResponse = TypeAliasType(
    "LoginAccountResponse",
    ApiKeyLoginAccountResponse
    | ChatgptLoginAccountResponse
    | ChatgptDeviceCodeLoginAccountResponse
    | ChatgptAuthTokensLoginAccountResponse
    | AmazonBedrockLoginAccountResponse,
)


class LogoutAccountResponse(TypedDict):
    pass


AddCreditsNudgeCreditType = TypeAliasType("AddCreditsNudgeCreditType", Literal["credits", "usage_limit"])


class SendAddCreditsNudgeEmailParams(TypedDict):
    creditType: AddCreditsNudgeCreditType


AddCreditsNudgeEmailStatus = TypeAliasType("AddCreditsNudgeEmailStatus", Literal["sent", "cooldown_active"])


class SendAddCreditsNudgeEmailResponse(TypedDict):
    status: AddCreditsNudgeEmailStatus
