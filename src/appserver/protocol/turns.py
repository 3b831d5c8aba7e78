"""Turns: starting, steering and ending them."""

from typing import Annotated, Any, Literal, NotRequired, Required

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import (
    AbsolutePathBuf,
    LegacyAppPathString,
    Personality,
    ReasoningEffort,
    ReasoningSummary,
)
from appserver.protocol.conversation import FunctionCallOutputBody
from appserver.protocol.fields import EXPERIMENTAL, U16, Nullable, Opaque, closed
from appserver.protocol.items import ThreadItem
from appserver.protocol.models import CollaborationMode, CyberAccessProgram, MultiAgentMode
from appserver.protocol.permissions import ApprovalsReviewer, AskForApproval, SandboxPolicy
from appserver.protocol.user_input import UserInput

NonSteerableTurnKind = TypeAliasType("NonSteerableTurnKind", Literal["review", "compact"])


class HttpConnectionFailedDetails(TypedDict):
    httpStatusCode: Nullable[U16]


@closed
class HttpConnectionFailedCodexErrorInfo(TypedDict):
    httpConnectionFailed: HttpConnectionFailedDetails


class ResponseStreamConnectionFailedDetails(TypedDict):
    httpStatusCode: Nullable[U16]


@closed
class ResponseStreamConnectionFailedCodexErrorInfo(TypedDict):
    responseStreamConnectionFailed: ResponseStreamConnectionFailedDetails


class ResponseStreamDisconnectedDetails(TypedDict):
    httpStatusCode: Nullable[U16]


@closed
class ResponseStreamDisconnectedCodexErrorInfo(TypedDict):
    responseStreamDisconnected: ResponseStreamDisconnectedDetails


class ResponseTooManyFailedAttemptsDetails(TypedDict):
    httpStatusCode: Nullable[U16]


@closed
class ResponseTooManyFailedAttemptsCodexErrorInfo(TypedDict):
    responseTooManyFailedAttempts: ResponseTooManyFailedAttemptsDetails


class ActiveTurnNotSteerableDetails(TypedDict):
    turnKind: NonSteerableTurnKind


@closed
class ActiveTurnNotSteerableCodexErrorInfo(TypedDict):
    activeTurnNotSteerable: ActiveTurnNotSteerableDetails


CodexErrorInfo = TypeAliasType(
    "CodexErrorInfo",
    Literal[
        "contextWindowExceeded",
        "sessionBudgetExceeded",
        "usageLimitExceeded",
        "apiKeySpendLimitExceeded",
        "projectSpendLimitExceeded",
        "organizationSpendLimitExceeded",
        "rateLimitExceeded",
        "flexUnavailable",
        "serverOverloaded",
        "modelNotFound",
        "policyCapacityUnavailable",
        "cyberPolicy",
        "bioPolicy",
        "misalignmentPolicyViolation",
        "tooManyDenials",
        "internalServerError",
        "unauthorized",
        "badRequest",
        "threadRollbackFailed",
        "sandboxError",
        "other",
        "inferenceHookDenied",
    ]
    | HttpConnectionFailedCodexErrorInfo
    | ResponseStreamConnectionFailedCodexErrorInfo
    | ResponseStreamDisconnectedCodexErrorInfo
    | ResponseTooManyFailedAttemptsCodexErrorInfo
    | ActiveTurnNotSteerableCodexErrorInfo
    | str
    | dict[str, Opaque],
)


class MisalignmentSteer(TypedDict):
    message: str


class MisalignmentErrorDetails(TypedDict):
    errorType: Nullable[str]
    detailedExplanation: Nullable[str]
    steer: Nullable[MisalignmentSteer]
    reviewTarget: NotRequired[str | None]


class TurnError(TypedDict):
    message: str
    codexErrorInfo: Nullable[CodexErrorInfo]
    additionalDetails: Nullable[str]
    misalignment: Nullable[MisalignmentErrorDetails]


class ErrorNotification(TypedDict):
    error: TurnError
    willRetry: bool
    threadId: str
    turnId: str


ReviewDelivery = TypeAliasType("ReviewDelivery", Literal["inline"])


class UncommittedChangesReviewTarget(TypedDict):
    type: Literal["uncommittedChanges"]


class BaseBranchReviewTarget(TypedDict):
    type: Literal["baseBranch"]
    branch: str


class CommitReviewTarget(TypedDict):
    type: Literal["commit"]
    sha: str
    title: Nullable[str]


class CustomReviewTarget(TypedDict):
    type: Literal["custom"]
    instructions: str


ReviewTarget = TypeAliasType(
    "ReviewTarget", UncommittedChangesReviewTarget | BaseBranchReviewTarget | CommitReviewTarget | CustomReviewTarget
)


class ReviewStartParams(TypedDict):
    threadId: str
    target: ReviewTarget
    # Codex 0.129 took `detached`, and its clients still send it.
    delivery: NotRequired[ReviewDelivery | SkipJsonSchema[Literal["detached"]] | None]


TurnItemsView = TypeAliasType("TurnItemsView", Literal["notLoaded", "summary", "full"])


TurnStatus = TypeAliasType("TurnStatus", Literal["completed", "interrupted", "failed", "inProgress"])


