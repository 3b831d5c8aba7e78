"""Threads as clients see them."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.protocol.threads import Thread
    from appserver.threads.live import LiveThread
    from appserver.threads.settings import Origin, Settings


def bare_view(
    path: str | None, origin: Origin, settings: Settings, preview: str, updated_ms: int, recency_ms: int
) -> Thread:
    """A thread that is not loaded, without its turns and its labels."""
    return {
        "id": origin.id,
        "environments": None,
        "extra": None,
        "sessionId": origin.session_id,
        "forkedFromId": origin.forked_from_id,
        "attachedToThreadId": origin.attached_to_id,
        "parentThreadId": origin.parent_id,
        "preview": preview,
        "ephemeral": path is None,
        "section": None,
        "sectionEnteredAt": None,
        "projectId": None,
        "historyMode": origin.history_mode,
        "modelProvider": settings.provider,
        "model": settings.model or None,
        "reasoningEffort": settings.effort,
        "createdAt": origin.created_ms // 1000,
        "updatedAt": updated_ms // 1000,
        "recencyAt": recency_ms // 1000,
        "status": {"type": "notLoaded"},
        "path": path,
        "cwd": settings.cwd,
        "cliVersion": origin.cli_version,
        "originator": origin.originator,
        "source": origin.source,
        "canAcceptDirectInput": None,
        "threadSource": origin.thread_source,
        "agentNickname": origin.agent_nickname,
        "agentRole": origin.agent_role,
        "gitInfo": origin.git,
        "name": None,
        "daybreakEnabled": None,
        "daybreakProgramPropagationEnrolled": None,
        "turns": [],
    }


def live_view(thread: LiveThread) -> Thread:
    """Without labels, of which a new thread has none."""
    path, preview = thread.rollout.path if thread.rollout else None, thread.history.preview
    view = bare_view(path, thread.origin, thread.settings, preview, thread.updated_ms, thread.recency_ms)
    view["canAcceptDirectInput"] = True
    show_loaded(view, thread)
    return view


def show_loaded(view: Thread, thread: LiveThread) -> None:
    settings = thread.settings
    view["environments"] = []
    if settings.has_environment:
        view["environments"] = [
            {"environmentId": "local", "cwd": settings.cwd, "runtimeWorkspaceRoots": settings.workspace_roots}
        ]
    view["status"] = thread.status
    view["daybreakProgramPropagationEnrolled"] = thread.is_daybreak_enrolled
