"""Sandbox policies, approval policies and permission profiles."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import AbsolutePathBuf, LegacyAppPathString
from appserver.protocol.fields import U32, U64, Gated, Nullable, Omitted, closed


class ActivePermissionProfile(TypedDict):
    id: str
    extends: Nullable[str]


FileSystemAccessMode = TypeAliasType("FileSystemAccessMode", Literal["read", "write", "deny"])


class RootFileSystemSpecialPath(TypedDict):
    kind: Literal["root"]


class MinimalFileSystemSpecialPath(TypedDict):
    kind: Literal["minimal"]


class ProjectRootsFileSystemSpecialPath(TypedDict):
    kind: Literal["project_roots"]
    subpath: Nullable[LegacyAppPathString]


class TmpdirFileSystemSpecialPath(TypedDict):
    kind: Literal["tmpdir"]


class SlashTmpFileSystemSpecialPath(TypedDict):
    kind: Literal["slash_tmp"]


class UnknownFileSystemSpecialPath(TypedDict):
    kind: Literal["unknown"]
    path: str
    subpath: Nullable[LegacyAppPathString]


FileSystemSpecialPath = TypeAliasType(
    "FileSystemSpecialPath",
    RootFileSystemSpecialPath
    | MinimalFileSystemSpecialPath
    | ProjectRootsFileSystemSpecialPath
    | TmpdirFileSystemSpecialPath
    | SlashTmpFileSystemSpecialPath
    | UnknownFileSystemSpecialPath,
)


class PathFileSystemPath(TypedDict):
    type: Literal["path"]
    path: LegacyAppPathString


class GlobPatternFileSystemPath(TypedDict):
    type: Literal["glob_pattern"]
    pattern: str


class SpecialFileSystemPath(TypedDict):
    type: Literal["special"]
    value: FileSystemSpecialPath


FileSystemPath = TypeAliasType("FileSystemPath", PathFileSystemPath | GlobPatternFileSystemPath | SpecialFileSystemPath)


class FileSystemSandboxEntry(TypedDict):
    path: FileSystemPath
    access: FileSystemAccessMode


class AdditionalFileSystemPermissions(TypedDict):
    read: Nullable[list[LegacyAppPathString]]
    write: Nullable[list[LegacyAppPathString]]
    globScanMaxDepth: NotRequired[Omitted[U64]]
    entries: NotRequired[Omitted[list[FileSystemSandboxEntry]]]


class AdditionalNetworkPermissions(TypedDict):
    enabled: Nullable[bool]


class AdditionalPermissionProfile(TypedDict):
    network: Nullable[AdditionalNetworkPermissions]
    fileSystem: Nullable[AdditionalFileSystemPermissions]


ApprovalsReviewer = TypeAliasType("ApprovalsReviewer", Literal["user", "auto_review", "guardian_subagent"])


class GranularDetails(TypedDict):
    sandbox_approval: bool
    rules: bool
    skill_approval: Annotated[bool, Field(default=False)]
    request_permissions: Annotated[bool, Field(default=False)]
    mcp_elicitations: bool


@closed
class GranularAskForApproval(TypedDict):
    granular: Annotated[GranularDetails, Gated("askForApproval.granular")]


AskForApproval = TypeAliasType("AskForApproval", Literal["untrusted", "on-request", "never"] | GranularAskForApproval)


class GrantedPermissionProfile(TypedDict, total=False):
    network: Omitted[AdditionalNetworkPermissions]
    fileSystem: Omitted[AdditionalFileSystemPermissions]


NetworkApprovalProtocol = TypeAliasType("NetworkApprovalProtocol", Literal["http", "https", "socks5Tcp", "socks5Udp"])


class NetworkApprovalContext(TypedDict):
    host: str
    protocol: NetworkApprovalProtocol


NetworkPolicyRuleAction = TypeAliasType("NetworkPolicyRuleAction", Literal["allow", "deny"])


class NetworkPolicyAmendment(TypedDict):
    host: str
    action: NetworkPolicyRuleAction


class PermissionProfileListParams(TypedDict, total=False):
    cursor: str | None
    limit: U32 | None
    cwd: str | None


class PermissionProfileSummary(TypedDict):
    id: str
    description: Nullable[str]
    allowed: bool


class PermissionProfileListResponse(TypedDict):
    data: list[PermissionProfileSummary]
    nextCursor: Nullable[str]


@closed
class RequestPermissionProfile(TypedDict):
    network: Nullable[AdditionalNetworkPermissions]
    fileSystem: Nullable[AdditionalFileSystemPermissions]


SandboxMode = TypeAliasType("SandboxMode", Literal["read-only", "workspace-write", "danger-full-access"])


NetworkAccess = TypeAliasType("NetworkAccess", Literal["restricted", "enabled"])


class DangerFullAccessSandboxPolicy(TypedDict):
    type: Literal["dangerFullAccess"]


class ReadOnlySandboxPolicy(TypedDict):
    type: Literal["readOnly"]
    networkAccess: Annotated[bool, Field(default=False)]


class ExternalSandboxSandboxPolicy(TypedDict):
    type: Literal["externalSandbox"]
    networkAccess: Annotated[NetworkAccess, Field(default="restricted")]


class WorkspaceWriteSandboxPolicy(TypedDict):
    type: Literal["workspaceWrite"]
    writableRoots: Annotated[list[AbsolutePathBuf], Field(default=[])]
    networkAccess: Annotated[bool, Field(default=False)]
    excludeTmpdirEnvVar: Annotated[bool, Field(default=False)]
    excludeSlashTmp: Annotated[bool, Field(default=False)]


SandboxPolicy = TypeAliasType(
    "SandboxPolicy",
    DangerFullAccessSandboxPolicy | ReadOnlySandboxPolicy | ExternalSandboxSandboxPolicy | WorkspaceWriteSandboxPolicy,
)
