"""Plugins and marketplaces."""

from typing import Annotated, Literal, Required

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.apps import AppSummary, AppTemplateSummary
from appserver.protocol.common import AbsolutePathBuf
from appserver.protocol.fields import U32, Nullable
from appserver.protocol.hooks import HookEventName
from appserver.protocol.skills import SkillSummary


class MarketplaceAddParams(TypedDict, total=False):
    source: Required[str]
    refName: str | None
    sparsePaths: list[str] | None


class MarketplaceAddResponse(TypedDict):
    marketplaceName: str
    installedRoot: AbsolutePathBuf
    alreadyAdded: bool


class MarketplaceInterface(TypedDict):
    displayName: Nullable[str]


class MarketplaceLoadErrorInfo(TypedDict):
    marketplacePath: AbsolutePathBuf
    message: str


class MarketplaceRemoveParams(TypedDict):
    marketplaceName: str


class MarketplaceRemoveResponse(TypedDict):
    marketplaceName: str
    installedRoot: Nullable[AbsolutePathBuf]


class MarketplaceUpgradeErrorInfo(TypedDict):
    marketplaceName: str
    message: str


class MarketplaceUpgradeParams(TypedDict, total=False):
    marketplaceName: str | None


class MarketplaceUpgradeResponse(TypedDict):
    selectedMarketplaces: list[str]
    upgradedRoots: list[AbsolutePathBuf]
    errors: list[MarketplaceUpgradeErrorInfo]


PluginAuthPolicy = TypeAliasType("PluginAuthPolicy", Literal["ON_INSTALL", "ON_USE"])


PluginAvailability = TypeAliasType("PluginAvailability", Literal["DISABLED_BY_ADMIN", "AVAILABLE"])


class PluginHookSummary(TypedDict):
    key: str
    eventName: HookEventName


PluginDisabledReason = TypeAliasType(
    "PluginDisabledReason", Literal["disabled_by_admin", "plan_not_eligible", "required_app_unavailable", "unknown"]
)


PluginInstallPolicy = TypeAliasType(
    "PluginInstallPolicy", Literal["NOT_AVAILABLE", "AVAILABLE", "INSTALLED_BY_DEFAULT"]
)


PluginInstallPolicySource = TypeAliasType(
    "PluginInstallPolicySource", Literal["WORKSPACE_SETTING", "IMPLICIT_CANONICAL_APP"]
)


class PluginInterface(TypedDict):
    displayName: Nullable[str]
    shortDescription: Nullable[str]
    longDescription: Nullable[str]
    developerName: Nullable[str]
    category: Nullable[str]
    capabilities: list[str]
    websiteUrl: Nullable[str]
    privacyPolicyUrl: Nullable[str]
    termsOfServiceUrl: Nullable[str]
    defaultPrompt: Nullable[list[str]]
    brandColor: Nullable[str]
    composerIcon: Nullable[AbsolutePathBuf]
    composerIconUrl: Nullable[str]
    logo: Nullable[AbsolutePathBuf]
    logoDark: Nullable[AbsolutePathBuf]
    logoUrl: Nullable[str]
    logoUrlDark: Nullable[str]
    screenshots: list[AbsolutePathBuf]
    screenshotUrls: list[str]


PluginShareDiscoverability = TypeAliasType("PluginShareDiscoverability", Literal["LISTED", "UNLISTED", "PRIVATE"])


PluginSharePrincipalRole = TypeAliasType("PluginSharePrincipalRole", Literal["reader", "editor", "owner"])


PluginSharePrincipalType = TypeAliasType("PluginSharePrincipalType", Literal["user", "group", "workspace"])


class PluginSharePrincipal(TypedDict):
    principalType: PluginSharePrincipalType
    principalId: str
    role: PluginSharePrincipalRole
    name: str


class PluginShareContext(TypedDict):
    remotePluginId: str
    remoteVersion: Nullable[str]
    discoverability: Nullable[PluginShareDiscoverability]
    shareUrl: Nullable[str]
    creatorAccountUserId: Nullable[str]
    creatorName: Nullable[str]
    sharePrincipals: Nullable[list[PluginSharePrincipal]]
    canPublishToWorkspace: Nullable[bool]


