"""Listing, searching and editing stored threads."""

from typing import Annotated, Any, Literal, NotRequired, Required

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import RequestId, SortDirection
from appserver.protocol.fields import EXPERIMENTAL, U32, U64, Misnamed, Nullable, Omitted
from appserver.protocol.items import ThreadItem
from appserver.protocol.realtime import ThreadRealtimeItem
from appserver.protocol.threads import CustomSessionSource, SubAgentSource, Thread, ThreadReadState
from appserver.protocol.turns import Turn, TurnError, TurnItemsView, TurnStatus


class ConversationGitInfo(TypedDict):
    sha: Nullable[str]
    branch: Nullable[str]
    origin_url: Nullable[str]


InternalSessionSource = TypeAliasType("InternalSessionSource", Literal["memory_consolidation", "guardian"])


class InternalRolloutSessionSource(TypedDict):
    internal: InternalSessionSource


class SubagentRolloutSessionSource(TypedDict):
    subagent: SubAgentSource


RolloutSessionSource = TypeAliasType(
    "RolloutSessionSource",
    Literal["cli", "vscode", "exec", "mcp", "unknown"]
    | CustomSessionSource
    | InternalRolloutSessionSource
    | SubagentRolloutSessionSource,
)


class ConversationSummary(TypedDict):
    conversationId: str
    path: str
    preview: str
    timestamp: Nullable[str]
    updatedAt: Nullable[str]
    modelProvider: str
    cwd: str
    cliVersion: str
    source: RolloutSessionSource
    gitInfo: Nullable[ConversationGitInfo]


class ByPathGetConversationSummaryParams(TypedDict):
    rolloutPath: str


class ByIdGetConversationSummaryParams(TypedDict):
    conversationId: str


GetConversationSummaryParams = TypeAliasType(
    "GetConversationSummaryParams", ByPathGetConversationSummaryParams | ByIdGetConversationSummaryParams
)


class GetConversationSummaryResponse(TypedDict):
    summary: ConversationSummary


class RolloutCompressResponse(TypedDict):
    pass


class ThreadArchiveParams(TypedDict):
    threadId: str


class ThreadArchiveResponse(TypedDict):
    pass


class ThreadArchivedNotification(TypedDict):
    threadId: str


class ThreadDeleteParams(TypedDict):
    threadId: str


class ThreadDeleteResponse(TypedDict):
    pass


class ThreadDeletedNotification(TypedDict):
    threadId: str


class ThreadInjectItemsParams(TypedDict):
    threadId: str
    items: list[Any]


class ThreadInjectItemsResponse(TypedDict):
    pass


class ItemThreadItemsListAnchor(TypedDict):
    type: Literal["item"]
    itemId: str


ThreadItemsListAnchor = TypeAliasType("ThreadItemsListAnchor", ItemThreadItemsListAnchor)


ThreadItemsListCursor = TypeAliasType("ThreadItemsListCursor", str | ThreadItemsListAnchor)


class ThreadItemOutputDeferral(TypedDict, total=False):
    commandExecution: Annotated[bool, EXPERIMENTAL]
    mcpToolCall: Annotated[bool, EXPERIMENTAL]


class ThreadItemsListParams(TypedDict, total=False):
    threadId: Required[str]
    turnId: str | None
    cursor: ThreadItemsListCursor | None
    limit: U32 | None
    sortDirection: SortDirection | None
    deferOutput: ThreadItemOutputDeferral | None


class ThreadItemEntry(TypedDict):
    turnId: str
    item: ThreadItem
    outputDeferred: NotRequired[Annotated[bool, EXPERIMENTAL]]
    startedAtMs: Nullable[int]
    completedAtMs: Nullable[int]


class ThreadItemsListResponse(TypedDict):
    data: list[ThreadItemEntry]
    nextCursor: Nullable[str]
    backwardsCursor: Nullable[str]


class ThreadItemsReadParams(TypedDict):
    threadId: str
    turnId: str
    itemIds: list[str]


class ThreadItemsReadResponse(TypedDict):
    data: list[ThreadItemEntry]


ThreadListCwdFilter = TypeAliasType("ThreadListCwdFilter", str | list[str])


ThreadSortKey = TypeAliasType("ThreadSortKey", Literal["created_at", "updated_at", "recency_at", "section_position"])


ThreadSourceKind = TypeAliasType(
    "ThreadSourceKind",
    Literal[
        "cli",
        "vscode",
        "exec",
        "appServer",
        "subAgent",
        "subAgentReview",
        "subAgentCompact",
        "subAgentThreadSpawn",
        "subAgentOther",
        "unknown",
    ],
)


class ThreadListParams(TypedDict, total=False):
    includeAttachedThreads: Annotated[bool, EXPERIMENTAL]
    currentAccountOnly: bool
    cursor: str | None
    limit: U32 | None
    includedThreadIds: list[str] | None
    excludedThreadIds: list[str] | None
    sortKey: ThreadSortKey | None
    sortDirection: SortDirection | None
    modelProviders: list[str] | None
    sourceKinds: list[ThreadSourceKind] | None
    originators: list[str] | None
    archived: bool | None
    sectionId: str | None
    projectId: Annotated[str | None, EXPERIMENTAL]
    cwd: ThreadListCwdFilter | None
    useStateDbOnly: bool
    searchTerm: str | None
    parentThreadId: Annotated[str | None, EXPERIMENTAL]
    ancestorThreadId: Annotated[str | None, EXPERIMENTAL]
    attachedToThreadId: Annotated[str | None, EXPERIMENTAL]


