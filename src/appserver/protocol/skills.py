"""Skills."""

from typing import Literal, NotRequired, Required

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import AbsolutePathBuf, LegacyAppPathString
from appserver.protocol.fields import Nullable


class SkillToolDependency(TypedDict, total=False):
    type: Required[str]
    value: Required[str]
    description: str | None
    transport: str | None
    command: str | None
    url: str | None


class SkillDependencies(TypedDict):
    tools: list[SkillToolDependency]


class SkillErrorInfo(TypedDict):
    path: str
    message: str


class SkillInterface(TypedDict, total=False):
    displayName: str | None
    shortDescription: str | None
    iconSmall: AbsolutePathBuf | None
    iconLarge: AbsolutePathBuf | None
    iconSmallUrl: Required[Nullable[str]]
    iconLargeUrl: Required[Nullable[str]]
    brandColor: str | None
    defaultPrompt: str | None


SkillScope = TypeAliasType("SkillScope", Literal["user", "repo", "system", "admin"])


class SkillMetadata(TypedDict):
    name: str
    description: str
    shortDescription: NotRequired[str | None]
    interface: NotRequired[SkillInterface | None]
    dependencies: NotRequired[SkillDependencies | None]
    path: LegacyAppPathString
    scope: SkillScope
    enabled: bool
    pluginId: Nullable[str]


class SkillMigration(TypedDict):
    name: str


class SkillSummary(TypedDict):
    name: str
    description: str
    shortDescription: Nullable[str]
    interface: Nullable[SkillInterface]
    path: Nullable[LegacyAppPathString]
    enabled: bool


class SkillsChangedNotification(TypedDict):
    pass


class SkillsConfigWriteParams(TypedDict, total=False):
    path: AbsolutePathBuf | None
    name: str | None
    enabled: Required[bool]


class SkillsConfigWriteResponse(TypedDict):
    effectiveEnabled: bool


class SkillsExtraRootsSetParams(TypedDict):
    extraRoots: list[AbsolutePathBuf]


class SkillsExtraRootsSetResponse(TypedDict):
    pass


class SkillsListEntry(TypedDict):
    cwd: str
    skills: list[SkillMetadata]
    errors: list[SkillErrorInfo]


class SkillsListParams(TypedDict, total=False):
    cwds: list[str]
    forceReload: bool


class SkillsListResponse(TypedDict):
    data: list[SkillsListEntry]
