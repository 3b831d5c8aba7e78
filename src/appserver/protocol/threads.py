"""Threads: opening them and their live state."""

from typing import Annotated, Any, Literal, NotRequired, Required

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import (
    AbsolutePathBuf,
    LegacyAppPathString,
    Personality,
    ReasoningEffort,
    SortDirection,
    ThreadId,
)
from appserver.protocol.conversation import ResponseItem
from appserver.protocol.fields import EXPERIMENTAL, I32, U32, Nullable, closed
from appserver.protocol.models import CollaborationMode, MultiAgentMode
from appserver.protocol.permissions import (
    ActivePermissionProfile,
    ApprovalsReviewer,
    AskForApproval,
    SandboxMode,
    SandboxPolicy,
)
from appserver.protocol.turns import Turn, TurnEnvironmentParams, TurnItemsView


class GitInfo(TypedDict):
    sha: Nullable[str]
    branch: Nullable[str]
    originUrl: Nullable[str]


AgentPath = TypeAliasType("AgentPath", str)


class ThreadSpawnDetails(TypedDict):
    parent_thread_id: ThreadId
    depth: I32
    agent_path: Nullable[AgentPath]
    agent_nickname: Nullable[str]
    agent_role: Nullable[str]


@closed
class ThreadSpawnSubAgentSource(TypedDict):
    thread_spawn: ThreadSpawnDetails


@closed
class OtherSubAgentSource(TypedDict):
    other: str


SubAgentSource = TypeAliasType(
    "SubAgentSource",
    Literal["review", "compact", "memory_consolidation"] | ThreadSpawnSubAgentSource | OtherSubAgentSource,
)


@closed
class CustomSessionSource(TypedDict):
    custom: str


@closed
class SubAgentSessionSource(TypedDict):
    subAgent: SubAgentSource


SessionSource = TypeAliasType(
    "SessionSource",
    Literal["cli", "vscode", "exec", "appServer", "unknown"] | CustomSessionSource | SubAgentSessionSource,
)


class ThreadEnvironment(TypedDict):
    environmentId: str
    cwd: LegacyAppPathString
    runtimeWorkspaceRoots: list[LegacyAppPathString]


class ThreadExtra(TypedDict):
    pass


ThreadHistoryMode = TypeAliasType("ThreadHistoryMode", Literal["legacy", "paginated"])


class ThreadSectionAppearance(TypedDict):
    icon: Nullable[str]
    color: Nullable[str]


class ThreadSection(TypedDict):
    id: str
    name: str
    appearance: Nullable[ThreadSectionAppearance]


ThreadSource = TypeAliasType("ThreadSource", str)


ThreadActiveFlag = TypeAliasType("ThreadActiveFlag", Literal["waitingOnApproval", "waitingOnUserInput"])


class NotLoadedThreadStatus(TypedDict):
    type: Literal["notLoaded"]


class IdleThreadStatus(TypedDict):
    type: Literal["idle"]


class SystemErrorThreadStatus(TypedDict):
    type: Literal["systemError"]


class ActiveThreadStatus(TypedDict):
    type: Literal["active"]
    activeFlags: list[ThreadActiveFlag]


ThreadStatus = TypeAliasType(
    "ThreadStatus", NotLoadedThreadStatus | IdleThreadStatus | SystemErrorThreadStatus | ActiveThreadStatus
)


class Thread(TypedDict):
    id: str
    environments: Annotated[Nullable[list[ThreadEnvironment]], EXPERIMENTAL]
    extra: Annotated[Nullable[ThreadExtra], EXPERIMENTAL]
    sessionId: str
    forkedFromId: Nullable[str]
    attachedToThreadId: Annotated[Nullable[str], EXPERIMENTAL]
    parentThreadId: Nullable[str]
    preview: str
    ephemeral: bool
    section: Nullable[ThreadSection]
    sectionEnteredAt: Nullable[int]
    projectId: str | None
    historyMode: Annotated[ThreadHistoryMode, Field(default="legacy")]
    modelProvider: str
    model: Nullable[str]
    reasoningEffort: Nullable[ReasoningEffort]
    createdAt: int
    updatedAt: int
    recencyAt: Nullable[int]
    status: ThreadStatus
    path: Nullable[str]
    cwd: AbsolutePathBuf
    cliVersion: str
    originator: Nullable[str]
    source: SessionSource
    canAcceptDirectInput: Annotated[Nullable[bool], EXPERIMENTAL]
    threadSource: Nullable[ThreadSource]
    agentNickname: Nullable[str]
    agentRole: Nullable[str]
    gitInfo: Nullable[GitInfo]
    name: Nullable[str]
    daybreakEnabled: Annotated[Nullable[bool], EXPERIMENTAL]
    daybreakProgramPropagationEnrolled: Annotated[Nullable[bool], EXPERIMENTAL]
    turns: list[Turn]


class ThreadClosedNotification(TypedDict):
    threadId: str


