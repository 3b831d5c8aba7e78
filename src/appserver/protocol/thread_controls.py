"""Goals, the queue, settings and other controls of a live thread."""

from typing import Annotated, Literal, NotRequired, Required

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import (
    AbsolutePathBuf,
    LegacyAppPathString,
    Personality,
    ReasoningEffort,
    ReasoningSummary,
    RequestId,
)
from appserver.protocol.fields import EXPERIMENTAL, U32, BigInt, BigU64, Nullable, closed
from appserver.protocol.models import CollaborationMode, MultiAgentMode
from appserver.protocol.permissions import ActivePermissionProfile, ApprovalsReviewer, AskForApproval, SandboxPolicy
from appserver.protocol.threads import ThreadEnvironment, ThreadSource
from appserver.protocol.turns import Turn, TurnEnvironmentParams
from appserver.protocol.user_input import UserInput


class ThreadBackgroundTerminal(TypedDict):
    itemId: str
    processId: str
    command: str
    cwd: LegacyAppPathString
    osPid: Nullable[U32]
    cpuPercent: Nullable[float]
    rssKb: Nullable[BigU64]


class ThreadBackgroundTerminalsCleanParams(TypedDict):
    threadId: str


class ThreadBackgroundTerminalsCleanResponse(TypedDict):
    pass


class ThreadBackgroundTerminalsListParams(TypedDict, total=False):
    threadId: Required[str]
    cursor: str | None
    limit: U32 | None


class ThreadBackgroundTerminalsListResponse(TypedDict):
    data: list[ThreadBackgroundTerminal]
    nextCursor: Nullable[str]


class ThreadBackgroundTerminalsTerminateParams(TypedDict):
    threadId: str
    processId: str


class ThreadBackgroundTerminalsTerminateResponse(TypedDict):
    terminated: bool


class ThreadCompactStartParams(TypedDict):
    threadId: str


class ThreadCompactStartResponse(TypedDict):
    pass


class ThreadDecrementElicitationParams(TypedDict):
    threadId: str


class ThreadDecrementElicitationResponse(TypedDict):
    count: BigInt
    paused: bool


ThreadGoalStatus = TypeAliasType(
    "ThreadGoalStatus", Literal["active", "paused", "blocked", "usageLimited", "budgetLimited", "complete"]
)


class ThreadGoal(TypedDict):
    threadId: str
    objective: str
    status: ThreadGoalStatus
    tokenBudget: Nullable[int]
    tokensUsed: int
    timeUsedSeconds: int
    createdAt: int
    updatedAt: int


ThreadGoalMutationOrigin = TypeAliasType("ThreadGoalMutationOrigin", Literal["user", "automatic"])


class ThreadGoalClearParams(TypedDict):
    threadId: str
    origin: NotRequired[ThreadGoalMutationOrigin | None]


class ThreadGoalClearResponse(TypedDict):
    cleared: bool


class ThreadGoalClearedNotification(TypedDict):
    threadId: str


class ThreadGoalGetParams(TypedDict):
    threadId: str


class ThreadGoalGetResponse(TypedDict):
    goal: Nullable[ThreadGoal]


class ThreadGoalSetParams(TypedDict, total=False):
    threadId: Required[str]
    origin: ThreadGoalMutationOrigin | None
    objective: str | None
    status: ThreadGoalStatus | None
    tokenBudget: int | None


class ThreadGoalSetResponse(TypedDict):
    goal: ThreadGoal


class ThreadGoalUpdatedNotification(TypedDict):
    threadId: str
    turnId: Nullable[str]
    goal: ThreadGoal


class ThreadIncrementElicitationParams(TypedDict):
    threadId: str


class ThreadIncrementElicitationResponse(TypedDict):
    count: BigInt
    paused: bool


class ThreadPredictionRequestParams(TypedDict):
    threadId: str
    sourceTurnId: str


class ThreadPredictionRequestResponse(TypedDict):
    pass


class CompletedThreadPredictionResult(TypedDict):
    type: Literal["completed"]
    text: Nullable[str]


class FailedThreadPredictionResult(TypedDict):
    type: Literal["failed"]


ThreadPredictionResult = TypeAliasType(
    "ThreadPredictionResult", CompletedThreadPredictionResult | FailedThreadPredictionResult
)


class ThreadPredictionUpdatedNotification(TypedDict):
    threadId: str
    sourceTurnId: str
    result: ThreadPredictionResult


class ThreadPrepareApprovedPlanParams(TypedDict):
    threadId: str
    markdown: str
    attachmentPath: NotRequired[str | None]


class ThreadPrepareApprovedPlanResponse(TypedDict):
    prompt: str


class ThreadQueueAddParams(TypedDict):
    threadId: str
    input: list[UserInput]
    clientUserMessageId: str
    responsesapiClientMetadata: NotRequired[dict[str, str] | None]


