"""Models, providers and collaboration modes."""

from typing import Annotated, Literal, NotRequired, Required

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import ReasoningEffort
from appserver.protocol.fields import U32, Nullable, closed

ModeKind = TypeAliasType("ModeKind", Literal["plan", "default"])


class Settings(TypedDict):
    model: str
    reasoning_effort: Nullable[ReasoningEffort]
    developer_instructions: Nullable[str]


class CollaborationMode(TypedDict):
    mode: ModeKind
    settings: Settings


class CollaborationModeListParams(TypedDict):
    pass


class CollaborationModeMask(TypedDict):
    name: str
    mode: Nullable[ModeKind]
    model: Nullable[str]
    reasoning_effort: Nullable[ReasoningEffort | None]


class CollaborationModeListResponse(TypedDict):
    data: list[CollaborationModeMask]


InputModality = TypeAliasType("InputModality", Literal["text", "image", "audio"])


CyberAccessProgram = TypeAliasType("CyberAccessProgram", Literal["standard", "daybreakBlue", "daybreakRed"])


DaybreakAvailability = TypeAliasType(
    "DaybreakAvailability", Literal["available", "enrollmentRequired", "unavailableForModel", "default"]
)


class ModelAccessPrograms(TypedDict):
    cyber: list[CyberAccessProgram]
    daybreakAvailability: Annotated[DaybreakAvailability, Field(default="default")]


class ModelAvailabilityNux(TypedDict):
    message: str


class ModelServiceTier(TypedDict):
    id: str
    name: str
    description: str


class ModelUpgradeInfo(TypedDict):
    model: str
    upgradeCopy: Nullable[str]
    modelLink: Nullable[str]
    migrationMarkdown: Nullable[str]
    retirementAt: Nullable[int]


MultiAgentVersion = TypeAliasType("MultiAgentVersion", Literal["disabled", "v1", "v2"])


class ReasoningEffortOption(TypedDict):
    reasoningEffort: ReasoningEffort
    description: str


class Model(TypedDict):
    id: str
    model: str
    upgrade: Nullable[str]
    upgradeInfo: Nullable[ModelUpgradeInfo]
    availabilityNux: Nullable[ModelAvailabilityNux]
    displayName: str
    description: str
    modelSpecialty: Nullable[str]
    hidden: bool
    supportedReasoningEfforts: list[ReasoningEffortOption]
    defaultReasoningEffort: ReasoningEffort
    inputModalities: Annotated[list[InputModality], Field(default=["text", "image"])]
    supportsPersonality: Annotated[bool, Field(default=False)]
    multiAgentVersion: Nullable[MultiAgentVersion]
    additionalSpeedTiers: Annotated[list[str], Field(default=[])]
    serviceTiers: Annotated[list[ModelServiceTier], Field(default=[])]
    defaultServiceTier: Nullable[str]
    availableAccessPrograms: Nullable[ModelAccessPrograms]
    isDefault: bool


class ModelListParams(TypedDict, total=False):
    modelProvider: str | None
    cursor: str | None
    limit: U32 | None
    includeHidden: bool | None


class ModelListResponse(TypedDict):
    data: list[Model]
    nextCursor: Nullable[str]


class ModelProviderCapabilitiesReadParams(TypedDict):
    pass


class ModelProviderCapabilitiesReadResponse(TypedDict):
    imageGeneration: bool
    webSearch: bool


BedrockProviderId = TypeAliasType("BedrockProviderId", Literal["amazon-bedrock", "amazon-bedrock-runtime"])


GcpProviderId = TypeAliasType("GcpProviderId", Literal["gcp"])


@closed
class CustomGatewayProviderSettingsPatch(TypedDict, total=False):
    type: Required[Literal["customGateway"]]
    providerId: str | None
    name: str
    baseUrl: str | None
    envKey: str | None


@closed
class BedrockProviderSettingsPatch(TypedDict):
    type: Literal["bedrock"]
    providerId: BedrockProviderId
    profile: NotRequired[str | None]
    region: NotRequired[str | None]