class ThreadForkParams(TypedDict, total=False):
    threadId: Required[str]
    experimentalPredictionMode: Annotated[bool, EXPERIMENTAL]
    experimentalDisablePredictionMcp: Annotated[bool, EXPERIMENTAL]
    lastTurnId: str | None
    beforeTurnId: Annotated[str | None, EXPERIMENTAL]
    path: Annotated[str | None, EXPERIMENTAL]
    model: str | None
    modelProvider: str | None
    serviceTier: str | None
    cwd: str | None
    runtimeWorkspaceRoots: Annotated[list[AbsolutePathBuf] | None, EXPERIMENTAL]
    approvalPolicy: AskForApproval | None
    approvalsReviewer: ApprovalsReviewer | None
    sandbox: SandboxMode | None
    permissions: Annotated[str | None, EXPERIMENTAL]
    config: dict[str, Any] | None
    baseInstructions: str | None
    developerInstructions: str | None
    ephemeral: bool
    attachToSource: Annotated[bool, EXPERIMENTAL]
    threadSource: ThreadSource | None
    excludeTurns: bool
    deferGoalContinuation: Annotated[bool, EXPERIMENTAL]


class ThreadForkResponse(TypedDict):
    thread: Thread
    model: str
    modelProvider: str
    serviceTier: Nullable[str]
    disabledPluginIds: Annotated[list[str], Field(default=[])]
    cwd: AbsolutePathBuf
    runtimeWorkspaceRoots: Annotated[list[AbsolutePathBuf], Field(default=[]), EXPERIMENTAL]
    instructionSources: Annotated[list[LegacyAppPathString], Field(default=[])]
    approvalPolicy: AskForApproval
    approvalsReviewer: ApprovalsReviewer
    sandbox: SandboxPolicy
    activePermissionProfile: Annotated[Nullable[ActivePermissionProfile], EXPERIMENTAL]
    reasoningEffort: Nullable[ReasoningEffort]
    multiAgentMode: Annotated[MultiAgentMode, Field(default="explicitRequestOnly"), EXPERIMENTAL]


class ThreadLoadedListParams(TypedDict, total=False):
    cursor: str | None
    limit: U32 | None


class ThreadLoadedListResponse(TypedDict):
    data: list[str]
    nextCursor: Nullable[str]


class ThreadReadParams(TypedDict):
    threadId: str
    includeTurns: NotRequired[bool]


class ThreadStartThreadUnreadPosition(TypedDict):
    type: Literal["threadStart"]


class TurnThreadUnreadPosition(TypedDict):
    type: Literal["turn"]
    turnId: str


ThreadUnreadPosition = TypeAliasType("ThreadUnreadPosition", ThreadStartThreadUnreadPosition | TurnThreadUnreadPosition)


class ThreadReadState(TypedDict):
    firstUnread: Nullable[ThreadUnreadPosition]
    revision: str


class ThreadReadResponse(TypedDict):
    thread: Thread
    readState: Annotated[Nullable[ThreadReadState], EXPERIMENTAL]


class ThreadResumeInitialTurnsPageParams(TypedDict, total=False):
    limit: U32 | None
    sortDirection: SortDirection | None
    itemsView: TurnItemsView | None


class ThreadResumeParams(TypedDict, total=False):
    threadId: Required[str]
    history: Annotated[list[ResponseItem] | None, EXPERIMENTAL]
    path: Annotated[str | None, EXPERIMENTAL]
    model: str | None
    modelProvider: str | None
    serviceTier: str | None
    cwd: str | None
    runtimeWorkspaceRoots: Annotated[list[AbsolutePathBuf] | None, EXPERIMENTAL]
    approvalPolicy: AskForApproval | None
    approvalsReviewer: ApprovalsReviewer | None
    sandbox: SandboxMode | None
    permissions: Annotated[str | None, EXPERIMENTAL]
    config: dict[str, Any] | None
    baseInstructions: str | None
    developerInstructions: str | None
    personality: Personality | None
    excludeTurns: bool
    initialTurnsPage: Annotated[ThreadResumeInitialTurnsPageParams | None, EXPERIMENTAL]


class TurnsPage(TypedDict):
    data: list[Turn]
    nextCursor: Nullable[str]
    backwardsCursor: Nullable[str]


class ThreadResumeResponse(TypedDict):
    thread: Thread
    model: str
    modelProvider: str
    serviceTier: Nullable[str]
    disabledPluginIds: Annotated[list[str], Field(default=[])]
    cwd: AbsolutePathBuf
    runtimeWorkspaceRoots: Annotated[list[AbsolutePathBuf], Field(default=[]), EXPERIMENTAL]
    instructionSources: Annotated[list[LegacyAppPathString], Field(default=[])]
    approvalPolicy: AskForApproval
    approvalsReviewer: ApprovalsReviewer
    sandbox: SandboxPolicy
    activePermissionProfile: Annotated[Nullable[ActivePermissionProfile], EXPERIMENTAL]
    reasoningEffort: Nullable[ReasoningEffort]
    collaborationMode: Nullable[CollaborationMode]
    multiAgentMode: Annotated[MultiAgentMode, Field(default="explicitRequestOnly"), EXPERIMENTAL]
    initialTurnsPage: Annotated[Nullable[TurnsPage], EXPERIMENTAL]
    turnsBackwardsCursor: Nullable[str]
    itemsBackwardsCursor: Nullable[str]


