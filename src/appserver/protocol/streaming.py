"""Notifications about items in progress."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from appserver.protocol.conversation import ResponseItem
from appserver.protocol.fields import U64, Nullable
from appserver.protocol.items import FileUpdateChange, ThreadItem
from appserver.protocol.turns import TokenUsageBreakdown


class AgentMessageDeltaNotification(TypedDict):
    threadId: str
    turnId: str
    itemId: str
    delta: str


class CommandExecutionOutputDeltaNotification(TypedDict):
    threadId: str
    turnId: str
    itemId: str
    delta: str


class ContextCompactedNotification(TypedDict):
    threadId: str
    turnId: str


class FileChangeOutputDeltaNotification(TypedDict):
    threadId: str
    turnId: str
    itemId: str
    delta: str


class FileChangePatchUpdatedNotification(TypedDict):
    threadId: str
    turnId: str
    itemId: str
    changes: list[FileUpdateChange]


class ItemCompletedNotification(TypedDict):
    item: ThreadItem
    threadId: str
    turnId: str
    contentTokenCount: NotRequired[U64 | None]
    completedAtMs: int


class ItemStartedNotification(TypedDict):
    item: ThreadItem
    threadId: str
    turnId: str
    startedAtMs: int


class McpToolCallProgressNotification(TypedDict):
    threadId: str
    turnId: str
    itemId: str
    message: str


class PlanDeltaNotification(TypedDict):
    threadId: str
    turnId: str
    itemId: str
    delta: str


class ResponseUsageMetadata(TypedDict):
    amount: Nullable[str]
    metadata: Nullable[Any]


class RawResponseCompletedNotification(TypedDict):
    threadId: str
    turnId: str
    responseId: str
    usage: Nullable[TokenUsageBreakdown]
    usageMetadata: Nullable[ResponseUsageMetadata]


class RawResponseItemCompletedNotification(TypedDict):
    threadId: str
    turnId: str
    item: ResponseItem


class ReasoningSummaryPartAddedNotification(TypedDict):
    threadId: str
    turnId: str
    itemId: str
    summaryIndex: int


class ReasoningSummaryTextDeltaNotification(TypedDict):
    threadId: str
    turnId: str
    itemId: str
    delta: str
    summaryIndex: int


class ReasoningTextDeltaNotification(TypedDict):
    threadId: str
    turnId: str
    itemId: str
    delta: str
    contentIndex: int


class TerminalInteractionNotification(TypedDict):
    threadId: str
    turnId: str
    itemId: str
    processId: str
    stdin: str
