"""Items of a conversation as the model sees them."""

from typing import Any, Literal, NotRequired, Required

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import ImageDetail, MessagePhase, ReasoningEffort
from appserver.protocol.fields import U64, Nullable


class InputTextAgentMessageInputContent(TypedDict):
    type: Literal["input_text"]
    text: str


class EncryptedContentAgentMessageInputContent(TypedDict):
    type: Literal["encrypted_content"]
    encrypted_content: str


AgentMessageInputContent = TypeAliasType(
    "AgentMessageInputContent", InputTextAgentMessageInputContent | EncryptedContentAgentMessageInputContent
)


class ConfigurationReasoning(TypedDict):
    effort: ReasoningEffort


class InputTextContentItem(TypedDict):
    type: Literal["input_text"]
    text: str


class InputImageContentItemBase(TypedDict):
    type: Literal["input_image"]
    detail: NotRequired[ImageDetail | None]


class ImageUrlInputImageContentItem(InputImageContentItemBase):
    image_url: str


class FileIdInputImageContentItem(InputImageContentItemBase):
    file_id: str


InputImageContentItem = TypeAliasType(
    "InputImageContentItem", ImageUrlInputImageContentItem | FileIdInputImageContentItem
)


class InputAudioContentItemBase(TypedDict):
    type: Literal["input_audio"]


class AudioUrlInputAudioContentItem(InputAudioContentItemBase):
    audio_url: str


class FileIdInputAudioContentItem(InputAudioContentItemBase):
    file_id: str


InputAudioContentItem = TypeAliasType(
    "InputAudioContentItem", AudioUrlInputAudioContentItem | FileIdInputAudioContentItem
)


class OutputTextContentItem(TypedDict):
    type: Literal["output_text"]
    text: str
    annotations: NotRequired[list[Any] | None]
    logprobs: NotRequired[list[Any] | None]


ContentItem = TypeAliasType(
    "ContentItem", InputTextContentItem | InputImageContentItem | InputAudioContentItem | OutputTextContentItem
)


class InputTextFunctionCallOutputContentItem(TypedDict):
    type: Literal["input_text"]
    text: str


class InputImageFunctionCallOutputContentItemBase(TypedDict):
    type: Literal["input_image"]
    detail: NotRequired[ImageDetail | None]


class ImageUrlInputImageFunctionCallOutputContentItem(InputImageFunctionCallOutputContentItemBase):
    image_url: str


class FileIdInputImageFunctionCallOutputContentItem(InputImageFunctionCallOutputContentItemBase):
    file_id: str


InputImageFunctionCallOutputContentItem = TypeAliasType(
    "InputImageFunctionCallOutputContentItem",
    ImageUrlInputImageFunctionCallOutputContentItem | FileIdInputImageFunctionCallOutputContentItem,
)


class InputAudioFunctionCallOutputContentItemBase(TypedDict):
    type: Literal["input_audio"]


class AudioUrlInputAudioFunctionCallOutputContentItem(InputAudioFunctionCallOutputContentItemBase):
    audio_url: str


class FileIdInputAudioFunctionCallOutputContentItem(InputAudioFunctionCallOutputContentItemBase):
    file_id: str


InputAudioFunctionCallOutputContentItem = TypeAliasType(
    "InputAudioFunctionCallOutputContentItem",
    AudioUrlInputAudioFunctionCallOutputContentItem | FileIdInputAudioFunctionCallOutputContentItem,
)


class EncryptedContentFunctionCallOutputContentItem(TypedDict):
    type: Literal["encrypted_content"]
    encrypted_content: str


FunctionCallOutputContentItem = TypeAliasType(
    "FunctionCallOutputContentItem",
    InputTextFunctionCallOutputContentItem
    | InputImageFunctionCallOutputContentItem
    | InputAudioFunctionCallOutputContentItem
    | EncryptedContentFunctionCallOutputContentItem,
)


FunctionCallOutputBody = TypeAliasType("FunctionCallOutputBody", str | list[FunctionCallOutputContentItem])