class ThreadListResponse(TypedDict):
    data: list[Thread]
    readStates: Annotated[Nullable[dict[str, ThreadReadState]], EXPERIMENTAL]
    nextCursor: Nullable[str]
    backwardsCursor: Nullable[str]


class ThreadMetadataGitInfoUpdateParams(TypedDict, total=False):
    sha: str | None
    branch: str | None
    originUrl: str | None


class ThreadMetadataUpdateParams(TypedDict, total=False):
    threadId: Required[str]
    projectId: Annotated[str | None, EXPERIMENTAL]
    gitInfo: ThreadMetadataGitInfoUpdateParams | None
    daybreakEnabled: Annotated[bool | None, EXPERIMENTAL]


class ThreadMetadataUpdateResponse(TypedDict):
    thread: Thread


class ThreadNameUpdatedNotification(TypedDict):
    threadId: str
    threadName: NotRequired[Omitted[str]]


class ThreadRevertParams(TypedDict):
    threadId: str
    beforeTurnId: str


class ThreadRevertResponse(TypedDict):
    thread: Thread
    turnsBackwardsCursor: Nullable[str]
    itemsBackwardsCursor: Nullable[str]


class ThreadRevertedNotification(TypedDict):
    threadId: str


class ThreadRollbackParams(TypedDict):
    threadId: str
    numTurns: U32


class ThreadRollbackResponse(TypedDict):
    thread: Thread


class ThreadSearchCancelParams(TypedDict):
    requestId: RequestId


class ThreadSearchCancelResponse(TypedDict):
    pass


class ThreadSearchTextRange(TypedDict):
    start: U32
    end: U32


class ThreadSearchOccurrence(TypedDict):
    turnId: str
    itemId: str
    snippet: str
    snippetMatchRange: ThreadSearchTextRange
    turnCursor: str


class ThreadSearchOccurrencesParams(TypedDict):
    threadId: str
    searchTerm: str
    cursor: NotRequired[str | None]
    limit: NotRequired[U32 | None]


class ThreadSearchOccurrencesResponse(TypedDict):
    data: list[ThreadSearchOccurrence]
    nextCursor: Nullable[str]


ThreadSearchSortKey = TypeAliasType("ThreadSearchSortKey", Literal["created_at", "updated_at", "recency_at"])


class ThreadSearchParams(TypedDict, total=False):
    includeAttachedThreads: bool
    currentAccountOnly: bool
    cursor: str | None
    limit: U32 | None
    sortKey: ThreadSearchSortKey | None
    sortDirection: SortDirection | None
    sourceKinds: list[ThreadSourceKind] | None
    archived: bool | None
    searchTerm: Required[str]


class ThreadSearchResult(TypedDict):
    thread: Thread
    snippet: str


class ThreadSearchPartialNotification(TypedDict):
    requestId: RequestId
    data: list[ThreadSearchResult]


class ThreadSearchResponse(TypedDict):
    data: list[ThreadSearchResult]
    nextCursor: Nullable[str]
    backwardsCursor: Nullable[str]


class ThreadSetNameParams(TypedDict):
    threadId: str
    name: str


class ThreadSetNameResponse(TypedDict):
    pass


class ItemThreadTimelineEntry(TypedDict):
    type: Literal["item"]
    position: U64
    turnId: str
    item: ThreadItem


class RealtimeThreadTimelineEntry(TypedDict):
    type: Literal["realtime"]
    position: U64
    item: ThreadRealtimeItem


class TurnStartedThreadTimelineEntry(TypedDict):
    type: Literal["turnStarted"]
    position: U64
    turnId: Misnamed[str]
    startedAt: Misnamed[Nullable[int]]


class TurnCompletedThreadTimelineEntry(TypedDict):
    type: Literal["turnCompleted"]
    position: U64
    turnId: Misnamed[str]
    status: TurnStatus
    error: Nullable[TurnError]
    startedAt: Misnamed[Nullable[int]]
    completedAt: Misnamed[Nullable[int]]
    durationMs: Misnamed[Nullable[int]]


ThreadTimelineEntry = TypeAliasType(
    "ThreadTimelineEntry",
    ItemThreadTimelineEntry
    | RealtimeThreadTimelineEntry
    | TurnStartedThreadTimelineEntry
    | TurnCompletedThreadTimelineEntry,
)


class ThreadTimelineListParams(TypedDict, total=False):
    threadId: Required[str]
    cursor: str | None
    limit: U32 | None


class ThreadTimelineListResponse(TypedDict):
    data: list[ThreadTimelineEntry]
    nextCursor: Nullable[str]
    activeRealtimeSessionAtPageStart: Nullable[str]


class ThreadTurnsListParams(TypedDict, total=False):
    threadId: Required[str]
    cursor: str | None
    limit: U32 | None
    sortDirection: SortDirection | None
    itemsView: TurnItemsView | None


class ThreadTurnsListResponse(TypedDict):
    data: list[Turn]
    nextCursor: Nullable[str]
    backwardsCursor: Nullable[str]


class ThreadUnarchiveParams(TypedDict):
    threadId: str


class ThreadUnarchiveResponse(TypedDict):
    thread: Thread


class ThreadUnarchivedNotification(TypedDict):
    threadId: str