class FunctionDynamicToolNamespaceTool(TypedDict):
    type: Literal["function"]
    name: str
    description: str
    inputSchema: Any
    deferLoading: NotRequired[bool]


DynamicToolNamespaceTool = TypeAliasType("DynamicToolNamespaceTool", FunctionDynamicToolNamespaceTool)


class FunctionDynamicToolSpec(TypedDict):
    type: Literal["function"]
    name: str
    description: str
    inputSchema: Any
    deferLoading: NotRequired[bool]


class NamespaceDynamicToolSpec(TypedDict):
    type: Literal["namespace"]
    name: str
    description: str
    tools: list[DynamicToolNamespaceTool]


DynamicToolSpec = TypeAliasType("DynamicToolSpec", FunctionDynamicToolSpec | NamespaceDynamicToolSpec)


class FlatDynamicToolSpec(TypedDict):
    """The form of Codex 0.129, which is still accepted."""

    namespace: NotRequired[str | None]
    name: str
    description: str
    inputSchema: Any
    deferLoading: NotRequired[bool]


class EnvironmentCapabilityRootLocation(TypedDict):
    type: Literal["environment"]
    environmentId: str
    path: str


CapabilityRootLocation = TypeAliasType("CapabilityRootLocation", EnvironmentCapabilityRootLocation)


class SelectedCapabilityRoot(TypedDict):
    id: str
    location: CapabilityRootLocation


ThreadStartSource = TypeAliasType("ThreadStartSource", Literal["startup", "clear"])


class ThreadStartParams(TypedDict, total=False):
    model: str | None
    modelProvider: str | None
    allowProviderModelFallback: Annotated[bool, EXPERIMENTAL]
    serviceTier: str | None
    cwd: str | None
    runtimeWorkspaceRoots: Annotated[list[AbsolutePathBuf] | None, EXPERIMENTAL]
    approvalPolicy: AskForApproval | None
    approvalsReviewer: ApprovalsReviewer | None
    sandbox: SandboxMode | None
    permissions: Annotated[str | None, EXPERIMENTAL]
    config: dict[str, Any] | None
    serviceName: str | None
    baseInstructions: str | None
    developerInstructions: str | None
    personality: Personality | None
    multiAgentMode: Annotated[MultiAgentMode | None, EXPERIMENTAL]
    ephemeral: bool | None
    historyMode: Annotated[ThreadHistoryMode | None, EXPERIMENTAL]
    sessionStartSource: ThreadStartSource | None
    threadSource: ThreadSource | None
    projectId: Annotated[str | None, EXPERIMENTAL]
    daybreakEnabled: Annotated[bool | None, EXPERIMENTAL]
    daybreakProgramPropagationEnrolled: Annotated[bool | None, EXPERIMENTAL]
    environments: Annotated[list[TurnEnvironmentParams] | None, EXPERIMENTAL]
    dynamicTools: Annotated[list[DynamicToolSpec | SkipJsonSchema[FlatDynamicToolSpec]] | None, EXPERIMENTAL]
    selectedCapabilityRoots: Annotated[list[SelectedCapabilityRoot] | None, EXPERIMENTAL]
    mockExperimentalField: Annotated[str | None, EXPERIMENTAL]
    experimentalRawEvents: Annotated[bool, EXPERIMENTAL]


class ThreadStartResponse(TypedDict):
    thread: Thread
    model: str
    modelProvider: str
    serviceTier: Nullable[str]
    disabledPluginIds: Annotated[list[str], Field(default=[])]
    cwd: AbsolutePathBuf
    runtimeWorkspaceRoots: Annotated[list[AbsolutePathBuf], Field(default=[]), EXPERIMENTAL]
    instructionSources: Annotated[list[LegacyAppPathString], Field(default=[])]
    approvalPolicy: AskForApproval
    approvalsReviewer: ApprovalsReviewer
    sandbox: SandboxPolicy
    activePermissionProfile: Annotated[Nullable[ActivePermissionProfile], EXPERIMENTAL]
    reasoningEffort: Nullable[ReasoningEffort]
    multiAgentMode: Annotated[MultiAgentMode, Field(default="explicitRequestOnly"), EXPERIMENTAL]


class ThreadStartedNotification(TypedDict):
    thread: Thread


class ThreadStatusChangedNotification(TypedDict):
    threadId: str
    status: ThreadStatus


class ThreadUnsubscribeParams(TypedDict):
    threadId: str


ThreadUnsubscribeStatus = TypeAliasType(
    "ThreadUnsubscribeStatus", Literal["notLoaded", "notSubscribed", "unsubscribed"]
)


class ThreadUnsubscribeResponse(TypedDict):
    status: ThreadUnsubscribeStatus
