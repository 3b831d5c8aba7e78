"""A thread's settings, as Codex's `thread_settings_applied` and `turn_context` lines hold them."""

from __future__ import annotations

from typing import Any

from appserver.config.permissions import SANDBOX_MODES
from appserver.threads.rollout.spelling import Json
from appserver.threads.settings import Settings, given
from appserver.workspace.sandbox.access import PROTECTED_NAMES


def applied(settings: Settings) -> Json:
    default_mode = {"model": settings.model, "reasoning_effort": settings.effort, "developer_instructions": None}
    return given(
        model=settings.model,
        model_provider_id=settings.provider,
        service_tier=settings.service_tier,
        approval_policy=settings.approval_policy,
        approvals_reviewer=settings.reviewer,
        permission_profile=_profile(settings),
        cwd=settings.cwd,
        runtime_workspace_roots=settings.workspace_roots,
        reasoning_effort=settings.effort,
        reasoning_summary=settings.summary,
        personality=settings.personality,
        collaboration_mode=settings.collaboration_mode or {"mode": "default", "settings": default_mode},
        disabled_plugin_ids=settings.disabled_plugin_ids or [],
    )


def turn_context(settings: Settings, turn_id: str) -> Json:
    sandbox: Any = settings.sandbox
    return given(
        turn_id=turn_id,
        cwd=settings.cwd,
        approval_policy=settings.approval_policy,
        approvals_reviewer=settings.reviewer,
        sandbox_policy=given(
            type=SANDBOX_MODES[sandbox["type"]],
            writable_roots=sandbox.get("writableRoots"),
            network_access=sandbox.get("networkAccess"),
            exclude_tmpdir_env_var=sandbox.get("excludeTmpdirEnvVar"),
            exclude_slash_tmp=sandbox.get("excludeSlashTmp"),
        ),
        model=settings.model,
        effort=settings.effort,
        summary=settings.summary or "auto",
    )


def updated(settings: Settings, stored: Json) -> Settings:
    """Takes either kind of line, as Codex wrote it."""
    cwd, policy = stored["cwd"], stored["approval_policy"]
    moved_roots = [cwd if root == settings.cwd else root for root in settings.workspace_roots]
    roots = stored.get("runtime_workspace_roots", moved_roots)
    reviewer, mode = stored.get("approvals_reviewer"), stored.get("collaboration_mode")
    changes = given(
        model=stored["model"],
        provider=stored.get("model_provider_id"),
        cwd=cwd,
        workspace_roots=roots,
        approval_policy="on-request" if policy == "on-failure" else policy,
        reviewer="auto_review" if reviewer == "guardian_subagent" else reviewer,
        sandbox=_sandbox(stored["sandbox_policy"])
        if "sandbox_policy" in stored
        else _profile_sandbox(stored["permission_profile"], [cwd, *roots]),
        summary=stored.get("reasoning_summary"),
        personality=stored.get("personality"),
        developer_instructions=stored.get("developer_instructions"),
        disabled_plugin_ids=stored.get("disabled_plugin_ids"),
    )
    changes["effort"] = stored.get("effort") or stored.get("reasoning_effort")
    if mode:
        changes["collaboration_mode"] = None if mode["mode"] == "default" else mode
    if "model_provider_id" in stored:
        active, tier = stored.get("active_permission_profile"), stored.get("service_tier")
        changes["permission_profile"] = active and {"extends": None, **active}
        changes["service_tier"] = None if tier == "default" else tier
    return settings._replace(**changes)


def _profile(settings: Settings) -> Json:
    sandbox: Any = settings.sandbox
    network = "enabled" if sandbox.get("networkAccess") in (True, "enabled") else "restricted"
    if sandbox["type"] == "dangerFullAccess":
        return {"type": "disabled"}
    if sandbox["type"] == "externalSandbox":
        return {"type": "external", "network": network}
    entries = [{"path": {"type": "special", "value": {"kind": "root"}}, "access": "read"}]
    if sandbox["type"] == "workspaceWrite":
        for kind, excluded in (("slash_tmp", "excludeSlashTmp"), ("tmpdir", "excludeTmpdirEnvVar")):
            if not sandbox.get(excluded):
                entries.append({"path": {"type": "special", "value": {"kind": kind}}, "access": "write"})
        for root in (*settings.workspace_roots, *sandbox.get("writableRoots", ())):
            entries.append({"path": {"type": "path", "path": root}, "access": "write"})
            entries += [
                {"path": {"type": "path", "path": f"{root}/{name}"}, "access": "read"} for name in PROTECTED_NAMES
            ]
    return {"type": "managed", "file_system": {"type": "restricted", "entries": entries}, "network": network}


def _sandbox(policy: Json) -> Json:
    network = policy.get("network_access")
    match policy.get("type"):
        case "danger-full-access":
            return {"type": "dangerFullAccess"}
        case "external-sandbox":
            return {"type": "externalSandbox", "networkAccess": network or "restricted"}
        case "workspace-write":
            return {
                "type": "workspaceWrite",
                "writableRoots": policy.get("writable_roots", []),
                "networkAccess": network is True,
                "excludeTmpdirEnvVar": policy.get("exclude_tmpdir_env_var", False),
                "excludeSlashTmp": policy.get("exclude_slash_tmp", False),
            }
    return {"type": "readOnly", "networkAccess": network is True}


def _profile_sandbox(profile: Json, roots: list[str]) -> Json:
    """The nearest policy that lets a command write no more than the profile does."""
    if profile["type"] == "disabled":
        return _sandbox({"type": "danger-full-access"})
    if profile["type"] == "external":
        return _sandbox({"type": "external-sandbox", "network_access": profile["network"]})
    writable = [entry["path"] for entry in profile["file_system"].get("entries", ()) if entry["access"] == "write"]
    paths = [each["path"] for each in writable if each["type"] == "path"]
    special = [each["value"] for each in writable if each["type"] == "special"]
    return _sandbox(
        {
            "type": "workspace-write" if {*roots} <= {*paths} or {"kind": "project_roots"} in special else "read-only",
            "writable_roots": [path for path in paths if path not in roots],
            "network_access": profile["network"] == "enabled",
            "exclude_tmpdir_env_var": {"kind": "tmpdir"} not in special,
            "exclude_slash_tmp": {"kind": "slash_tmp"} not in special,
        }
    )
