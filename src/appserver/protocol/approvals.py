"""Questions that the server asks its client."""

from typing import Annotated, Any, Literal, NotRequired, Required

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import LegacyAppPathString, RequestId, ThreadId
from appserver.protocol.fields import EXPERIMENTAL, U64, Nullable, Omitted, closed
from appserver.protocol.items import CommandAction, DynamicToolCallOutputContentItem
from appserver.protocol.permissions import (
    AdditionalPermissionProfile,
    GrantedPermissionProfile,
    NetworkApprovalContext,
    NetworkPolicyAmendment,
    RequestPermissionProfile,
)


class AddFileChange(TypedDict):
    type: Literal["add"]
    content: str


class DeleteFileChange(TypedDict):
    type: Literal["delete"]
    content: str


class UpdateFileChange(TypedDict):
    type: Literal["update"]
    unified_diff: str
    move_path: Nullable[str]


FileChange = TypeAliasType("FileChange", AddFileChange | DeleteFileChange | UpdateFileChange)


class ApplyPatchApprovalParams(TypedDict):
    conversationId: ThreadId
    callId: str
    fileChanges: dict[str, FileChange]
    reason: Nullable[str]
    grantRoot: Nullable[str]


class ApprovedExecpolicyAmendmentDetails(TypedDict):
    proposed_execpolicy_amendment: list[str]


@closed
class ApprovedExecpolicyAmendmentReviewDecision(TypedDict):
    approved_execpolicy_amendment: ApprovedExecpolicyAmendmentDetails


class NetworkPolicyAmendmentDetails(TypedDict):
    network_policy_amendment: NetworkPolicyAmendment


@closed
class NetworkPolicyAmendmentReviewDecision(TypedDict):
    network_policy_amendment: NetworkPolicyAmendmentDetails


class DeniedDetails(TypedDict):
    rejection: str


@closed
class DeniedReviewDecision(TypedDict):
    denied: DeniedDetails


ReviewDecision = TypeAliasType(
    "ReviewDecision",
    Literal["approved", "approved_for_session", "approved_mcp_policy_amendment", "timed_out", "abort"]
    | ApprovedExecpolicyAmendmentReviewDecision
    | NetworkPolicyAmendmentReviewDecision
    | DeniedReviewDecision,
)


class ApplyPatchApprovalResponse(TypedDict):
    decision: ReviewDecision


class AttestationGenerateParams(TypedDict):
    pass


class AttestationGenerateResponse(TypedDict):
    token: str


class AcceptWithExecpolicyAmendmentDetails(TypedDict):
    execpolicy_amendment: list[str]


@closed
class AcceptWithExecpolicyAmendmentCommandExecutionApprovalDecision(TypedDict):
    acceptWithExecpolicyAmendment: AcceptWithExecpolicyAmendmentDetails


class ApplyNetworkPolicyAmendmentDetails(TypedDict):
    network_policy_amendment: NetworkPolicyAmendment


@closed
class ApplyNetworkPolicyAmendmentCommandExecutionApprovalDecision(TypedDict):
    applyNetworkPolicyAmendment: ApplyNetworkPolicyAmendmentDetails


CommandExecutionApprovalDecision = TypeAliasType(
    "CommandExecutionApprovalDecision",
    Literal["accept", "acceptForSession", "decline", "cancel"]
    | AcceptWithExecpolicyAmendmentCommandExecutionApprovalDecision
    | ApplyNetworkPolicyAmendmentCommandExecutionApprovalDecision,
)


CommandExecutionApprovalKind = TypeAliasType(
    "CommandExecutionApprovalKind", Literal["command", "writeStdin", "humanCommand"]
)