class QueuedSubmission(TypedDict):
    id: str
    input: list[UserInput]
    clientUserMessageId: str
    responsesapiClientMetadata: Nullable[dict[str, str]]


class ThreadQueueAddResponse(TypedDict):
    queuedSubmission: QueuedSubmission


class ThreadQueueChangedNotification(TypedDict):
    threadId: str


class ThreadQueueDeleteParams(TypedDict):
    threadId: str
    queuedSubmissionId: str


class ThreadQueueDeleteResponse(TypedDict):
    deleted: bool


class ThreadQueueListParams(TypedDict, total=False):
    threadId: Required[str]
    cursor: str | None
    limit: U32 | None


class ThreadQueueListResponse(TypedDict):
    data: list[QueuedSubmission]
    nextCursor: Nullable[str]


class ThreadQueueReorderParams(TypedDict):
    threadId: str
    queuedSubmissionIds: list[str]


class ThreadQueueReorderResponse(TypedDict):
    pass


class ThreadQueueStartParams(TypedDict):
    threadId: str
    queuedSubmissionId: NotRequired[str | None]


class ThreadQueueStartResponse(TypedDict):
    turn: Turn


class ThreadQueueUpdateParams(TypedDict):
    threadId: str
    queuedSubmissionId: str
    input: list[UserInput]
    responsesapiClientMetadata: NotRequired[dict[str, str] | None]


class ThreadQueueUpdateResponse(TypedDict):
    queuedSubmission: QueuedSubmission


@closed
class ThreadSampleCancelParams(TypedDict):
    requestId: RequestId


class ThreadSampleCancelResponse(TypedDict):
    pass


class ThreadSampleParams(TypedDict, total=False):
    threadId: Required[str]
    expectedTurnId: Required[str]
    allowInProgressTurn: bool
    prompt: Required[str]
    model: str | None
    effort: ReasoningEffort | None
    threadSource: ThreadSource | None
    turnTrigger: str | None
    responsesapiClientMetadata: dict[str, str] | None
    disableMcp: bool
    interruptOnCancel: bool | None


class ThreadSampleResponse(TypedDict):
    sourceTurnId: str
    responseId: str
    text: Nullable[str]
    inputTokens: Nullable[BigInt]
    cachedInputTokens: Nullable[BigInt]
    outputTokens: Nullable[BigInt]


class ThreadSettings(TypedDict):
    disabledPluginIds: Annotated[list[str], Field(default=[])]
    cwd: AbsolutePathBuf
    environments: Annotated[Nullable[list[ThreadEnvironment]], EXPERIMENTAL]
    approvalPolicy: AskForApproval
    approvalsReviewer: ApprovalsReviewer
    sandboxPolicy: SandboxPolicy
    activePermissionProfile: Nullable[ActivePermissionProfile]
    model: str
    modelProvider: str
    serviceTier: Nullable[str]
    effort: Nullable[ReasoningEffort]
    summary: Nullable[ReasoningSummary]
    collaborationMode: CollaborationMode
    multiAgentMode: Annotated[MultiAgentMode, Field(default="explicitRequestOnly"), EXPERIMENTAL]
    personality: Nullable[Personality]


class ThreadSettingsUpdateParams(TypedDict, total=False):
    threadId: Required[str]
    disabledPluginIds: list[str] | None
    cwd: str | None
    environments: list[TurnEnvironmentParams] | None
    approvalPolicy: AskForApproval | None
    approvalsReviewer: ApprovalsReviewer | None
    sandboxPolicy: SandboxPolicy | None
    permissions: str | None
    model: str | None
    serviceTier: str | None
    effort: ReasoningEffort | None
    summary: ReasoningSummary | None
    collaborationMode: CollaborationMode | None
    multiAgentMode: MultiAgentMode | None
    personality: Personality | None


class ThreadSettingsUpdateResponse(TypedDict):
    pass


class ThreadSettingsUpdatedNotification(TypedDict):
    threadId: str
    threadSettings: ThreadSettings


class ThreadShellCommandParams(TypedDict):
    threadId: str
    command: str
    timeoutMs: NotRequired[int | None]


class ThreadShellCommandResponse(TypedDict):
    pass


class ThreadUsageBreakdownGroup(TypedDict):
    model: Nullable[str]
    reasoningEffort: Nullable[str]
    speed: Nullable[str]
    estimatedUsageCreditsMicros: BigInt
    netNewInputTokens: Nullable[BigInt]
    cachedInputTokens: Nullable[BigInt]
    inputTokens: Nullable[BigInt]
    outputTokens: Nullable[BigInt]
    totalTokens: Nullable[BigInt]


class ThreadUsage(TypedDict):
    threadId: str
    estimatedUsageCreditsMicros: BigInt
    estimatedUsageUsdMicros: Nullable[BigInt]
    nativeUsageUsdMicros: NotRequired[BigInt | None]
    groups: list[ThreadUsageBreakdownGroup]
