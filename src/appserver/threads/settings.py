"""What a thread is, and how its turns run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from appserver.version import CODEX_VERSION

if TYPE_CHECKING:
    from appserver.protocol.common import Personality, ReasoningSummary
    from appserver.protocol.models import CollaborationMode
    from appserver.protocol.permissions import ActivePermissionProfile, ApprovalsReviewer, AskForApproval, SandboxPolicy
    from appserver.protocol.threads import DynamicToolSpec, GitInfo, SessionSource, ThreadHistoryMode


class Origin(NamedTuple):
    """Fixed when the thread is made."""

    id: str
    session_id: str
    created_ms: int
    originator: str
    source: SessionSource = "vscode"
    thread_source: str | None = None
    forked_from_id: str | None = None
    parent_id: str | None = None
    agent_nickname: str | None = None
    agent_role: str | None = None
    dynamic_tools: list[DynamicToolSpec] | None = None
    # Folders in which this thread alone finds skills or a plugin, each after the client's id for it.
    selected_roots: list[tuple[str, str]] | None = None
    # Digests of the MCP servers that those folders declared when they were selected. None in Codex's threads.
    selected_servers: list[str] | None = None
    attached_to_id: str | None = None
    history_mode: ThreadHistoryMode = "paginated"
    cli_version: str = CODEX_VERSION
    git: GitInfo | None = None
    # Who was signed in to ChatGPT. Only they see the thread in a list with `currentAccountOnly`.
    account_id: str | None = None
    user_id: str | None = None


class Settings(NamedTuple):
    """Stored with the thread, and changed between turns with `_replace`."""

    model: str
    provider: str
    cwd: str
    workspace_roots: list[str]
    approval_policy: AskForApproval
    reviewer: ApprovalsReviewer
    sandbox: SandboxPolicy
    permission_profile: ActivePermissionProfile | None = None
    effort: str | None = None
    summary: ReasoningSummary | None = None
    service_tier: str | None = None
    personality: Personality | None = None
    collaboration_mode: CollaborationMode | None = None
    base_instructions: str | None = None
    developer_instructions: str | None = None
    disabled_plugin_ids: list[str] | None = None
    # Without an environment, the model has no commands and no files.
    has_environment: bool = True

    @property
    def shown_sandbox(self) -> SandboxPolicy:
        """For clients, which look for every writable folder but `cwd` in `writableRoots`."""
        policy = self.sandbox
        if policy["type"] != "workspaceWrite":
            return policy
        roots = [root for root in self.workspace_roots if root != self.cwd]
        return {**policy, "writableRoots": [*dict.fromkeys([*roots, *policy.get("writableRoots", ())])]}


def given(**values: Any) -> dict[str, Any]:
    """The overrides that were set, for `Settings._replace`."""
    return {name: value for name, value in values.items() if value is not None}