class CommandExecutionRequestApprovalParams(TypedDict, total=False):
    kind: Required[Annotated[CommandExecutionApprovalKind, Field(default="command")]]
    threadId: Required[str]
    turnId: Required[str]
    itemId: Required[str]
    startedAtMs: Required[int]
    approvalId: str | None
    environmentId: Required[Nullable[str]]
    reason: str | None
    networkApprovalContext: NetworkApprovalContext | None
    command: str | None
    cwd: LegacyAppPathString | None
    commandActions: list[CommandAction] | None
    additionalPermissions: Annotated[AdditionalPermissionProfile | None, EXPERIMENTAL]
    proposedExecpolicyAmendment: list[str] | None
    proposedNetworkPolicyAmendments: list[NetworkPolicyAmendment] | None
    availableDecisions: Annotated[list[CommandExecutionApprovalDecision] | None, EXPERIMENTAL]


class CommandExecutionRequestApprovalResponse(TypedDict):
    decision: CommandExecutionApprovalDecision


class DynamicToolCallParams(TypedDict):
    threadId: str
    turnId: str
    callId: str
    namespace: Nullable[str]
    tool: str
    arguments: Any


class DynamicToolCallResponse(TypedDict):
    contentItems: list[DynamicToolCallOutputContentItem]
    success: bool


class ReadParsedCommand(TypedDict):
    type: Literal["read"]
    cmd: str
    name: str
    path: str


class ListFilesParsedCommand(TypedDict):
    type: Literal["list_files"]
    cmd: str
    path: Nullable[str]


class SearchParsedCommand(TypedDict):
    type: Literal["search"]
    cmd: str
    query: Nullable[str]
    path: Nullable[str]


class UnknownParsedCommand(TypedDict):
    type: Literal["unknown"]
    cmd: str


ParsedCommand = TypeAliasType(
    "ParsedCommand", ReadParsedCommand | ListFilesParsedCommand | SearchParsedCommand | UnknownParsedCommand
)


class ExecCommandApprovalParams(TypedDict):
    conversationId: ThreadId
    callId: str
    approvalId: Nullable[str]
    command: list[str]
    cwd: str
    reason: Nullable[str]
    parsedCmd: list[ParsedCommand]


class ExecCommandApprovalResponse(TypedDict):
    decision: ReviewDecision


class FileChangeRequestApprovalParams(TypedDict):
    threadId: str
    turnId: str
    itemId: str
    startedAtMs: int
    reason: NotRequired[str | None]
    grantRoot: NotRequired[str | None]


FileChangeApprovalDecision = TypeAliasType(
    "FileChangeApprovalDecision", Literal["accept", "acceptForSession", "decline", "cancel"]
)


class FileChangeRequestApprovalResponse(TypedDict):
    decision: FileChangeApprovalDecision


class PermissionsRequestApprovalParams(TypedDict):
    threadId: str
    turnId: str
    itemId: str
    environmentId: Nullable[str]
    startedAtMs: int
    cwd: LegacyAppPathString
    reason: Nullable[str]
    permissions: RequestPermissionProfile


PermissionGrantScope = TypeAliasType("PermissionGrantScope", Literal["turn", "session"])


class PermissionsRequestApprovalResponse(TypedDict):
    permissions: GrantedPermissionProfile
    scope: Annotated[PermissionGrantScope, Field(default="turn")]
    strictAutoReview: NotRequired[Omitted[bool]]


class ServerRequestResolvedNotification(TypedDict):
    threadId: str
    requestId: RequestId


class ToolRequestUserInputAnswer(TypedDict):
    answers: list[str]


class ToolRequestUserInputOption(TypedDict):
    label: str
    description: str


class ToolRequestUserInputQuestion(TypedDict):
    id: str
    header: str
    question: str
    isOther: Annotated[bool, Field(default=False)]
    isSecret: Annotated[bool, Field(default=False)]
    options: Nullable[list[ToolRequestUserInputOption]]


class ToolRequestUserInputParams(TypedDict):
    threadId: str
    turnId: str
    itemId: str
    questions: list[ToolRequestUserInputQuestion]
    isBlocking: bool
    autoResolutionMs: Nullable[U64]


class ToolRequestUserInputResponse(TypedDict):
    answers: dict[str, ToolRequestUserInputAnswer]
