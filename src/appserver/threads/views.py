"""Threads as clients see them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.version import CODEX_VERSION

if TYPE_CHECKING:
    from appserver.protocol.threads import Thread
    from appserver.threads.history import History
    from appserver.threads.live import LiveThread
    from appserver.threads.settings import Origin


def stored_view(path: str | None, origin: Origin, history: History, *, with_turns: bool = False) -> Thread:
    settings = history.settings
    assert settings
    created = origin.created_ms // 1000
    return {
        "id": origin.id,
        "environments": None,
        "extra": None,
        "sessionId": origin.session_id,
        "forkedFromId": origin.forked_from_id,
        "attachedToThreadId": None,
        "parentThreadId": origin.parent_id,
        "preview": history.preview,
        "ephemeral": path is None,
        "section": None,
        "sectionEnteredAt": None,
        "projectId": None,
        "historyMode": "paginated",
        "modelProvider": settings.provider,
        "model": settings.model,
        "reasoningEffort": settings.effort,
        "createdAt": created,
        "updatedAt": created,
        "recencyAt": created,
        "status": {"type": "notLoaded"},
        "path": path,
        "cwd": settings.cwd,
        "cliVersion": CODEX_VERSION,
        "originator": origin.originator,
        "source": origin.source,
        "canAcceptDirectInput": None,
        "threadSource": origin.thread_source,
        "agentNickname": origin.agent_nickname,
        "agentRole": origin.agent_role,
        "gitInfo": None,
        "name": None,
        "daybreakEnabled": None,
        "daybreakProgramPropagationEnrolled": None,
        "turns": history.turns() if with_turns else [],
    }


def live_view(thread: LiveThread, *, with_turns: bool = False) -> Thread:
    view = stored_view(
        thread.rollout.path if thread.rollout else None, thread.origin, thread.history, with_turns=with_turns
    )
    settings = thread.settings
    view["environments"] = [
        {"environmentId": "local", "cwd": settings.cwd, "runtimeWorkspaceRoots": settings.workspace_roots}
    ]
    view["status"] = thread.status
    view["canAcceptDirectInput"] = True
    view["daybreakProgramPropagationEnrolled"] = False
    return view
