"""Realtime voice and text."""

from typing import Annotated, Any, Literal, NotRequired, Required

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.fields import U16, U32, U64, Misnamed, Nullable, Omitted

RealtimeConversationVersion = TypeAliasType("RealtimeConversationVersion", Literal["v1", "v2", "v3"])


RealtimeOutputModality = TypeAliasType("RealtimeOutputModality", Literal["text", "audio"])


RealtimeVoice = TypeAliasType(
    "RealtimeVoice",
    Literal[
        "alloy",
        "arbor",
        "ash",
        "aube",
        "ballad",
        "breeze",
        "bubbie",
        "cedar",
        "coral",
        "cove",
        "echo",
        "ember",
        "haetsal",
        "hanul",
        "himari",
        "juniper",
        "leher",
        "maple",
        "marin",
        "miko",
        "neer",
        "porto",
        "rindo",
        "rio",
        "rivage",
        "sage",
        "selva",
        "shimmer",
        "sol",
        "sonna",
        "spruce",
        "tinta",
        "vale",
        "verse",
        "viola",
    ],
)


class RealtimeVoicesList(TypedDict):
    v1: list[RealtimeVoice]
    v2: list[RealtimeVoice]
    v3: NotRequired[list[RealtimeVoice]]
    defaultV1: RealtimeVoice
    defaultV2: RealtimeVoice


class ThreadRealtimeAudioChunk(TypedDict):
    data: str
    sampleRate: U32
    numChannels: U16
    samplesPerChannel: Nullable[U32]
    itemId: Nullable[str]


class ThreadRealtimeAppendAudioParams(TypedDict):
    threadId: str
    audio: ThreadRealtimeAudioChunk


class ThreadRealtimeAppendAudioResponse(TypedDict):
    pass


class ThreadRealtimeAppendSpeechParams(TypedDict):
    threadId: str
    text: str


class ThreadRealtimeAppendSpeechResponse(TypedDict):
    pass


ConversationTextRole = TypeAliasType("ConversationTextRole", Literal["user", "developer", "assistant"])


class ThreadRealtimeAppendTextParams(TypedDict):
    threadId: str
    text: str
    role: Annotated[ConversationTextRole, Field(default="user")]


class ThreadRealtimeAppendTextResponse(TypedDict):
    pass


class WholeItemThreadRealtimeBemItemPresentation(TypedDict):
    type: Literal["wholeItem"]


class InlineMarkdownThreadRealtimeBemItemPresentation(TypedDict):
    type: Literal["inlineMarkdown"]


class InlineVisualizationThreadRealtimeBemItemPresentation(TypedDict):
    type: Literal["inlineVisualization"]
    index: U32


ThreadRealtimeBemItemPresentation = TypeAliasType(
    "ThreadRealtimeBemItemPresentation",
    WholeItemThreadRealtimeBemItemPresentation
    | InlineMarkdownThreadRealtimeBemItemPresentation
    | InlineVisualizationThreadRealtimeBemItemPresentation,
)


class ThreadRealtimeClosedNotification(TypedDict):
    threadId: str
    reason: Nullable[str]


ThreadRealtimeCoverage = TypeAliasType("ThreadRealtimeCoverage", Literal["unsupported", "pending", "ready"])


ThreadRealtimeTranscriptRole = TypeAliasType("ThreadRealtimeTranscriptRole", Literal["user", "assistant"])


class ThreadRealtimeVoiceTranscript(TypedDict):
    role: ThreadRealtimeTranscriptRole
    text: str


class ThreadRealtimeFrameChannels(TypedDict):
    voice_transcript: ThreadRealtimeVoiceTranscript


ThreadRealtimeHandoffMode = TypeAliasType("ThreadRealtimeHandoffMode", Literal["start", "steer"])


ThreadRealtimeSessionInputReason = TypeAliasType("ThreadRealtimeSessionInputReason", Literal["chunk", "sessionEnd"])


ThreadRealtimeSessionOutcome = TypeAliasType("ThreadRealtimeSessionOutcome", Literal["ended", "failed"])


class ThreadRealtimeItemBase(TypedDict):
    id: str
    realtimeSessionId: str
    observedAtMs: NotRequired[Omitted[int]]


class RealtimeSessionStartedThreadRealtimeItem(ThreadRealtimeItemBase):
    type: Literal["realtimeSessionStarted"]


class FrameThreadRealtimeItem(ThreadRealtimeItemBase):
    type: Literal["frame"]
    channels: ThreadRealtimeFrameChannels


class TranscriptSegmentThreadRealtimeItem(ThreadRealtimeItemBase):
    type: Literal["transcriptSegment"]
    role: ThreadRealtimeTranscriptRole
    text: str


class BemItemPromotedThreadRealtimeItem(ThreadRealtimeItemBase):
    type: Literal["bemItemPromoted"]
    presentation: ThreadRealtimeBemItemPresentation
    itemId: Misnamed[str]
    turnId: Misnamed[str]


class RealtimeSessionClosedThreadRealtimeItem(ThreadRealtimeItemBase):
    type: Literal["realtimeSessionClosed"]
    outcome: ThreadRealtimeSessionOutcome


