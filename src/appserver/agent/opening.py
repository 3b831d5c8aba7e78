"""What a client is told when it starts, resumes or forks a thread."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.briefing import instruction_files

if TYPE_CHECKING:
    from appserver.protocol.threads import Thread, ThreadStartResponse
    from appserver.threads.live import LiveThread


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
        "instructionSources": instruction_files(thread.app.home, settings.cwd, thread.config()),
        "approvalPolicy": settings.approval_policy,
        "approvalsReviewer": settings.reviewer,
        "sandbox": settings.sandbox,
        "activePermissionProfile": settings.permission_profile,
        "reasoningEffort": settings.effort,
        "multiAgentMode": "explicitRequestOnly",
    }
