"""Skills."""

from typing import Literal, NotRequired, Required

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import AbsolutePathBuf, LegacyAppPathString
from appserver.protocol.fields import Nullable, Omitted


class SkillToolDependency(TypedDict, total=False):
    type: Required[str]
    value: Required[str]
    description: Omitted[str]
    transport: Omitted[str]
    command: Omitted[str]
    url: Omitted[str]


class SkillDependencies(TypedDict):
    tools: list[SkillToolDependency]


class SkillErrorInfo(TypedDict):
    path: str
    message: str


class SkillInterface(TypedDict, total=False):
    displayName: Omitted[str]
    shortDescription: Omitted[str]
    iconSmall: Omitted[AbsolutePathBuf]
    iconLarge: Omitted[AbsolutePathBuf]
    iconSmallUrl: Required[Nullable[str]]
    iconLargeUrl: Required[Nullable[str]]
    brandColor: Omitted[str]
    defaultPrompt: Omitted[str]


SkillScope = TypeAliasType("SkillScope", Literal["user", "repo", "system", "admin"])


class SkillMetadata(TypedDict):
    name: str
    description: str
    shortDescription: NotRequired[Omitted[str]]
    interface: NotRequired[Omitted[SkillInterface]]
    dependencies: NotRequired[Omitted[SkillDependencies]]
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
