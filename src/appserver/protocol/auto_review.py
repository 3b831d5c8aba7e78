"""Approvals that a model judges."""

from typing import Any, Literal

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import AbsolutePathBuf, LegacyAppPathString
from appserver.protocol.fields import U16, Nullable
from appserver.protocol.permissions import NetworkApprovalProtocol, RequestPermissionProfile

GuardianApprovalReviewStatus = TypeAliasType(
    "GuardianApprovalReviewStatus", Literal["inProgress", "approved", "denied", "timedOut", "aborted"]
)


GuardianRiskLevel = TypeAliasType("GuardianRiskLevel", Literal["low", "medium", "high", "critical"])


GuardianUserAuthorization = TypeAliasType("GuardianUserAuthorization", Literal["unknown", "low", "medium", "high"])


class GuardianApprovalReview(TypedDict):
    status: GuardianApprovalReviewStatus
    riskLevel: Nullable[GuardianRiskLevel]
    userAuthorization: Nullable[GuardianUserAuthorization]
    rationale: Nullable[str]


GuardianCommandSource = TypeAliasType("GuardianCommandSource", Literal["shell", "unifiedExec"])


class CommandGuardianApprovalReviewAction(TypedDict):
    type: Literal["command"]
    source: GuardianCommandSource
    command: str
    cwd: LegacyAppPathString


class ExecveGuardianApprovalReviewAction(TypedDict):
    type: Literal["execve"]
    source: GuardianCommandSource
    program: str
    argv: list[str]
    cwd: AbsolutePathBuf


class WriteStdinGuardianApprovalReviewAction(TypedDict):
    type: Literal["writeStdin"]
    approvalId: str
    processId: str
    stdin: str
    cwd: LegacyAppPathString


class ApplyPatchGuardianApprovalReviewAction(TypedDict):
    type: Literal["applyPatch"]
    cwd: LegacyAppPathString
    files: list[LegacyAppPathString]


class NetworkAccessGuardianApprovalReviewAction(TypedDict):
    type: Literal["networkAccess"]
    target: str
    host: str
    protocol: NetworkApprovalProtocol
    port: U16


class McpToolCallGuardianApprovalReviewAction(TypedDict):
    type: Literal["mcpToolCall"]
    server: str
    toolName: str
    connectorId: Nullable[str]
    connectorName: Nullable[str]
    toolTitle: Nullable[str]


class RequestPermissionsGuardianApprovalReviewAction(TypedDict):
    type: Literal["requestPermissions"]
    reason: Nullable[str]
    permissions: RequestPermissionProfile


GuardianApprovalReviewAction = TypeAliasType(
    "GuardianApprovalReviewAction",
    CommandGuardianApprovalReviewAction
    | ExecveGuardianApprovalReviewAction
    | WriteStdinGuardianApprovalReviewAction
    | ApplyPatchGuardianApprovalReviewAction
    | NetworkAccessGuardianApprovalReviewAction
    | McpToolCallGuardianApprovalReviewAction
    | RequestPermissionsGuardianApprovalReviewAction,
)


GuardianAssessmentOutcome = TypeAliasType("GuardianAssessmentOutcome", Literal["allow", "deny"])


class GuardianWarningNotification(TypedDict):
    threadId: str
    message: str


AutoReviewDecisionSource = TypeAliasType("AutoReviewDecisionSource", Literal["agent"])


class ItemGuardianApprovalReviewCompletedNotification(TypedDict):
    threadId: str
    turnId: str
    startedAtMs: int
    completedAtMs: int
    reviewId: str
    targetItemId: Nullable[str]
    decisionSource: AutoReviewDecisionSource
    review: GuardianApprovalReview
    action: GuardianApprovalReviewAction


class ItemGuardianApprovalReviewStartedNotification(TypedDict):
    threadId: str
    turnId: str
    startedAtMs: int
    reviewId: str
    targetItemId: Nullable[str]
    review: GuardianApprovalReview
    action: GuardianApprovalReviewAction


class StrictReviewRequiredNotification(TypedDict):
    threadId: str
    turnId: str
    startedAtMs: int


class ThreadApproveGuardianDeniedActionParams(TypedDict):
    threadId: str
    event: Any


class ThreadApproveGuardianDeniedActionResponse(TypedDict):
    pass


class ThreadGuardianAssessment(TypedDict):
    outcome: GuardianAssessmentOutcome
    riskLevel: GuardianRiskLevel
    userAuthorization: GuardianUserAuthorization
    rationale: str


class ThreadGuardianReviewParams(TypedDict):
    threadId: str


class ThreadGuardianReviewResponse(TypedDict):
    callId: str
    assessment: ThreadGuardianAssessment
