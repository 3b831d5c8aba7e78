"""Questions that MCP servers ask the user."""

from typing import Any, Literal, NotRequired, Required

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.fields import U32, U64, Nullable, closed

McpServerElicitationAction = TypeAliasType("McpServerElicitationAction", Literal["accept", "decline", "cancel"])


McpElicitationObjectType = TypeAliasType("McpElicitationObjectType", Literal["object"])


McpElicitationBooleanType = TypeAliasType("McpElicitationBooleanType", Literal["boolean"])


@closed
class McpElicitationBooleanSchema(TypedDict, total=False):
    type: Required[McpElicitationBooleanType]
    title: str | None
    description: str | None
    default: bool | None


McpElicitationStringType = TypeAliasType("McpElicitationStringType", Literal["string"])


@closed
class McpElicitationLegacyTitledEnumSchema(TypedDict, total=False):
    type: Required[McpElicitationStringType]
    title: str | None
    description: str | None
    enum: Required[list[str]]
    enumNames: list[str] | None
    default: str | None


McpElicitationArrayType = TypeAliasType("McpElicitationArrayType", Literal["array"])


@closed
class McpElicitationConstOption(TypedDict):
    const: str
    title: str


@closed
class McpElicitationTitledEnumItems(TypedDict):
    anyOf: list[McpElicitationConstOption]


@closed
class McpElicitationTitledMultiSelectEnumSchema(TypedDict, total=False):
    type: Required[McpElicitationArrayType]
    title: str | None
    description: str | None
    minItems: U64 | None
    maxItems: U64 | None
    items: Required[McpElicitationTitledEnumItems]
    default: list[str] | None


@closed
class McpElicitationUntitledEnumItems(TypedDict):
    type: McpElicitationStringType
    enum: list[str]


@closed
class McpElicitationUntitledMultiSelectEnumSchema(TypedDict, total=False):
    type: Required[McpElicitationArrayType]
    title: str | None
    description: str | None
    minItems: U64 | None
    maxItems: U64 | None
    items: Required[McpElicitationUntitledEnumItems]
    default: list[str] | None


McpElicitationMultiSelectEnumSchema = TypeAliasType(
    "McpElicitationMultiSelectEnumSchema",
    McpElicitationUntitledMultiSelectEnumSchema | McpElicitationTitledMultiSelectEnumSchema,
)


@closed
class McpElicitationTitledSingleSelectEnumSchema(TypedDict, total=False):
    type: Required[McpElicitationStringType]
    title: str | None
    description: str | None
    oneOf: Required[list[McpElicitationConstOption]]
    default: str | None


@closed
class McpElicitationUntitledSingleSelectEnumSchema(TypedDict, total=False):
    type: Required[McpElicitationStringType]
    title: str | None
    description: str | None
    enum: Required[list[str]]
    default: str | None


McpElicitationSingleSelectEnumSchema = TypeAliasType(
    "McpElicitationSingleSelectEnumSchema",
    McpElicitationUntitledSingleSelectEnumSchema | McpElicitationTitledSingleSelectEnumSchema,
)


McpElicitationEnumSchema = TypeAliasType(
    "McpElicitationEnumSchema",
    McpElicitationSingleSelectEnumSchema | McpElicitationMultiSelectEnumSchema | McpElicitationLegacyTitledEnumSchema,
)


McpElicitationNumberType = TypeAliasType("McpElicitationNumberType", Literal["number", "integer"])


@closed
class McpElicitationNumberSchema(TypedDict, total=False):
    type: Required[McpElicitationNumberType]
    title: str | None
    description: str | None
    minimum: float | None
    maximum: float | None
    default: float | None


McpElicitationStringFormat = TypeAliasType("McpElicitationStringFormat", Literal["email", "uri", "date", "date-time"])


@closed
class McpElicitationStringSchema(TypedDict, total=False):
    type: Required[McpElicitationStringType]
    title: str | None
    description: str | None
    minLength: U32 | None
    maxLength: U32 | None
    format: McpElicitationStringFormat | None
    default: str | None


McpElicitationPrimitiveSchema = TypeAliasType(
    "McpElicitationPrimitiveSchema",
    McpElicitationEnumSchema | McpElicitationStringSchema | McpElicitationNumberSchema | McpElicitationBooleanSchema,
)


McpElicitationSchema = TypedDict(
    "McpElicitationSchema",
    {
        "$schema": NotRequired[str | None],
        "type": McpElicitationObjectType,
        "properties": dict[str, McpElicitationPrimitiveSchema],
        "required": NotRequired[list[str] | None],
    },
)
closed(McpElicitationSchema)


class McpServerElicitationRequestParamsBase(TypedDict):
    threadId: str
    turnId: Nullable[str]
    serverName: str
    environmentId: Nullable[str]


class OpenaiUserVerificationMcpServerElicitationRequestParams(McpServerElicitationRequestParamsBase):
    mode: Literal["openai/userVerification"]
    _meta: Nullable[Any]
    title: str
    description: str
    challenge: str


class FormMcpServerElicitationRequestParams(McpServerElicitationRequestParamsBase):
    mode: Literal["form"]
    _meta: Nullable[Any]
    message: str
    requestedSchema: McpElicitationSchema


class OpenaiFormMcpServerElicitationRequestParams(McpServerElicitationRequestParamsBase):
    mode: Literal["openai/form"]
    _meta: Nullable[Any]
    message: str
    requestedSchema: Any


class OpenaiFormMcpServerElicitationRequestParamsVariant(McpServerElicitationRequestParamsBase):
    mode: Literal["openaiForm"]
    _meta: Nullable[Any]
    message: str
    requestedSchema: Any


class UrlMcpServerElicitationRequestParams(McpServerElicitationRequestParamsBase):
    mode: Literal["url"]
    _meta: Nullable[Any]
    message: str
    url: str
    elicitationId: str


McpServerElicitationRequestParams = TypeAliasType(
    "McpServerElicitationRequestParams",
    OpenaiUserVerificationMcpServerElicitationRequestParams
    | FormMcpServerElicitationRequestParams
    | OpenaiFormMcpServerElicitationRequestParams
    | OpenaiFormMcpServerElicitationRequestParamsVariant
    | UrlMcpServerElicitationRequestParams,
)


class McpServerElicitationRequestResponse(TypedDict):
    action: McpServerElicitationAction
    content: Nullable[Any]
    _meta: Nullable[Any]
