"""Configuration and feature flags."""

from typing import Annotated, Any, Literal, NotRequired, Required

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import AbsolutePathBuf, ReasoningEffort, ReasoningSummary, Verbosity
from appserver.protocol.fields import EXPERIMENTAL, U32, U64, BigInt, Elided, Nullable, Omitted, closed, open_ended
from appserver.protocol.permissions import ApprovalsReviewer, AskForApproval, SandboxMode
from appserver.protocol.requirements import AllowDenyRequirement, ForcedLoginMethod, WebSearchMode


@open_ended
class AnalyticsConfig(TypedDict):
    enabled: Nullable[bool]


AppToolApproval = TypeAliasType("AppToolApproval", Literal["auto", "prompt", "writes", "approve"])


class AppsDefaultConfig(TypedDict):
    enabled: Annotated[bool, Field(default=True)]
    approvals_reviewer: Nullable[ApprovalsReviewer]
    destructive_enabled: Annotated[bool, Field(default=True)]
    open_world_enabled: Annotated[bool, Field(default=True)]
    default_tools_approval_mode: Nullable[AppToolApproval]


class AppLinkConfig(TypedDict):
    approvals_reviewer: Nullable[ApprovalsReviewer]
    default_tools_approval_mode: Nullable[AppToolApproval]


class AppToolConfig(TypedDict):
    enabled: Nullable[bool]
    approval_mode: Nullable[AppToolApproval]
    approvals_reviewer: Nullable[ApprovalsReviewer]


AppLinksConfig = TypeAliasType("AppLinksConfig", dict[str, AppLinkConfig])
AppToolsConfig = TypeAliasType("AppToolsConfig", dict[str, AppToolConfig])
ToolExposureSurface = TypeAliasType("ToolExposureSurface", Literal["code_mode", "deferred", "direct"])


class AppConfig(TypedDict):
    enabled: bool
    omit_tools_from: Nullable[list[ToolExposureSurface]]
    approvals_reviewer: Nullable[ApprovalsReviewer]
    destructive_enabled: Nullable[bool]
    open_world_enabled: Nullable[bool]
    default_tools_approval_mode: Nullable[AppToolApproval]
    default_tools_enabled: Nullable[bool]
    tools: Nullable[AppToolsConfig]
    links: Nullable[AppLinksConfig]


@open_ended
class AppsConfig(TypedDict):
    _default: Nullable[AppsDefaultConfig]


AutoCompactTokenLimitScope = TypeAliasType("AutoCompactTokenLimitScope", Literal["total", "body_after_prefix"])


class BrowserUseOriginPolicyConfig(TypedDict):
    access: Nullable[AllowDenyRequirement]
    downloads: Nullable[AllowDenyRequirement]
    uploads: Nullable[AllowDenyRequirement]
    full_cdp_access: Nullable[AllowDenyRequirement]


class BrowserUseConfig(TypedDict):
    allow_history_access: Nullable[bool]
    default_origin_policy: Nullable[BrowserUseOriginPolicyConfig]
    origins: Nullable[dict[str, BrowserUseOriginPolicyConfig]]


class ComputerUseMacosConfig(TypedDict):
    bundle_ids: Nullable[dict[str, AllowDenyRequirement]]


class ComputerUseWindowsExeConfig(TypedDict):
    publisher_name: str
    product_name: str
    binary_name: Nullable[str]
    access: AllowDenyRequirement


class ComputerUseWindowsConfig(TypedDict):
    aumids: Nullable[dict[str, AllowDenyRequirement]]
    exes: Nullable[list[ComputerUseWindowsExeConfig]]


class ComputerUseConfig(TypedDict):
    default_app_access: Nullable[AllowDenyRequirement]
    macos: Nullable[ComputerUseMacosConfig]
    windows: Nullable[ComputerUseWindowsConfig]


ForcedChatgptWorkspaceIds = TypeAliasType("ForcedChatgptWorkspaceIds", str | list[str])


class SandboxWorkspaceWrite(TypedDict):
    writable_roots: Annotated[list[str], Field(default=[])]
    network_access: Annotated[bool, Field(default=False)]
    exclude_tmpdir_env_var: Annotated[bool, Field(default=False)]
    exclude_slash_tmp: Annotated[bool, Field(default=False)]


WebSearchContextSize = TypeAliasType("WebSearchContextSize", Literal["low", "medium", "high"])


@closed
class WebSearchLocation(TypedDict):
    country: Nullable[str]
    region: Nullable[str]
    city: Nullable[str]
    timezone: Nullable[str]


@closed
class WebSearchToolConfig(TypedDict):
    context_size: Nullable[WebSearchContextSize]
    allowed_domains: Nullable[list[str]]
    location: Nullable[WebSearchLocation]


class ToolsV2(TypedDict):
    web_search: Nullable[WebSearchToolConfig]