class TurnInputAcceptedThreadRealtimeItem(ThreadRealtimeItemBase):
    type: Literal["turnInputAccepted"]
    mode: ThreadRealtimeHandoffMode
    input: str
    handoffId: Misnamed[str]
    inputItemId: Misnamed[str]
    sourceEventIds: Misnamed[list[str]]
    turnId: Misnamed[str]


class SessionInputSavedThreadRealtimeItem(ThreadRealtimeItemBase):
    type: Literal["sessionInputSaved"]
    reason: ThreadRealtimeSessionInputReason
    input: str
    inputItemId: Misnamed[str]
    sourceEventIds: Misnamed[list[str]]


ThreadRealtimeItem = TypeAliasType(
    "ThreadRealtimeItem",
    RealtimeSessionStartedThreadRealtimeItem
    | FrameThreadRealtimeItem
    | TranscriptSegmentThreadRealtimeItem
    | BemItemPromotedThreadRealtimeItem
    | RealtimeSessionClosedThreadRealtimeItem
    | TurnInputAcceptedThreadRealtimeItem
    | SessionInputSavedThreadRealtimeItem,
)


class ThreadRealtimeEntry(TypedDict):
    position: U64
    item: ThreadRealtimeItem


class ThreadRealtimeErrorNotification(TypedDict):
    threadId: str
    message: str


class ThreadRealtimeInitialItem(TypedDict):
    role: ConversationTextRole
    text: str


class ThreadRealtimeItemAddedNotification(TypedDict):
    threadId: str
    item: Any


class ThreadRealtimeItemCompletedNotification(TypedDict):
    threadId: str
    item: ThreadRealtimeItem


class ThreadRealtimeItemStartedNotification(TypedDict):
    threadId: str
    item: ThreadRealtimeItem


class ThreadRealtimeItemTranscriptDeltaNotification(TypedDict):
    threadId: str
    itemId: str
    delta: str


ThreadRealtimeOrder = TypeAliasType("ThreadRealtimeOrder", Literal["observedAt", "position"])


class ThreadRealtimeListParams(TypedDict, total=False):
    threadId: Required[str]
    sessionId: str | None
    fromObservedAtMs: int | None
    toObservedAtMs: int | None
    order: ThreadRealtimeOrder | None
    afterPosition: U64 | None
    eventId: str | None
    cursor: str | None
    limit: U32 | None
    snapshotEnd: U64 | None
    requiredThroughPosition: U64 | None


class ThreadRealtimeListResponse(TypedDict):
    data: list[ThreadRealtimeEntry]
    nextCursor: Nullable[str]
    snapshotEnd: U64
    projectedThroughItemIndex: U64
    coverage: ThreadRealtimeCoverage


class ThreadRealtimeListVoicesParams(TypedDict):
    pass


class ThreadRealtimeListVoicesResponse(TypedDict):
    voices: RealtimeVoicesList


class ThreadRealtimeOutputAudioDeltaNotification(TypedDict):
    threadId: str
    audio: ThreadRealtimeAudioChunk


class ThreadRealtimeSdpNotification(TypedDict):
    threadId: str
    sdp: str


CodexResponseHandoffMode = TypeAliasType("CodexResponseHandoffMode", Literal["thinking", "commentary", "bemTags"])


class WebsocketThreadRealtimeStartTransport(TypedDict):
    type: Literal["websocket"]


class WebrtcThreadRealtimeStartTransport(TypedDict):
    type: Literal["webrtc"]
    sdp: str


class ExistingCallThreadRealtimeStartTransport(TypedDict):
    type: Literal["existingCall"]
    callId: str


ThreadRealtimeStartTransport = TypeAliasType(
    "ThreadRealtimeStartTransport",
    WebsocketThreadRealtimeStartTransport
    | WebrtcThreadRealtimeStartTransport
    | ExistingCallThreadRealtimeStartTransport,
)


class ThreadRealtimeStartParams(TypedDict, total=False):
    threadId: Required[str]
    clientManagedHandoffs: bool | None
    delegationAckFiller: bool | None
    flushTranscriptTailOnSessionEnd: bool | None
    codexResponsesAsItems: bool | None
    codexResponseItemPrefix: str | None
    codexResponseHandoffMode: CodexResponseHandoffMode | None
    backendReasoningStatus: bool
    codexResponseHandoffChannelPrefixes: dict[str, list[str]] | None
    model: str | None
    outputModality: Required[RealtimeOutputModality]
    includeStartupContext: bool | None
    initialItems: list[ThreadRealtimeInitialItem] | None
    realtimeStartInstructions: str | None
    realtimeEndInstructions: str | None
    prompt: str | None
    realtimeSessionId: str | None
    voiceSessionId: str | None
    transport: ThreadRealtimeStartTransport | None
    version: RealtimeConversationVersion | None
    voice: RealtimeVoice | None


class ThreadRealtimeStartResponse(TypedDict):
    pass


class ThreadRealtimeStartedNotification(TypedDict):
    threadId: str
    realtimeSessionId: Nullable[str]
    version: RealtimeConversationVersion


class ThreadRealtimeStopParams(TypedDict):
    threadId: str


class ThreadRealtimeStopResponse(TypedDict):
    pass


class ThreadRealtimeTranscriptDeltaNotification(TypedDict):
    threadId: str
    role: str
    delta: str


class ThreadRealtimeTranscriptDoneNotification(TypedDict):
    threadId: str
    role: str
    text: str