class InternalChatMessageMetadataPassthrough(TypedDict, total=False):
    turn_id: str | None


class ExecLocalShellAction(TypedDict):
    type: Literal["exec"]
    command: list[str]
    timeout_ms: Nullable[U64]
    working_directory: Nullable[str]
    env: Nullable[dict[str, str]]
    user: Nullable[str]


LocalShellAction = TypeAliasType("LocalShellAction", ExecLocalShellAction)


LocalShellStatus = TypeAliasType("LocalShellStatus", Literal["completed", "in_progress", "incomplete"])


class ReasoningTextReasoningItemContent(TypedDict):
    type: Literal["reasoning_text"]
    text: str


class TextReasoningItemContent(TypedDict):
    type: Literal["text"]
    text: str


ReasoningItemContent = TypeAliasType(
    "ReasoningItemContent", ReasoningTextReasoningItemContent | TextReasoningItemContent
)


class SummaryTextReasoningItemReasoningSummary(TypedDict):
    type: Literal["summary_text"]
    text: str


ReasoningItemReasoningSummary = TypeAliasType("ReasoningItemReasoningSummary", SummaryTextReasoningItemReasoningSummary)


class SearchResponsesApiWebSearchAction(TypedDict, total=False):
    queries: list[str] | None
    query: str | None
    type: Required[Literal["search"]]


class OpenPageResponsesApiWebSearchAction(TypedDict):
    type: Literal["open_page"]
    url: NotRequired[str | None]


class FindInPageResponsesApiWebSearchAction(TypedDict, total=False):
    pattern: str | None
    type: Required[Literal["find_in_page"]]
    url: str | None


class OtherResponsesApiWebSearchAction(TypedDict):
    type: Literal["other"]


ResponsesApiWebSearchAction = TypeAliasType(
    "ResponsesApiWebSearchAction",
    SearchResponsesApiWebSearchAction
    | OpenPageResponsesApiWebSearchAction
    | FindInPageResponsesApiWebSearchAction
    | OtherResponsesApiWebSearchAction,
)


class AdditionalToolsResponseItem(TypedDict):
    type: Literal["additional_tools"]
    id: NotRequired[str | None]
    role: str
    tools: list[Any]


class MessageResponseItem(TypedDict, total=False):
    type: Required[Literal["message"]]
    encrypted_content: str | None
    status: str | None
    id: str | None
    role: Required[str]
    content: Required[list[ContentItem]]
    phase: MessagePhase | None
    internal_chat_message_metadata_passthrough: InternalChatMessageMetadataPassthrough | None


class AgentMessageResponseItem(TypedDict):
    type: Literal["agent_message"]
    id: NotRequired[str | None]
    author: str
    recipient: str
    content: list[AgentMessageInputContent]
    internal_chat_message_metadata_passthrough: NotRequired[InternalChatMessageMetadataPassthrough | None]


class ReasoningResponseItem(TypedDict):
    type: Literal["reasoning"]
    id: NotRequired[str | None]
    summary: list[ReasoningItemReasoningSummary]
    content: NotRequired[list[ReasoningItemContent] | None]
    encrypted_content: Nullable[str]
    internal_chat_message_metadata_passthrough: NotRequired[InternalChatMessageMetadataPassthrough | None]


class LocalShellCallResponseItem(TypedDict):
    type: Literal["local_shell_call"]
    encrypted_content: NotRequired[str | None]
    id: NotRequired[str | None]
    call_id: Nullable[str]
    status: LocalShellStatus
    action: LocalShellAction
    internal_chat_message_metadata_passthrough: NotRequired[InternalChatMessageMetadataPassthrough | None]


class FunctionCallResponseItem(TypedDict, total=False):
    type: Required[Literal["function_call"]]
    encrypted_content: str | None
    status: str | None
    id: str | None
    name: Required[str]
    namespace: str | None
    arguments: Required[str]
    encrypted_function_args: list[str] | None
    call_id: Required[str]
    internal_chat_message_metadata_passthrough: InternalChatMessageMetadataPassthrough | None