class Turn(TypedDict):
    id: str
    rootTurnId: Nullable[str]
    items: list[ThreadItem]
    itemsView: Annotated[TurnItemsView, Field(default="full")]
    status: TurnStatus
    error: Nullable[TurnError]
    startedAt: Nullable[int]
    completedAt: Nullable[int]
    durationMs: Nullable[int]


class ReviewStartResponse(TypedDict):
    turn: Turn
    reviewThreadId: str


class TokenUsageBreakdown(TypedDict):
    totalTokens: int
    inputTokens: int
    cachedInputTokens: int
    cacheWriteInputTokens: Annotated[int, Field(default=0)]
    outputTokens: int
    reasoningOutputTokens: int


class ThreadTokenUsage(TypedDict):
    total: TokenUsageBreakdown
    last: TokenUsageBreakdown
    modelContextWindow: Nullable[int]


class ThreadTokenUsageUpdatedNotification(TypedDict):
    threadId: str
    turnId: str
    tokenUsage: ThreadTokenUsage


class TurnCompletedNotification(TypedDict):
    threadId: str
    turn: Turn


class TurnDiffUpdatedNotification(TypedDict):
    threadId: str
    turnId: str
    diff: str


class TurnEnvironmentParams(TypedDict):
    environmentId: str
    cwd: LegacyAppPathString
    runtimeWorkspaceRoots: NotRequired[list[LegacyAppPathString] | None]


class TurnInterruptParams(TypedDict):
    threadId: str
    turnId: str


class TurnInterruptResponse(TypedDict):
    pass


class TurnModerationMetadataNotification(TypedDict):
    threadId: str
    turnId: str
    metadata: Any


TurnPlanStepStatus = TypeAliasType("TurnPlanStepStatus", Literal["pending", "inProgress", "completed"])


class TurnPlanStep(TypedDict):
    step: str
    status: TurnPlanStepStatus


class TurnPlanUpdatedNotification(TypedDict):
    threadId: str
    turnId: str
    explanation: Nullable[str]
    plan: list[TurnPlanStep]


@closed
class TurnSettingsUpdateParams(TypedDict, total=False):
    threadId: Required[str]
    turnId: Required[str]
    approvalsReviewer: ApprovalsReviewer | None
    environments: list[TurnEnvironmentParams] | None
    model: str | None
    effort: ReasoningEffort | None
    summary: ReasoningSummary | None
    serviceTier: str | None


TurnSettingsUpdateStatus = TypeAliasType("TurnSettingsUpdateStatus", Literal["applied", "targetUnavailable"])


class TurnSettingsUpdateResponse(TypedDict):
    status: TurnSettingsUpdateStatus


AdditionalContextKind = TypeAliasType("AdditionalContextKind", Literal["untrusted", "application"])


class AdditionalContextEntry(TypedDict):
    value: str
    kind: AdditionalContextKind
    name: NotRequired[str | None]


class TurnToolOutput(TypedDict):
    name: str
    namespace: Nullable[str]
    output: FunctionCallOutputBody
    retain: NotRequired[bool]


class TurnStartParams(TypedDict, total=False):
    threadId: Required[str]
    disabledPluginIds: list[str] | None
    clientUserMessageId: str | None
    input: Required[list[UserInput]]
    turnTrigger: str | None
    parentTurnId: str | None
    rootTurnId: str | None
    toolOutput: TurnToolOutput | None
    responsesapiClientMetadata: Annotated[dict[str, str] | None, EXPERIMENTAL]
    responsesapiClientMetadataPatch: Annotated[dict[str, str] | None, EXPERIMENTAL]
    additionalContext: Annotated[dict[str, AdditionalContextEntry] | None, EXPERIMENTAL]
    environments: Annotated[list[TurnEnvironmentParams] | None, EXPERIMENTAL]
    cwd: str | None
    runtimeWorkspaceRoots: Annotated[list[AbsolutePathBuf] | None, EXPERIMENTAL]
    approvalPolicy: AskForApproval | None
    approvalsReviewer: ApprovalsReviewer | None
    sandboxPolicy: SandboxPolicy | None
    permissions: Annotated[str | None, EXPERIMENTAL]
    model: str | None
    serviceTier: str | None
    serviceTierForTurn: str | None
    effort: ReasoningEffort | None
    summary: ReasoningSummary | None
    personality: Personality | None
    outputSchema: Any
    collaborationMode: Annotated[CollaborationMode | None, EXPERIMENTAL]
    multiAgentMode: Annotated[MultiAgentMode | None, EXPERIMENTAL]
    cyberAccessProgram: Annotated[CyberAccessProgram | None, EXPERIMENTAL]


class TurnStartResponse(TypedDict):
    turn: Turn


class TurnStartedNotification(TypedDict):
    threadId: str
    turn: Turn


class TurnSteerParams(TypedDict, total=False):
    threadId: Required[str]
    clientUserMessageId: str | None
    input: Required[list[UserInput]]
    responsesapiClientMetadata: Annotated[dict[str, str] | None, EXPERIMENTAL]
    responsesapiClientMetadataPatch: Annotated[dict[str, str] | None, EXPERIMENTAL]
    additionalContext: Annotated[dict[str, AdditionalContextEntry] | None, EXPERIMENTAL]
    expectedTurnId: Required[str]


class TurnSteerResponse(TypedDict):
    turnId: str