@closed
class GcpProviderSettingsPatch(TypedDict, total=False):
    type: Required[Literal["gcp"]]
    providerId: Required[GcpProviderId]
    projectId: str | None
    location: str | None
    credentialFile: str | None


ProviderSettingsPatch = TypeAliasType(
    "ProviderSettingsPatch",
    CustomGatewayProviderSettingsPatch | BedrockProviderSettingsPatch | GcpProviderSettingsPatch,
)


@closed
class ModelProviderConfigWriteParams(TypedDict):
    settings: ProviderSettingsPatch


class NoneGatewayAuth(TypedDict):
    mode: Literal["none"]


class EnvironmentVariableGatewayAuth(TypedDict):
    mode: Literal["environmentVariable"]
    envKey: str


class ModeGatewayAuth(TypedDict):
    mode: Literal["externallyConfigured"]
    envKey: Nullable[str]


GatewayAuth = TypeAliasType("GatewayAuth", NoneGatewayAuth | EnvironmentVariableGatewayAuth | ModeGatewayAuth)


class OpenaiProviderSettings(TypedDict):
    type: Literal["openai"]


class CustomGatewayProviderSettings(TypedDict):
    type: Literal["customGateway"]
    auth: GatewayAuth


class BedrockProviderSettings(TypedDict):
    type: Literal["bedrock"]
    profile: Nullable[str]
    region: Nullable[str]


class GcpProviderSettings(TypedDict):
    type: Literal["gcp"]
    projectId: Nullable[str]
    location: Nullable[str]
    credentialFile: Nullable[str]


ProviderSettings = TypeAliasType(
    "ProviderSettings",
    OpenaiProviderSettings | CustomGatewayProviderSettings | BedrockProviderSettings | GcpProviderSettings,
)


class ModelProviderSummary(TypedDict):
    id: str
    name: str
    canEdit: bool
    baseUrl: Nullable[str]
    settings: ProviderSettings


class ModelProviderConfigWriteResponse(TypedDict):
    provider: ModelProviderSummary


class ModelProviderDefaultSetParams(TypedDict):
    providerId: str


class ModelProviderMismatchModelProviderError(TypedDict):
    type: Literal["modelProviderMismatch"]
    modelProvider: str
    currentModelProvider: str


class ModelProviderNotConfiguredModelProviderError(TypedDict):
    type: Literal["modelProviderNotConfigured"]
    modelProvider: str


class ModelProviderPolicyConflictModelProviderError(TypedDict):
    type: Literal["modelProviderPolicyConflict"]
    modelProvider: str
    requiredModelProvider: str


ModelProviderError = TypeAliasType(
    "ModelProviderError",
    ModelProviderMismatchModelProviderError
    | ModelProviderNotConfiguredModelProviderError
    | ModelProviderPolicyConflictModelProviderError,
)


class ModelProviderListParams(TypedDict):
    pass


class ModelProviderListResponse(TypedDict):
    data: list[ModelProviderSummary]
    defaultProviderId: str
    canChangeDefault: bool


ModelRerouteReason = TypeAliasType("ModelRerouteReason", Literal["highRiskCyberActivity"])


class ModelReroutedNotification(TypedDict):
    threadId: str
    turnId: str
    fromModel: str
    toModel: str
    reason: ModelRerouteReason


class ModelSafetyBufferingUpdatedNotification(TypedDict):
    threadId: str
    turnId: str
    model: str
    useCases: list[str]
    reasons: list[str]
    showBufferingUi: bool
    fasterModel: Nullable[str]


ModelVerification = TypeAliasType("ModelVerification", Literal["trustedAccessForCyber"])


class ModelVerificationNotification(TypedDict):
    threadId: str
    turnId: str
    verifications: list[ModelVerification]


class NewThreadModelDefaults(TypedDict):
    model: Nullable[str]
    modelReasoningEffort: Nullable[ReasoningEffort]
    serviceTier: Nullable[str]


class ModelsRequirements(TypedDict):
    newThread: Nullable[NewThreadModelDefaults]


@closed
class CustomMultiAgentMode(TypedDict):
    custom: str


MultiAgentMode = TypeAliasType("MultiAgentMode", Literal["explicitRequestOnly", "proactive"] | CustomMultiAgentMode)