class LocalPluginSource(TypedDict):
    type: Literal["local"]
    path: AbsolutePathBuf


class GitPluginSource(TypedDict):
    type: Literal["git"]
    url: str
    path: Nullable[str]
    refName: Nullable[str]
    sha: Nullable[str]


class NpmPluginSource(TypedDict):
    type: Literal["npm"]
    package: str
    version: Nullable[str]
    registry: Nullable[str]


class RemotePluginSource(TypedDict):
    type: Literal["remote"]


PluginSource = TypeAliasType("PluginSource", LocalPluginSource | GitPluginSource | NpmPluginSource | RemotePluginSource)


class PluginSummary(TypedDict):
    id: str
    remotePluginId: Nullable[str]
    version: Nullable[str]
    localVersion: Nullable[str]
    name: str
    shareContext: Nullable[PluginShareContext]
    source: PluginSource
    installed: bool
    installedAt: Nullable[int]
    enabled: bool
    installPolicy: PluginInstallPolicy
    installPolicySource: Nullable[PluginInstallPolicySource]
    mustShowInstallationInterstitial: Nullable[bool]
    authPolicy: PluginAuthPolicy
    availability: Annotated[PluginAvailability, Field(default="AVAILABLE")]
    disabledReason: Nullable[PluginDisabledReason]
    eligiblePlanTypes: Nullable[list[str]]
    interface: Nullable[PluginInterface]
    keywords: Annotated[list[str], Field(default=[])]


ScheduledTaskWeekday = TypeAliasType("ScheduledTaskWeekday", Literal["MO", "TU", "WE", "TH", "FR", "SA", "SU"])


class HourlyScheduledTaskSchedule(TypedDict):
    type: Literal["hourly"]
    intervalHours: U32
    days: Nullable[list[ScheduledTaskWeekday]]


class DailyScheduledTaskSchedule(TypedDict):
    type: Literal["daily"]
    time: str


class WeekdaysScheduledTaskSchedule(TypedDict):
    type: Literal["weekdays"]
    time: str


class WeeklyScheduledTaskSchedule(TypedDict):
    type: Literal["weekly"]
    days: list[ScheduledTaskWeekday]
    time: str


ScheduledTaskSchedule = TypeAliasType(
    "ScheduledTaskSchedule",
    HourlyScheduledTaskSchedule
    | DailyScheduledTaskSchedule
    | WeekdaysScheduledTaskSchedule
    | WeeklyScheduledTaskSchedule,
)


class ScheduledTaskSummary(TypedDict):
    key: str
    name: str
    prompt: str
    schedule: ScheduledTaskSchedule


class PluginDetail(TypedDict):
    marketplaceName: str
    marketplacePath: Nullable[AbsolutePathBuf]
    summary: PluginSummary
    shareUrl: Nullable[str]
    description: Nullable[str]
    skills: list[SkillSummary]
    onboardingSkill: Nullable[SkillSummary]
    hooks: list[PluginHookSummary]
    apps: list[AppSummary]
    appTemplates: list[AppTemplateSummary]
    mcpServers: list[str]
    scheduledTasks: Nullable[list[ScheduledTaskSummary]]


class PluginInstallParams(TypedDict, total=False):
    marketplacePath: AbsolutePathBuf | None
    remoteMarketplaceName: str | None
    installAttemptId: str | None
    pluginName: Required[str]


class PluginInstallResponse(TypedDict):
    authPolicy: PluginAuthPolicy
    appsNeedingAuth: list[AppSummary]


class PluginInstalledParams(TypedDict, total=False):
    cwds: list[AbsolutePathBuf] | None
    installSuggestionPluginNames: list[str] | None


class PluginMarketplaceEntry(TypedDict):
    name: str
    path: Nullable[AbsolutePathBuf]
    interface: Nullable[MarketplaceInterface]
    plugins: list[PluginSummary]


class PluginInstalledResponse(TypedDict):
    marketplaces: list[PluginMarketplaceEntry]
    marketplaceLoadErrors: Annotated[list[MarketplaceLoadErrorInfo], Field(default=[])]


PluginListMarketplaceKind = TypeAliasType(
    "PluginListMarketplaceKind",
    Literal["local", "vertical", "workspace-directory", "shared-with-me", "created-by-me-remote"],
)