class ToolSearchCallResponseItem(TypedDict):
    type: Literal["tool_search_call"]
    encrypted_content: NotRequired[str | None]
    id: NotRequired[str | None]
    call_id: Nullable[str]
    status: NotRequired[str | None]
    execution: str
    arguments: Any
    internal_chat_message_metadata_passthrough: NotRequired[InternalChatMessageMetadataPassthrough | None]


class FunctionCallOutputResponseItem(TypedDict, total=False):
    type: Required[Literal["function_call_output"]]
    id: str | None
    call_id: str | None
    name: str | None
    namespace: str | None
    output: Required[FunctionCallOutputBody]
    internal_chat_message_metadata_passthrough: InternalChatMessageMetadataPassthrough | None


class CustomToolCallResponseItem(TypedDict, total=False):
    type: Required[Literal["custom_tool_call"]]
    encrypted_content: str | None
    id: str | None
    status: str | None
    call_id: Required[str]
    name: Required[str]
    namespace: str | None
    input: Required[str]
    internal_chat_message_metadata_passthrough: InternalChatMessageMetadataPassthrough | None


class CustomToolCallOutputResponseItem(TypedDict):
    type: Literal["custom_tool_call_output"]
    id: NotRequired[str | None]
    call_id: str
    name: NotRequired[str | None]
    output: FunctionCallOutputBody
    internal_chat_message_metadata_passthrough: NotRequired[InternalChatMessageMetadataPassthrough | None]


class ToolSearchOutputResponseItem(TypedDict):
    type: Literal["tool_search_output"]
    id: NotRequired[str | None]
    call_id: Nullable[str]
    status: str
    execution: str
    tools: list[Any]
    internal_chat_message_metadata_passthrough: NotRequired[InternalChatMessageMetadataPassthrough | None]


class WebSearchCallResponseItem(TypedDict, total=False):
    type: Required[Literal["web_search_call"]]
    encrypted_content: str | None
    id: str | None
    status: str | None
    action: ResponsesApiWebSearchAction | None
    internal_chat_message_metadata_passthrough: InternalChatMessageMetadataPassthrough | None


class ImageGenerationCallResponseItem(TypedDict, total=False):
    type: Required[Literal["image_generation_call"]]
    encrypted_content: str | None
    id: str | None
    status: Required[str]
    revised_prompt: str | None
    result: Required[str]
    internal_chat_message_metadata_passthrough: InternalChatMessageMetadataPassthrough | None


class CompactionResponseItem(TypedDict):
    type: Literal["compaction"]
    id: NotRequired[str | None]
    encrypted_content: str
    internal_chat_message_metadata_passthrough: NotRequired[InternalChatMessageMetadataPassthrough | None]


class ConfigurationUpdateResponseItem(TypedDict):
    type: Literal["configuration_update"]
    reasoning: ConfigurationReasoning


class CompactionTriggerResponseItem(TypedDict):
    type: Literal["compaction_trigger"]


class ContextCompactionResponseItem(TypedDict, total=False):
    type: Required[Literal["context_compaction"]]
    id: str | None
    encrypted_content: str | None
    internal_chat_message_metadata_passthrough: InternalChatMessageMetadataPassthrough | None


class OtherResponseItem(TypedDict):
    type: Literal["other"]


ResponseItem = TypeAliasType(
    "ResponseItem",
    AdditionalToolsResponseItem
    | MessageResponseItem
    | AgentMessageResponseItem
    | ReasoningResponseItem
    | LocalShellCallResponseItem
    | FunctionCallResponseItem
    | ToolSearchCallResponseItem
    | FunctionCallOutputResponseItem
    | CustomToolCallResponseItem
    | CustomToolCallOutputResponseItem
    | ToolSearchOutputResponseItem
    | WebSearchCallResponseItem
    | ImageGenerationCallResponseItem
    | CompactionResponseItem
    | ConfigurationUpdateResponseItem
    | CompactionTriggerResponseItem
    | ContextCompactionResponseItem
    | OtherResponseItem,
)
