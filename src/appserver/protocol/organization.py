"""Projects, sections, attachments and read state."""

from typing import Any, Literal, NotRequired, Required

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import AbsolutePathBuf, SortDirection
from appserver.protocol.fields import U32, Nullable
from appserver.protocol.threads import ThreadReadState, ThreadSection, ThreadSectionAppearance


class ProjectRoot(TypedDict):
    path: AbsolutePathBuf


class Project(TypedDict):
    id: str
    name: str
    roots: list[ProjectRoot]
    metadata: dict[str, str]
    createdAt: int
    updatedAt: int
    recencyAt: Nullable[int]


ProjectChangeType = TypeAliasType("ProjectChangeType", Literal["created", "updated", "deleted"])


class ProjectChangedNotification(TypedDict):
    projectId: str
    changeType: ProjectChangeType


class ProjectCreateParams(TypedDict):
    name: str
    roots: list[ProjectRoot]
    metadata: NotRequired[dict[str, str] | None]
    idempotencyKey: str


class ProjectCreateResponse(TypedDict):
    project: Project


class ProjectDeleteParams(TypedDict):
    projectId: str


class ProjectDeleteResponse(TypedDict):
    pass


class ProjectImportParams(TypedDict):
    name: str
    roots: list[ProjectRoot]
    metadata: NotRequired[dict[str, str] | None]
    threads: NotRequired[list[str] | None]
    idempotencyKey: str


class ProjectImportResponse(TypedDict):
    project: Project


ProjectSortKey = TypeAliasType("ProjectSortKey", Literal["position", "recencyAt"])


class ProjectListParams(TypedDict, total=False):
    cursor: str | None
    limit: U32 | None
    sortKey: ProjectSortKey | None
    sortDirection: SortDirection | None


class ProjectListResponse(TypedDict):
    data: list[Project]
    nextCursor: Nullable[str]


class ProjectMoveParams(TypedDict):
    projectId: str
    beforeProjectId: NotRequired[str | None]


class ProjectMoveResponse(TypedDict):
    pass


class ProjectReadParams(TypedDict):
    projectId: str


class ProjectReadResponse(TypedDict):
    project: Project


class ProjectUpdateParams(TypedDict, total=False):
    projectId: Required[str]
    name: str | None
    roots: list[ProjectRoot] | None
    metadata: dict[str, str] | None


class ProjectUpdateResponse(TypedDict):
    project: Project


class ThreadAttachment(TypedDict):
    id: str
    attachmentType: str
    identityKey: str
    payload: Any
    createdAt: int


ThreadAttachmentAddOutcome = TypeAliasType("ThreadAttachmentAddOutcome", Literal["created", "existing"])


class ThreadAttachmentAddParams(TypedDict):
    threadId: str
    attachmentType: str
    identityKey: str
    payload: Any


class ThreadAttachmentAddResponse(TypedDict):
    outcome: ThreadAttachmentAddOutcome
    attachment: ThreadAttachment


class ThreadAttachmentListParams(TypedDict, total=False):
    threadId: Required[str]
    cursor: str | None
    limit: U32 | None


class ThreadAttachmentListResponse(TypedDict):
    data: list[ThreadAttachment]
    nextCursor: Nullable[str]


ThreadAttachmentOperation = TypeAliasType("ThreadAttachmentOperation", Literal["created", "deleted"])


class ThreadAttachmentOwner(TypedDict):
    threadId: str
    archived: bool


class ThreadAttachmentOwnerListParams(TypedDict, total=False):
    attachmentType: Required[str]
    identityKey: Required[str]
    archived: bool | None
    cursor: str | None
    limit: U32 | None


class ThreadAttachmentOwnerListResponse(TypedDict):
    data: list[ThreadAttachmentOwner]
    nextCursor: Nullable[str]


class ThreadAttachmentRemoveParams(TypedDict):
    threadId: str
    attachmentType: str
    identityKey: str


class ThreadAttachmentRemoveResponse(TypedDict):
    pass


class ThreadAttachmentUpdatedNotification(TypedDict):
    threadId: str
    attachmentType: str
    identityKey: str
    attachmentId: str
    operation: ThreadAttachmentOperation


class ThreadProjectUpdatedNotification(TypedDict):
    threadId: str
    projectId: str | None


class ThreadReadStateChangedNotification(TypedDict):
    threadId: str
    readState: ThreadReadState


class ReadThreadReadStateOperation(TypedDict):
    type: Literal["read"]


class UnreadThreadReadStateOperation(TypedDict):
    type: Literal["unread"]


ThreadReadStateOperation = TypeAliasType(
    "ThreadReadStateOperation", ReadThreadReadStateOperation | UnreadThreadReadStateOperation
)


class ThreadReadStateUpdateParams(TypedDict):
    threadId: str
    operation: ThreadReadStateOperation
    expectedRevision: str


class ThreadReadStateUpdateResponse(TypedDict):
    readState: ThreadReadState


class ThreadSectionChangedNotification(TypedDict):
    threadId: str
    sectionId: str | None


class ThreadSectionCreateParams(TypedDict):
    name: str
    appearance: NotRequired[ThreadSectionAppearance | None]


class ThreadSectionCreateResponse(TypedDict):
    section: ThreadSection


class ThreadSectionDeleteParams(TypedDict):
    sectionId: str


class ThreadSectionDeleteResponse(TypedDict):
    pass


class ThreadSectionListParams(TypedDict, total=False):
    cursor: str | None
    limit: U32 | None


class ThreadSectionListResponse(TypedDict):
    data: list[ThreadSection]
    nextCursor: Nullable[str]


class ThreadSectionMoveParams(TypedDict):
    threadId: str
    sectionId: str | None
    beforeThreadId: NotRequired[str | None]


class ThreadSectionMoveResponse(TypedDict):
    pass


class ThreadSectionUpdateParams(TypedDict):
    sectionId: str
    name: str
    appearance: NotRequired[ThreadSectionAppearance | None]


class ThreadSectionUpdateResponse(TypedDict):
    section: ThreadSection
