"""Changes to a thread's settings while it is loaded."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from appserver.agent.overrides import overridden
from appserver.agent.prompts import prompt
from appserver.protocol.errors import RpcError
from appserver.threads.settings import given

if TYPE_CHECKING:
    from appserver.protocol.models import CollaborationMode
    from appserver.protocol.thread_controls import ThreadSettings
    from appserver.threads.live import LiveThread
    from appserver.threads.settings import Settings


def tuned(thread: LiveThread, settings: Settings, params: Mapping[str, Any]) -> Settings:
    """Takes the params of `turn/start`, `thread/settings/update` or `turn/settings/update`."""
    environments, params = params.get("environments"), with_environment(params)
    settings = overridden(thread.app, settings, params, thread.config_overrides, strict=True)
    if environments is not None or params.get("cwd"):
        settings = settings._replace(has_environment=environments != [])
    if mode := params.get("collaborationMode"):
        chosen = mode["settings"]
        settings = settings._replace(model=chosen["model"], effort=chosen["reasoning_effort"], collaboration_mode=mode)
    if settings.collaboration_mode:
        settings = settings._replace(collaboration_mode=mode_of(settings))
    return settings


def with_environment(params: Mapping[str, Any]) -> Mapping[str, Any]:
    """The params, with the folders of the environment that they choose."""
    environments = params.get("environments")
    for environment in environments or ():
        if environment["environmentId"] != "local":
            raise RpcError(f"unknown turn environment id `{environment['environmentId']}`")
    return {**params, **given(**environments[0])} if environments else params


def apply(thread: LiveThread, settings: Settings) -> bool:
    """Whether anything changed."""
    changed = settings != thread.settings
    thread.apply_settings(settings)
    return changed


def announce(thread: LiveThread) -> None:
    thread.notify("thread/settings/updated", {"threadSettings": _view(thread.settings)})


def is_planning(settings: Settings) -> bool:
    return bool(settings.collaboration_mode and settings.collaboration_mode["mode"] == "plan")


def mode_of(settings: Settings) -> CollaborationMode:
    mode = settings.collaboration_mode
    instructions = mode["settings"]["developer_instructions"] if mode else None
    if mode and instructions is None:
        instructions = prompt(f"{mode['mode']}_mode")
    return {
        "mode": mode["mode"] if mode else "default",
        "settings": {
            "model": settings.model,
            "reasoning_effort": settings.effort,
            "developer_instructions": instructions,
        },
    }


def _view(settings: Settings) -> ThreadSettings:
    local: Any = {"environmentId": "local", "cwd": settings.cwd, "runtimeWorkspaceRoots": settings.workspace_roots}
    return {
        "disabledPluginIds": settings.disabled_plugin_ids or [],
        "cwd": settings.cwd,
        "environments": [local] if settings.has_environment else [],
        "approvalPolicy": settings.approval_policy,
        "approvalsReviewer": settings.reviewer,
        "sandboxPolicy": settings.shown_sandbox,
        "activePermissionProfile": settings.permission_profile,
        "model": settings.model,
        "modelProvider": settings.provider,
        "serviceTier": settings.service_tier,
        "effort": settings.effort,
        "summary": settings.summary,
        "collaborationMode": mode_of(settings),
        "multiAgentMode": "explicitRequestOnly",
        "personality": settings.personality,
    }