class PluginListParams(TypedDict, total=False):
    cwds: list[AbsolutePathBuf] | None
    marketplaceKinds: list[PluginListMarketplaceKind] | None
    forceRefetch: bool


class PluginListResponse(TypedDict):
    marketplaces: list[PluginMarketplaceEntry]
    marketplaceLoadErrors: Annotated[list[MarketplaceLoadErrorInfo], Field(default=[])]
    featuredPluginIds: Annotated[list[str], Field(default=[])]


class PluginReadParams(TypedDict, total=False):
    marketplacePath: AbsolutePathBuf | None
    remoteMarketplaceName: str | None
    pluginName: Required[str]


class PluginReadResponse(TypedDict):
    plugin: PluginDetail


class PluginReconcileChangedPlugin(TypedDict):
    id: str
    hasMcps: bool
    hasApps: bool
    hasHooks: bool
    hasSkills: bool


class PluginReconcileParams(TypedDict, total=False):
    reason: str | None


class PluginReconcileResponse(TypedDict):
    changedPlugins: list[PluginReconcileChangedPlugin]
    failedRemotePluginIds: list[str]
    failedMaterializationRemotePluginIds: list[str]


PluginSearchScope = TypeAliasType("PluginSearchScope", Literal["global", "workspace", "personal"])


class PluginSearchParams(TypedDict, total=False):
    searchTerm: Required[str]
    scope: PluginSearchScope | None
    cwds: list[AbsolutePathBuf] | None
    cursor: str | None
    limit: U32 | None


class PluginSearchResult(TypedDict):
    plugin: PluginSummary
    marketplaceName: str
    marketplacePath: Nullable[AbsolutePathBuf]


class PluginSearchResponse(TypedDict):
    data: list[PluginSearchResult]
    nextCursor: Nullable[str]


class PluginShareCheckoutParams(TypedDict):
    remotePluginId: str


class PluginShareCheckoutResponse(TypedDict):
    remotePluginId: str
    pluginId: str
    pluginName: str
    pluginPath: AbsolutePathBuf
    marketplaceName: str
    marketplacePath: AbsolutePathBuf
    remoteVersion: Nullable[str]


class PluginShareDeleteParams(TypedDict):
    remotePluginId: str


class PluginShareDeleteResponse(TypedDict):
    pass


class PluginShareListItem(TypedDict):
    plugin: PluginSummary
    localPluginPath: Nullable[AbsolutePathBuf]


class PluginShareListParams(TypedDict):
    pass


class PluginShareListResponse(TypedDict):
    data: list[PluginShareListItem]


PluginShareTargetRole = TypeAliasType("PluginShareTargetRole", Literal["reader", "editor"])


class PluginShareTarget(TypedDict):
    principalType: PluginSharePrincipalType
    principalId: str
    role: PluginShareTargetRole


class PluginShareSaveParams(TypedDict, total=False):
    pluginPath: Required[AbsolutePathBuf]
    remotePluginId: str | None
    discoverability: PluginShareDiscoverability | None
    shareTargets: list[PluginShareTarget] | None


class PluginShareSaveResponse(TypedDict):
    remotePluginId: str
    shareUrl: str
    canPublishToWorkspace: Nullable[bool]


PluginShareUpdateDiscoverability = TypeAliasType(
    "PluginShareUpdateDiscoverability", Literal["UNLISTED", "PRIVATE", "LISTED"]
)


class PluginShareUpdateTargetsParams(TypedDict):
    remotePluginId: str
    discoverability: PluginShareUpdateDiscoverability
    shareTargets: list[PluginShareTarget]


class PluginShareUpdateTargetsResponse(TypedDict):
    principals: list[PluginSharePrincipal]
    discoverability: PluginShareDiscoverability


class PluginSkillReadParams(TypedDict):
    remoteMarketplaceName: str
    remotePluginId: str
    skillName: str


class PluginSkillReadResponse(TypedDict):
    contents: Nullable[str]


class PluginUninstallParams(TypedDict):
    pluginId: str


class PluginUninstallResponse(TypedDict):
    pass


class PluginsMigration(TypedDict):
    marketplaceName: str
    pluginNames: list[str]