@open_ended
class Config(TypedDict):
    model: Nullable[str]
    review_model: Nullable[str]
    model_context_window: Nullable[BigInt]
    model_auto_compact_token_limit: Nullable[BigInt]
    model_auto_compact_token_limit_scope: Nullable[AutoCompactTokenLimitScope]
    model_provider: Nullable[str]
    approval_policy: Nullable[AskForApproval]
    approvals_reviewer: Nullable[ApprovalsReviewer]
    sandbox_mode: Nullable[SandboxMode]
    sandbox_workspace_write: Nullable[SandboxWorkspaceWrite]
    forced_chatgpt_workspace_id: Nullable[ForcedChatgptWorkspaceIds]
    forced_login_method: Nullable[ForcedLoginMethod]
    web_search: Nullable[WebSearchMode]
    tools: Nullable[ToolsV2]
    instructions: Nullable[str]
    developer_instructions: Nullable[str]
    compact_prompt: Nullable[str]
    model_reasoning_effort: Nullable[ReasoningEffort]
    model_reasoning_summary: Nullable[ReasoningSummary]
    model_verbosity: Nullable[Verbosity]
    service_tier: Nullable[str]
    analytics: Nullable[AnalyticsConfig]
    apps: Annotated[Nullable[AppsConfig], EXPERIMENTAL]
    browser_use: Nullable[BrowserUseConfig]
    computer_use: Nullable[ComputerUseConfig]
    desktop: Nullable[dict[str, Any]]


MergeStrategy = TypeAliasType("MergeStrategy", Literal["replace", "upsert"])


class ConfigEdit(TypedDict):
    keyPath: str
    value: Any
    mergeStrategy: MergeStrategy


class ConfigBatchWriteParams(TypedDict, total=False):
    edits: Required[list[ConfigEdit]]
    filePath: str | None
    expectedVersion: str | None
    reloadUserConfig: bool


class PackagedDefaultsConfigLayerSource(TypedDict):
    type: Literal["packagedDefaults"]
    file: AbsolutePathBuf


class MdmConfigLayerSource(TypedDict):
    type: Literal["mdm"]
    domain: str
    key: str


class SystemConfigLayerSource(TypedDict):
    type: Literal["system"]
    file: AbsolutePathBuf


class EnterpriseManagedConfigLayerSource(TypedDict):
    type: Literal["enterpriseManaged"]
    id: str
    name: str


class UserConfigLayerSource(TypedDict):
    type: Literal["user"]
    file: AbsolutePathBuf
    profile: Nullable[str]


class ProjectConfigLayerSource(TypedDict):
    type: Literal["project"]
    dotCodexFolder: AbsolutePathBuf


class SessionFlagsConfigLayerSource(TypedDict):
    type: Literal["sessionFlags"]


class LegacyManagedConfigTomlFromFileConfigLayerSource(TypedDict):
    type: Literal["legacyManagedConfigTomlFromFile"]
    file: AbsolutePathBuf


class LegacyManagedConfigTomlFromMdmConfigLayerSource(TypedDict):
    type: Literal["legacyManagedConfigTomlFromMdm"]


ConfigLayerSource = TypeAliasType(
    "ConfigLayerSource",
    PackagedDefaultsConfigLayerSource
    | MdmConfigLayerSource
    | SystemConfigLayerSource
    | EnterpriseManagedConfigLayerSource
    | UserConfigLayerSource
    | ProjectConfigLayerSource
    | SessionFlagsConfigLayerSource
    | LegacyManagedConfigTomlFromFileConfigLayerSource
    | LegacyManagedConfigTomlFromMdmConfigLayerSource,
)


class ConfigLayer(TypedDict):
    name: ConfigLayerSource
    version: str
    config: Any
    disabledReason: NotRequired[Elided[str]]


class ConfigLayerMetadata(TypedDict):
    name: ConfigLayerSource
    version: str


class ConfigReadParams(TypedDict, total=False):
    includeLayers: bool
    cwd: str | None


class ConfigReadResponse(TypedDict):
    config: Config
    origins: dict[str, ConfigLayerMetadata]
    layers: NotRequired[Elided[list[ConfigLayer]]]


class ConfigValueWriteParams(TypedDict):
    keyPath: str
    value: Any
    mergeStrategy: MergeStrategy
    filePath: NotRequired[str | None]
    expectedVersion: NotRequired[str | None]


class TextPosition(TypedDict):
    line: U64
    column: U64


class TextRange(TypedDict):
    start: TextPosition
    end: TextPosition


class ConfigWarningNotification(TypedDict):
    summary: str
    details: Nullable[str]
    path: NotRequired[Omitted[str]]
    range: NotRequired[Omitted[TextRange]]


class OverriddenMetadata(TypedDict):
    message: str
    overridingLayer: ConfigLayerMetadata
    effectiveValue: Any


WriteStatus = TypeAliasType("WriteStatus", Literal["ok", "okOverridden"])


class ConfigWriteResponse(TypedDict):
    status: WriteStatus
    version: str
    filePath: AbsolutePathBuf
    overriddenMetadata: Nullable[OverriddenMetadata]


ExperimentalFeatureStage = TypeAliasType(
    "ExperimentalFeatureStage", Literal["beta", "underDevelopment", "stable", "deprecated", "removed"]
)


class ExperimentalFeature(TypedDict):
    name: str
    stage: ExperimentalFeatureStage
    displayName: Nullable[str]
    description: Nullable[str]
    announcement: Nullable[str]
    enabled: bool
    defaultEnabled: bool


class ExperimentalFeatureEnablementSetParams(TypedDict):
    enablement: dict[str, bool]


class ExperimentalFeatureEnablementSetResponse(TypedDict):
    enablement: dict[str, bool]


class ExperimentalFeatureListParams(TypedDict, total=False):
    cursor: str | None
    limit: U32 | None
    threadId: str | None


class ExperimentalFeatureListResponse(TypedDict):
    data: list[ExperimentalFeature]
    nextCursor: Nullable[str]
