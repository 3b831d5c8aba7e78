"""Apps."""

from typing import Annotated, Literal, Required

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.config import AppToolApproval
from appserver.protocol.fields import U32, Nullable
from appserver.protocol.permissions import ApprovalsReviewer


class AppBranding(TypedDict):
    category: Nullable[str]
    developer: Nullable[str]
    website: Nullable[str]
    privacyPolicy: Nullable[str]
    termsOfService: Nullable[str]
    isDiscoverableApp: bool


class AppLinksConfig(TypedDict):
    pass


class AppToolsConfig(TypedDict):
    pass


ToolExposureSurface = TypeAliasType("ToolExposureSurface", Literal["code_mode", "deferred", "direct"])


class AppConfig(TypedDict, total=False):
    approvals_reviewer: ApprovalsReviewer | None
    default_tools_approval_mode: AppToolApproval | None
    default_tools_enabled: bool | None
    destructive_enabled: bool | None
    enabled: bool
    links: AppLinksConfig | None
    omit_tools_from: list[ToolExposureSurface] | None
    open_world_enabled: bool | None
    tools: AppToolsConfig | None


class AppReview(TypedDict):
    status: str


class AppScreenshot(TypedDict):
    url: Nullable[str]
    fileId: Nullable[str]
    userPrompt: str


class AppMetadata(TypedDict):
    review: Nullable[AppReview]
    categories: Nullable[list[str]]
    subCategories: Nullable[list[str]]
    seoDescription: Nullable[str]
    screenshots: Nullable[list[AppScreenshot]]
    developer: Nullable[str]
    version: Nullable[str]
    versionId: Nullable[str]
    versionNotes: Nullable[str]
    firstPartyRequiresInstall: Nullable[bool]
    showInComposerWhenUnlinked: Nullable[bool]


class AppInfo(TypedDict):
    id: str
    name: str
    description: Nullable[str]
    logoUrl: Nullable[str]
    logoUrlDark: Nullable[str]
    iconAssets: Nullable[dict[str, str]]
    iconDarkAssets: Nullable[dict[str, str]]
    distributionChannel: Nullable[str]
    branding: Nullable[AppBranding]
    appMetadata: Nullable[AppMetadata]
    labels: Nullable[dict[str, str]]
    installUrl: Nullable[str]
    isAccessible: Annotated[bool, Field(default=False)]
    isEnabled: Annotated[bool, Field(default=True)]
    pluginDisplayNames: Annotated[list[str], Field(default=[])]


class AppLinkConfig(TypedDict, total=False):
    approvals_reviewer: ApprovalsReviewer | None
    default_tools_approval_mode: AppToolApproval | None


class AppListUpdatedNotification(TypedDict):
    data: list[AppInfo]


class AppSummary(TypedDict):
    id: str
    name: str
    description: Nullable[str]
    installUrl: Nullable[str]
    category: Nullable[str]


AppTemplateUnavailableReason = TypeAliasType(
    "AppTemplateUnavailableReason", Literal["NOT_CONFIGURED_FOR_WORKSPACE", "NO_ACTIVE_WORKSPACE"]
)


class AppTemplateSummary(TypedDict):
    templateId: str
    name: str
    description: Nullable[str]
    category: Nullable[str]
    canonicalConnectorId: Nullable[str]
    logoUrl: Nullable[str]
    logoUrlDark: Nullable[str]
    materializedAppIds: list[str]
    reason: Nullable[AppTemplateUnavailableReason]


class AppToolConfig(TypedDict, total=False):
    approval_mode: AppToolApproval | None
    approvals_reviewer: ApprovalsReviewer | None
    enabled: bool | None


class AppToolSummary(TypedDict):
    name: str
    title: Nullable[str]
    description: str
    isEnabled: Annotated[bool, Field(default=True)]
    disabledReason: Nullable[str]
    isReadOnly: Annotated[bool, Field(default=False)]


class AppsInstalledParams(TypedDict, total=False):
    threadId: str | None
    forceRefresh: bool


class InstalledApp(TypedDict):
    id: str
    runtimeName: Nullable[str]
    enabled: bool
    callable: bool


class AppsInstalledResponse(TypedDict):
    apps: list[InstalledApp]


class AppsListParams(TypedDict, total=False):
    cursor: str | None
    limit: U32 | None
    threadId: str | None
    forceRefetch: bool


class AppsListResponse(TypedDict):
    data: list[AppInfo]
    nextCursor: Nullable[str]


class AppsReadParams(TypedDict, total=False):
    appIds: Required[list[str]]
    threadId: str | None
    includeTools: bool


class ConnectorMetadata(TypedDict):
    id: str
    name: str
    description: Nullable[str]
    iconUrl: Nullable[str]
    iconUrlDark: Nullable[str]
    distributionChannel: Nullable[str]
    installUrl: Nullable[str]
    pluginDisplayNames: Annotated[list[str], Field(default=[])]
    toolSummaries: Nullable[list[AppToolSummary]]


class AppsReadResponse(TypedDict):
    apps: list[ConnectorMetadata]
    missingAppIds: list[str]
