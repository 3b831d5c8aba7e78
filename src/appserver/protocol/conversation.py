"""Items of a conversation as the model sees them."""

from typing import Literal, NotRequired, Required

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import ImageDetail, MessagePhase, ReasoningEffort
from appserver.protocol.fields import BigU64, Nullable, Omitted, Opaque, open_ended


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
    detail: NotRequired[Omitted[ImageDetail]]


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
    annotations: NotRequired[Omitted[list[Opaque]]]
    logprobs: NotRequired[Omitted[list[Opaque]]]


ContentItem = TypeAliasType(
    "ContentItem", InputTextContentItem | InputImageContentItem | InputAudioContentItem | OutputTextContentItem
)


class InputTextFunctionCallOutputContentItem(TypedDict):
    type: Literal["input_text"]
    text: str


class InputImageFunctionCallOutputContentItemBase(TypedDict):
    type: Literal["input_image"]
    detail: NotRequired[Omitted[ImageDetail]]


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


@open_ended
class InternalChatMessageMetadataPassthrough(TypedDict, total=False):
    turn_id: Omitted[str]


class ExecLocalShellAction(TypedDict):
    type: Literal["exec"]
    command: list[str]
    timeout_ms: Nullable[BigU64]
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
    queries: Omitted[list[str]]
    query: Omitted[str]
    type: Required[Literal["search"]]


class OpenPageResponsesApiWebSearchAction(TypedDict):
    type: Literal["open_page"]
    url: NotRequired[Omitted[str]]


class FindInPageResponsesApiWebSearchAction(TypedDict, total=False):
    pattern: Omitted[str]
    type: Required[Literal["find_in_page"]]
    url: Omitted[str]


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
    id: NotRequired[Omitted[str]]
    role: str
    tools: list[Opaque]


class MessageResponseItem(TypedDict, total=False):
    type: Required[Literal["message"]]
    encrypted_content: Omitted[str]
    status: Omitted[str]
    id: Omitted[str]
    role: Required[str]
    content: Required[list[ContentItem]]
    phase: Omitted[MessagePhase]
    internal_chat_message_metadata_passthrough: Omitted[InternalChatMessageMetadataPassthrough]


class AgentMessageResponseItem(TypedDict):
    type: Literal["agent_message"]
    id: NotRequired[Omitted[str]]
    author: str
    recipient: str
    content: list[AgentMessageInputContent]
    internal_chat_message_metadata_passthrough: NotRequired[Omitted[InternalChatMessageMetadataPassthrough]]


class ReasoningResponseItem(TypedDict):
    type: Literal["reasoning"]
    id: NotRequired[Omitted[str]]
    summary: list[ReasoningItemReasoningSummary]
    content: NotRequired[Omitted[list[ReasoningItemContent]]]
    encrypted_content: Nullable[str]
    internal_chat_message_metadata_passthrough: NotRequired[Omitted[InternalChatMessageMetadataPassthrough]]


class LocalShellCallResponseItem(TypedDict):
    type: Literal["local_shell_call"]
    encrypted_content: NotRequired[Omitted[str]]
    id: NotRequired[Omitted[str]]
    call_id: Nullable[str]
    status: LocalShellStatus
    action: LocalShellAction
    internal_chat_message_metadata_passthrough: NotRequired[Omitted[InternalChatMessageMetadataPassthrough]]


class FunctionCallResponseItem(TypedDict, total=False):
    type: Required[Literal["function_call"]]
    encrypted_content: Omitted[str]
    status: Omitted[str]
    id: Omitted[str]
    name: Required[str]
    namespace: Omitted[str]
    arguments: Required[str]
    encrypted_function_args: Omitted[list[str]]
    call_id: Required[str]
    internal_chat_message_metadata_passthrough: Omitted[InternalChatMessageMetadataPassthrough]


class ToolSearchCallResponseItem(TypedDict):
    type: Literal["tool_search_call"]
    encrypted_content: NotRequired[Omitted[str]]
    id: NotRequired[Omitted[str]]
    call_id: Nullable[str]
    status: NotRequired[Omitted[str]]
    execution: str
    arguments: Opaque
    internal_chat_message_metadata_passthrough: NotRequired[Omitted[InternalChatMessageMetadataPassthrough]]


class FunctionCallOutputResponseItem(TypedDict, total=False):
    type: Required[Literal["function_call_output"]]
    id: Omitted[str]
    call_id: Omitted[str]
    name: Omitted[str]
    namespace: Omitted[str]
    output: Required[FunctionCallOutputBody]
    internal_chat_message_metadata_passthrough: Omitted[InternalChatMessageMetadataPassthrough]


class CustomToolCallResponseItem(TypedDict, total=False):
    type: Required[Literal["custom_tool_call"]]
    encrypted_content: Omitted[str]
    id: Omitted[str]
    status: Omitted[str]
    call_id: Required[str]
    name: Required[str]
    namespace: Omitted[str]
    input: Required[str]
    internal_chat_message_metadata_passthrough: Omitted[InternalChatMessageMetadataPassthrough]


class CustomToolCallOutputResponseItem(TypedDict):
    type: Literal["custom_tool_call_output"]
    id: NotRequired[Omitted[str]]
    call_id: str
    name: NotRequired[Omitted[str]]
    output: FunctionCallOutputBody
    internal_chat_message_metadata_passthrough: NotRequired[Omitted[InternalChatMessageMetadataPassthrough]]


class ToolSearchOutputResponseItem(TypedDict):
    type: Literal["tool_search_output"]
    id: NotRequired[Omitted[str]]
    call_id: Nullable[str]
    status: str
    execution: str
    tools: list[Opaque]
    internal_chat_message_metadata_passthrough: NotRequired[Omitted[InternalChatMessageMetadataPassthrough]]


class WebSearchCallResponseItem(TypedDict, total=False):
    type: Required[Literal["web_search_call"]]
    encrypted_content: Omitted[str]
    id: Omitted[str]
    status: Omitted[str]
    action: Omitted[ResponsesApiWebSearchAction]
    internal_chat_message_metadata_passthrough: Omitted[InternalChatMessageMetadataPassthrough]


class ImageGenerationCallResponseItem(TypedDict, total=False):
    type: Required[Literal["image_generation_call"]]
    encrypted_content: Omitted[str]
    id: Omitted[str]
    status: Required[str]
    revised_prompt: Omitted[str]
    result: Required[str]
    internal_chat_message_metadata_passthrough: Omitted[InternalChatMessageMetadataPassthrough]


class CompactionResponseItem(TypedDict):
    type: Literal["compaction"]
    id: NotRequired[Omitted[str]]
    encrypted_content: str
    internal_chat_message_metadata_passthrough: NotRequired[Omitted[InternalChatMessageMetadataPassthrough]]


class ConfigurationUpdateResponseItem(TypedDict):
    type: Literal["configuration_update"]
    reasoning: ConfigurationReasoning


class CompactionTriggerResponseItem(TypedDict):
    type: Literal["compaction_trigger"]


class ContextCompactionResponseItem(TypedDict, total=False):
    type: Required[Literal["context_compaction"]]
    id: Omitted[str]
    encrypted_content: Omitted[str]
    internal_chat_message_metadata_passthrough: Omitted[InternalChatMessageMetadataPassthrough]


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
