"""Items of a turn as a client sees them."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import AbsolutePathBuf, LegacyAppPathString, MessagePhase, ReasoningEffort
from appserver.protocol.conversation import FunctionCallOutputBody
from appserver.protocol.fields import I32, U32, U64, Nullable, Omitted, closed, send_last
from appserver.protocol.user_input import UserInput

AgentMessageDelivery = TypeAliasType("AgentMessageDelivery", Literal["async"])


HelplineSubject = TypeAliasType("HelplineSubject", Literal["answer", "prompt"])


class WellbeingHelplineAnswerAnnotation(TypedDict):
    kind: Literal["wellbeingHelpline"]
    subject: HelplineSubject


AnswerAnnotation = TypeAliasType("AnswerAnnotation", WellbeingHelplineAnswerAnnotation)


class WellbeingPromptHelplineAnswerReplacement(TypedDict):
    kind: Literal["wellbeingPromptHelpline"]


AnswerReplacement = TypeAliasType("AnswerReplacement", WellbeingPromptHelplineAnswerReplacement)


class ProtectionBlockReason(TypedDict):
    kind: Literal["protection"]
    protectionType: str


class CyberBlockReason(TypedDict):
    kind: Literal["cyber"]
    trustedAccess: NotRequired[Omitted[bool]]


BlockReason = TypeAliasType("BlockReason", ProtectionBlockReason | CyberBlockReason)


TrustedContacts = TypeAliasType("TrustedContacts", Literal["check", "skip"])


class ShowAgentMessageDisplay(TypedDict):
    mode: Literal["show"]
    version: Literal[1]
    annotation: NotRequired[Omitted[AnswerAnnotation]]
    trustedContacts: TrustedContacts


class HideAgentMessageDisplay(TypedDict):
    mode: Literal["hide"]
    version: Literal[1]
    replacement: AnswerReplacement


class BlockAgentMessageDisplay(TypedDict):
    mode: Literal["block"]
    version: Literal[1]
    reason: BlockReason


AgentMessageDisplay = TypeAliasType(
    "AgentMessageDisplay", ShowAgentMessageDisplay | HideAgentMessageDisplay | BlockAgentMessageDisplay
)


class AgentMessageModeration(TypedDict):
    moderated: bool
    display: Nullable[AgentMessageDisplay]


@closed
class AsyncUserInputQuestion(TypedDict):
    title: str
    options: Nullable[list[str]]


CollabAgentStatus = TypeAliasType(
    "CollabAgentStatus",
    Literal["pendingInit", "running", "interrupted", "completed", "errored", "shutdown", "notFound"],
)


class CollabAgentState(TypedDict):
    status: CollabAgentStatus
    message: Nullable[str]


CollabAgentTool = TypeAliasType(
    "CollabAgentTool",
    Literal[
        "spawnAgent",
        "sendInput",
        "resumeAgent",
        "wait",
        "closeAgent",
        "sendMessage",
        "followupTask",
        "interruptAgent",
        "listAgents",
    ],
)


CollabAgentToolCallStatus = TypeAliasType(
    "CollabAgentToolCallStatus", Literal["inProgress", "completed", "failed", "interrupted"]
)


class ReadCommandAction(TypedDict):
    type: Literal["read"]
    command: str
    name: str
    path: LegacyAppPathString


class ListFilesCommandAction(TypedDict):
    type: Literal["listFiles"]
    command: str
    path: Nullable[str]


class SearchCommandAction(TypedDict):
    type: Literal["search"]
    command: str
    query: Nullable[str]
    path: Nullable[str]


class UnknownCommandAction(TypedDict):
    type: Literal["unknown"]
    command: str


CommandAction = TypeAliasType(
    "CommandAction", ReadCommandAction | ListFilesCommandAction | SearchCommandAction | UnknownCommandAction
)


CommandExecutionSource = TypeAliasType(
    "CommandExecutionSource", Literal["agent", "userShell", "unifiedExecStartup", "unifiedExecInteraction"]
)


CommandExecutionStatus = TypeAliasType(
    "CommandExecutionStatus", Literal["inProgress", "completed", "failed", "declined"]
)


class InputTextDynamicToolCallOutputContentItem(TypedDict):
    type: Literal["inputText"]
    text: str


class InputImageDynamicToolCallOutputContentItem(TypedDict):
    type: Literal["inputImage"]
    imageUrl: str


class InputAudioDynamicToolCallOutputContentItem(TypedDict):
    type: Literal["inputAudio"]
    audioUrl: str


DynamicToolCallOutputContentItem = TypeAliasType(
    "DynamicToolCallOutputContentItem",
    InputTextDynamicToolCallOutputContentItem
    | InputImageDynamicToolCallOutputContentItem
    | InputAudioDynamicToolCallOutputContentItem,
)


DynamicToolCallStatus = TypeAliasType("DynamicToolCallStatus", Literal["inProgress", "completed", "failed"])


class AddPatchChangeKind(TypedDict):
    type: Literal["add"]


class DeletePatchChangeKind(TypedDict):
    type: Literal["delete"]


class UpdatePatchChangeKind(TypedDict):
    type: Literal["update"]
    move_path: Nullable[str]


PatchChangeKind = TypeAliasType("PatchChangeKind", AddPatchChangeKind | DeletePatchChangeKind | UpdatePatchChangeKind)


class FileUpdateChange(TypedDict):
    path: str
    kind: PatchChangeKind
    diff: str


class HookPromptFragment(TypedDict):
    text: str
    hookRunId: str


class UsageLimitExceededImageGenerationFailure(TypedDict):
    type: Literal["usageLimitExceeded"]
    limitId: str
    resetsAt: Nullable[int]


ImageGenerationFailure = TypeAliasType("ImageGenerationFailure", UsageLimitExceededImageGenerationFailure)


class ImageGenerationInputImage(TypedDict):
    path: AbsolutePathBuf
    sha256: str


McpAppDisplayMode = TypeAliasType("McpAppDisplayMode", Literal["inline", "fullscreen"])


class McpAppUi(TypedDict):
    resourceUri: str
    preferredModelDisplayMode: McpAppDisplayMode


class McpToolCallAppContext(TypedDict):
    connectorId: str
    linkId: Nullable[str]
    resourceUri: Nullable[str]
    appName: Nullable[str]
    actionName: Nullable[str]


class McpToolCallError(TypedDict):
    message: str


class McpToolCallResult(TypedDict):
    content: list[Any]
    structuredContent: Nullable[Any]
    _meta: Nullable[Any]


McpToolCallStatus = TypeAliasType("McpToolCallStatus", Literal["inProgress", "completed", "failed"])


class MemoryCitationEntry(TypedDict):
    path: str
    lineStart: U32
    lineEnd: U32
    note: str


class MemoryCitation(TypedDict):
    entries: list[MemoryCitationEntry]
    threadIds: list[str]


PatchApplyStatus = TypeAliasType("PatchApplyStatus", Literal["inProgress", "completed", "failed", "declined"])


SubAgentActivityKind = TypeAliasType(
    "SubAgentActivityKind", Literal["started", "interacted", "interrupted", "completed"]
)


class SearchWebSearchAction(TypedDict):
    type: Literal["search"]
    query: Nullable[str]
    queries: Nullable[list[str]]


class OpenPageWebSearchAction(TypedDict):
    type: Literal["openPage"]
    url: Nullable[str]


class FindInPageWebSearchAction(TypedDict):
    type: Literal["findInPage"]
    url: Nullable[str]
    pattern: Nullable[str]


class OtherWebSearchAction(TypedDict):
    type: Literal["other"]


WebSearchAction = TypeAliasType(
    "WebSearchAction",
    SearchWebSearchAction | OpenPageWebSearchAction | FindInPageWebSearchAction | OtherWebSearchAction,
)


class ThreadItemBase(TypedDict, total=False):
    startedAtMs: int | None
    completedAtMs: int | None


class UserMessageThreadItem(ThreadItemBase):
    type: Literal["userMessage"]
    id: str
    clientId: Nullable[str]
    content: list[UserInput]


class HookPromptThreadItem(ThreadItemBase):
    type: Literal["hookPrompt"]
    id: str
    fragments: list[HookPromptFragment]


class AgentMessageThreadItem(ThreadItemBase):
    type: Literal["agentMessage"]
    moderation: Nullable[AgentMessageModeration]
    id: str
    text: str
    phase: Nullable[MessagePhase]
    memoryCitation: Nullable[MemoryCitation]
    delivery: Nullable[AgentMessageDelivery]
    questions: Nullable[list[AsyncUserInputQuestion]]


class FunctionCallOutputThreadItem(ThreadItemBase):
    type: Literal["functionCallOutput"]
    id: str
    name: str
    namespace: Nullable[str]
    output: FunctionCallOutputBody


class PlanThreadItem(ThreadItemBase):
    type: Literal["plan"]
    id: str
    text: str


class ReasoningThreadItem(ThreadItemBase):
    type: Literal["reasoning"]
    id: str
    summary: Annotated[list[str], Field(default=[])]
    content: Annotated[list[str], Field(default=[])]


class CommandExecutionThreadItem(ThreadItemBase):
    type: Literal["commandExecution"]
    id: str
    pluginId: Nullable[str]
    scriptPath: Nullable[str]
    command: str
    cwd: LegacyAppPathString
    processId: Nullable[str]
    source: Annotated[CommandExecutionSource, Field(default="agent")]
    status: CommandExecutionStatus
    commandActions: list[CommandAction]
    aggregatedOutput: Nullable[str]
    exitCode: Nullable[I32]
    durationMs: Nullable[int]


class FileChangeThreadItem(ThreadItemBase):
    type: Literal["fileChange"]
    id: str
    changes: list[FileUpdateChange]
    status: PatchApplyStatus


class McpToolCallThreadItem(ThreadItemBase):
    type: Literal["mcpToolCall"]
    id: str
    server: str
    environmentId: Nullable[str]
    tool: str
    status: McpToolCallStatus
    arguments: Any
    appContext: Nullable[McpToolCallAppContext]
    mcpAppResourceUri: NotRequired[Omitted[str]]
    mcpAppUi: Nullable[McpAppUi]
    pluginId: Nullable[str]
    readOnlyHint: Nullable[bool]
    result: Nullable[McpToolCallResult]
    error: Nullable[McpToolCallError]
    durationMs: Nullable[int]


class DynamicToolCallThreadItem(ThreadItemBase):
    type: Literal["dynamicToolCall"]
    id: str
    namespace: Nullable[str]
    tool: str
    arguments: Any
    status: DynamicToolCallStatus
    contentItems: Nullable[list[DynamicToolCallOutputContentItem]]
    success: Nullable[bool]
    durationMs: Nullable[int]


class CollabAgentToolCallThreadItem(ThreadItemBase):
    type: Literal["collabAgentToolCall"]
    id: str
    tool: CollabAgentTool
    status: CollabAgentToolCallStatus
    senderThreadId: str
    receiverThreadIds: list[str]
    prompt: Nullable[str]
    model: Nullable[str]
    reasoningEffort: Nullable[ReasoningEffort]
    agentsStates: dict[str, CollabAgentState]


class SubAgentActivityThreadItem(ThreadItemBase):
    type: Literal["subAgentActivity"]
    model: Nullable[str]
    reasoningEffort: Nullable[ReasoningEffort]
    id: str
    kind: SubAgentActivityKind
    agentThreadId: str
    agentPath: str


class WebSearchThreadItem(ThreadItemBase):
    type: Literal["webSearch"]
    id: str
    query: str
    action: Nullable[WebSearchAction]
    results: Nullable[list[Any]]


class ImageViewThreadItem(ThreadItemBase):
    type: Literal["imageView"]
    id: str
    path: LegacyAppPathString


class SleepThreadItem(ThreadItemBase):
    type: Literal["sleep"]
    id: str
    durationMs: U64


class ImageGenerationThreadItemBase(ThreadItemBase):
    type: Literal["imageGeneration"]
    id: str
    status: str
    revisedPrompt: Nullable[str]
    transparentBackground: NotRequired[Omitted[bool]]
    failure: Nullable[ImageGenerationFailure]
    savedPath: NotRequired[Omitted[AbsolutePathBuf]]
    inputImages: NotRequired[list[ImageGenerationInputImage]]
    generationId: Nullable[str]


class FileIdImageGenerationThreadItem(ImageGenerationThreadItemBase):
    fileId: str


class ResultImageGenerationThreadItem(ImageGenerationThreadItemBase):
    result: str


ImageGenerationThreadItem = TypeAliasType(
    "ImageGenerationThreadItem", FileIdImageGenerationThreadItem | ResultImageGenerationThreadItem
)


class EnteredReviewModeThreadItem(ThreadItemBase):
    type: Literal["enteredReviewMode"]
    id: str
    review: str


class ExitedReviewModeThreadItem(ThreadItemBase):
    type: Literal["exitedReviewMode"]
    id: str
    review: str


class ContextCompactionThreadItem(ThreadItemBase):
    type: Literal["contextCompaction"]
    id: str


ThreadItem = TypeAliasType(
    "ThreadItem",
    UserMessageThreadItem
    | HookPromptThreadItem
    | AgentMessageThreadItem
    | FunctionCallOutputThreadItem
    | PlanThreadItem
    | ReasoningThreadItem
    | CommandExecutionThreadItem
    | FileChangeThreadItem
    | McpToolCallThreadItem
    | DynamicToolCallThreadItem
    | CollabAgentToolCallThreadItem
    | SubAgentActivityThreadItem
    | WebSearchThreadItem
    | ImageViewThreadItem
    | SleepThreadItem
    | ImageGenerationThreadItem
    | EnteredReviewModeThreadItem
    | ExitedReviewModeThreadItem
    | ContextCompactionThreadItem,
)
send_last(ThreadItemBase, ThreadItem)
