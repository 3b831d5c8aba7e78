"""Threads, turns and items as `agentSession/event` shows them in `canonicalEvent`."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.fields import I32, U32, U64
from appserver.protocol.threads import ThreadStatus
from appserver.protocol.turns import TurnItemsView, TurnStatus

CanonicalApprovalDecision = TypeAliasType(
    "CanonicalApprovalDecision", Literal["approved", "approvedForSession", "denied", "abort", "timedOut"]
)


class CanonicalToolArgument(TypedDict):
    name: str
    value: str


class CanonicalToolOutput(TypedDict, total=False):
    text: str | None
    structuredContent: Any
    error: str | None
    durationMs: U64 | None


class CanonicalApprovalAction(TypedDict):
    kind: str
    description: str


class UserMessagePayload(TypedDict):
    type: Literal["userMessage"]
    content: str
    client_id: str | None


class AgentMessagePayload(TypedDict):
    type: Literal["agentMessage"]
    text: str
    phase: str | None


class PlanPayload(TypedDict):
    type: Literal["plan"]
    text: str
    revision_id: str


class ReasoningPayload(TypedDict):
    type: Literal["reasoning"]
    summary: list[str]
    content: list[str]


class ToolPayload(TypedDict):
    type: Literal["tool"]
    call_id: str
    name: str
    arguments: list[CanonicalToolArgument]
    output: CanonicalToolOutput | None


class McpToolCallPayload(TypedDict):
    type: Literal["mcpToolCall"]
    call_id: str
    server_name: str
    tool_name: str
    arguments: list[CanonicalToolArgument]
    output: CanonicalToolOutput | None


class CollabAgentToolCallPayload(TypedDict):
    type: Literal["collabAgentToolCall"]
    call_id: str
    operation: Literal["spawn", "sendMessage", "followUp", "resume", "wait", "interrupt", "close"]
    target_thread_id: str | None
    message: str | None
    output: CanonicalToolOutput | None


class ApprovalPayload(TypedDict):
    type: Literal["approval"]
    request_id: str
    action: CanonicalApprovalAction
    scope: Literal["once", "turn", "session"]
    available_decisions: list[CanonicalApprovalDecision]
    decision: CanonicalApprovalDecision | None
    requested_at_ms: int
    resolved_at_ms: int | None


class CommandPayload(TypedDict):
    type: Literal["command"]
    command: str
    cwd: str
    output: str | None
    exit_code: I32 | None


class FilePayload(TypedDict):
    type: Literal["file"]
    path: str
    diff: str
    status: Literal["proposed", "applied", "rejected", "failed"]


class MediaPayload(TypedDict):
    type: Literal["media"]
    uri: str
    mime_type: str


class SubAgentPayload(TypedDict):
    type: Literal["subAgent"]
    child_thread_id: str
    activity: Literal["started", "interacted", "interrupted"]
    detail: str


class ContextCompactionPayload(TypedDict):
    type: Literal["contextCompaction"]


class ExtensionPayload(TypedDict):
    type: Literal["extension"]
    name: str
    data: Any


CanonicalPayload = TypeAliasType(
    "CanonicalPayload",
    UserMessagePayload
    | AgentMessagePayload
    | PlanPayload
    | ReasoningPayload
    | ToolPayload
    | McpToolCallPayload
    | CollabAgentToolCallPayload
    | ApprovalPayload
    | CommandPayload
    | FilePayload
    | MediaPayload
    | SubAgentPayload
    | ContextCompactionPayload
    | ExtensionPayload,
)


class CanonicalItem(TypedDict):
    sessionId: str
    threadId: str
    turnId: str
    itemId: str
    sequence: U64
    ordinal: U64
    kind: Literal[
        "userMessage",
        "agentMessage",
        "plan",
        "reasoning",
        "tool",
        "mcpToolCall",
        "collabAgentToolCall",
        "approval",
        "command",
        "file",
        "media",
        "subAgent",
        "contextCompaction",
        "extension",
    ]
    status: Literal["pending", "inProgress", "completed", "failed", "interrupted", "cancelled"]
    payload: CanonicalPayload
    createdAtMs: int
    updatedAtMs: int
    completedAtMs: int | None


class CanonicalTurnError(TypedDict):
    message: str
    code: str | None
    details: str | None


class CanonicalQueueState(TypedDict):
    state: Literal["notQueued", "queued", "running"]
    position: NotRequired[U32 | None]


class CanonicalTurn(TypedDict):
    sessionId: str
    threadId: str
    turnId: str
    status: TurnStatus
    admission: Literal["accepted", "rejected"]
    queue: CanonicalQueueState
    approval: Literal["notRequired", "pending", "approved", "denied", "cancelled", "resolved", "timedOut"]
    error: CanonicalTurnError | None
    items: list[CanonicalItem]
    itemsView: TurnItemsView
    createdAtMs: int
    updatedAtMs: int
    startedAtMs: int | None
    completedAtMs: int | None
    durationMs: U64 | None


class CanonicalThread(TypedDict):
    sessionId: str
    threadId: str
    status: ThreadStatus
    archived: bool
    name: str | None
    preview: str
    modelProvider: str
    forkedFromId: str | None
    parentThreadId: str | None
    agentNickname: str | None
    agentRole: str | None
    turns: list[CanonicalTurn]
    turnsView: TurnItemsView
    createdAtMs: int
    updatedAtMs: int
    recencyAtMs: int | None
