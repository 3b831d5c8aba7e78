"""Questions that MCP servers ask the user."""

from typing import Annotated, Any, Literal, NotRequired, Required

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.fields import EXPERIMENTAL, U32, BigU64, Nullable, Number, Omitted, closed

McpServerElicitationAction = TypeAliasType("McpServerElicitationAction", Literal["accept", "decline", "cancel"])


McpElicitationObjectType = TypeAliasType("McpElicitationObjectType", Literal["object"])


McpElicitationBooleanType = TypeAliasType("McpElicitationBooleanType", Literal["boolean"])


@closed
class McpElicitationBooleanSchema(TypedDict, total=False):
    type: Required[McpElicitationBooleanType]
    title: Omitted[str]
    description: Omitted[str]
    default: Omitted[bool]


McpElicitationStringType = TypeAliasType("McpElicitationStringType", Literal["string"])


@closed
class McpElicitationLegacyTitledEnumSchema(TypedDict, total=False):
    type: Required[McpElicitationStringType]
    title: Omitted[str]
    description: Omitted[str]
    enum: Required[list[str]]
    enumNames: Omitted[list[str]]
    default: Omitted[str]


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
    title: Omitted[str]
    description: Omitted[str]
    minItems: Omitted[BigU64]
    maxItems: Omitted[BigU64]
    items: Required[McpElicitationTitledEnumItems]
    default: Omitted[list[str]]


@closed
class McpElicitationUntitledEnumItems(TypedDict):
    type: McpElicitationStringType
    enum: list[str]


@closed
class McpElicitationUntitledMultiSelectEnumSchema(TypedDict, total=False):
    type: Required[McpElicitationArrayType]
    title: Omitted[str]
    description: Omitted[str]
    minItems: Omitted[BigU64]
    maxItems: Omitted[BigU64]
    items: Required[McpElicitationUntitledEnumItems]
    default: Omitted[list[str]]


McpElicitationMultiSelectEnumSchema = TypeAliasType(
    "McpElicitationMultiSelectEnumSchema",
    McpElicitationUntitledMultiSelectEnumSchema | McpElicitationTitledMultiSelectEnumSchema,
)


@closed
class McpElicitationTitledSingleSelectEnumSchema(TypedDict, total=False):
    type: Required[McpElicitationStringType]
    title: Omitted[str]
    description: Omitted[str]
    oneOf: Required[list[McpElicitationConstOption]]
    default: Omitted[str]


@closed
class McpElicitationUntitledSingleSelectEnumSchema(TypedDict, total=False):
    type: Required[McpElicitationStringType]
    title: Omitted[str]
    description: Omitted[str]
    enum: Required[list[str]]
    default: Omitted[str]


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
    title: Omitted[str]
    description: Omitted[str]
    minimum: Omitted[Number]
    maximum: Omitted[Number]
    default: Omitted[Number]


McpElicitationStringFormat = TypeAliasType("McpElicitationStringFormat", Literal["email", "uri", "date", "date-time"])


@closed
class McpElicitationStringSchema(TypedDict, total=False):
    type: Required[McpElicitationStringType]
    title: Omitted[str]
    description: Omitted[str]
    minLength: Omitted[U32]
    maxLength: Omitted[U32]
    format: Omitted[McpElicitationStringFormat]
    default: Omitted[str]


McpElicitationPrimitiveSchema = TypeAliasType(
    "McpElicitationPrimitiveSchema",
    McpElicitationEnumSchema | McpElicitationStringSchema | McpElicitationNumberSchema | McpElicitationBooleanSchema,
)


McpElicitationSchema = TypedDict(
    "McpElicitationSchema",
    {
        "$schema": NotRequired[Omitted[str]],
        "type": McpElicitationObjectType,
        "properties": dict[str, McpElicitationPrimitiveSchema],
        "required": NotRequired[Omitted[list[str]]],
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
    Annotated[OpenaiUserVerificationMcpServerElicitationRequestParams, EXPERIMENTAL]
    | FormMcpServerElicitationRequestParams
    | OpenaiFormMcpServerElicitationRequestParams
    | OpenaiFormMcpServerElicitationRequestParamsVariant
    | UrlMcpServerElicitationRequestParams,
)


class McpServerElicitationRequestResponse(TypedDict):
    action: McpServerElicitationAction
    content: Nullable[Any]
    _meta: Nullable[Any]
