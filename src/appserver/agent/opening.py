"""What starting, resuming and forking a thread have in common."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from appserver.account.presence import signed_in
from appserver.agent.briefing import instruction_files
from appserver.agent.overrides import initial_settings, overridden
from appserver.protocol.errors import RpcError
from appserver.runtime.clock import new_id, now_ms
from appserver.threads.settings import Origin, Settings

if TYPE_CHECKING:
    from appserver.protocol.threads import Thread, ThreadStartResponse
    from appserver.runtime.app import App
    from appserver.runtime.peer import Peer
    from appserver.threads.live import LiveThread


def new_origin(peer: Peer, params: Mapping[str, Any]) -> Origin:
    thread_id = new_id()
    places = ((root["id"], root["location"]) for root in params.get("selectedCapabilityRoots") or ())
    roots = [(root_id, place["path"]) for root_id, place in places if place["environmentId"] == "local"]
    if any(not os.path.isabs(path) or "\0" in path for _, path in roots):
        raise RpcError("selectedCapabilityRoots must have absolute paths")
    source = params.get("threadSource")
    origin = Origin(thread_id, thread_id, now_ms(), peer.name, thread_source=source, selected_roots=roots or None)
    session = signed_in(peer.app)
    return origin._replace(account_id=session.account_id, user_id=session.user_id) if session else origin


def resumed_settings(
    app: App, stored: Settings, params: Mapping[str, Any], config_overrides: dict[str, Any] | None
) -> Settings:
    """The oldest rollouts name no model or provider, and then the configured ones do."""
    if not stored.model or not stored.provider:
        configured = initial_settings(app, {**params, "cwd": params.get("cwd") or stored.cwd})
        stored = stored._replace(
            model=stored.model or configured.model, provider=stored.provider or configured.provider
        )
    return overridden(app, stored, params, params.get("config") or config_overrides)


def configure(thread: LiveThread, params: Mapping[str, Any]) -> None:
    """Takes what holds only while the thread is loaded."""
    thread.config_overrides = params.get("config") or thread.config_overrides
    thread.raw_events = params.get("experimentalRawEvents", thread.raw_events)


def opened(thread: LiveThread, view: Thread) -> ThreadStartResponse:
    settings = thread.settings
    return {
        "thread": view,
        "model": settings.model,
        "modelProvider": settings.provider,
        "serviceTier": settings.service_tier,
        "disabledPluginIds": settings.disabled_plugin_ids or [],
        "cwd": settings.cwd,
        "runtimeWorkspaceRoots": settings.workspace_roots,
        "instructionSources": instruction_files(thread.app.home, settings, thread.config()),
        "approvalPolicy": settings.approval_policy,
        "approvalsReviewer": settings.reviewer,
        "sandbox": settings.shown_sandbox,
        "activePermissionProfile": settings.permission_profile,
        "reasoningEffort": settings.effort,
        "multiAgentMode": "explicitRequestOnly",
    }
