"""Controls of a loaded thread: its settings, its context and its mode."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent import tuning
from appserver.agent.compaction.summary import compact_on_request
from appserver.agent.elicitation import Elicitations
from appserver.agent.planning.approved import prepare
from appserver.agent.runner import Runner
from appserver.agent.turn import TurnRun
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.models import CollaborationModeListParams, CollaborationModeListResponse
    from appserver.protocol.thread_controls import (
        ThreadCompactStartParams,
        ThreadCompactStartResponse,
        ThreadDecrementElicitationParams,
        ThreadDecrementElicitationResponse,
        ThreadIncrementElicitationParams,
        ThreadIncrementElicitationResponse,
        ThreadPrepareApprovedPlanParams,
        ThreadPrepareApprovedPlanResponse,
        ThreadSettingsUpdateParams,
        ThreadSettingsUpdateResponse,
    )


@method("thread/settings/update", scope=THREAD, experimental=True)
def update_settings(ctx: Context, params: ThreadSettingsUpdateParams) -> ThreadSettingsUpdateResponse:
    """Change the settings of the thread's later turns."""
    thread = ctx.app.get(Threads).live(params["threadId"])
    if tuning.apply(thread, tuning.tuned(thread, thread.settings, params)):
        tuning.announce(thread)
    return {}


@method("thread/compact/start", scope=THREAD)
async def compact(ctx: Context, params: ThreadCompactStartParams) -> ThreadCompactStartResponse:
    """Replace the model's context with a summary, in a turn that interrupts any other."""
    thread = ctx.app.get(Threads).live(params["threadId"])
    await thread.get(Runner).make_way()
    thread.get(Runner).start(TurnRun(thread, "compact"), compact_on_request)
    return {}


@method("thread/increment_elicitation", scope=THREAD, experimental=True)
def increment(ctx: Context, params: ThreadIncrementElicitationParams) -> ThreadIncrementElicitationResponse:
    """Say that a command is waiting for the user, so that the model's wait for it does not time out."""
    elicitations = ctx.app.get(Threads).live(params["threadId"]).get(Elicitations)
    elicitations.open()
    return {"count": elicitations.count, "paused": True}


@method("thread/decrement_elicitation", scope=THREAD, experimental=True)
def decrement(ctx: Context, params: ThreadDecrementElicitationParams) -> ThreadDecrementElicitationResponse:
    """Say that the user has answered. At zero, waits time out again."""
    elicitations = ctx.app.get(Threads).live(params["threadId"]).get(Elicitations)
    elicitations.close()
    return {"count": elicitations.count, "paused": elicitations.count > 0}


@method("collaborationMode/list", experimental=True)
def list_modes(ctx: Context, params: CollaborationModeListParams) -> CollaborationModeListResponse:
    """List the modes that a turn can run in."""
    return {
        "data": [
            {"name": "Plan", "mode": "plan", "model": None, "reasoning_effort": "medium"},
            {"name": "Default", "mode": "default", "model": None, "reasoning_effort": None},
        ]
    }


@method("thread/prepareApprovedPlan", scope=THREAD, experimental=True)
async def prepare_plan(ctx: Context, params: ThreadPrepareApprovedPlanParams) -> ThreadPrepareApprovedPlanResponse:
    """Give an approved plan to a fresh thread, and get the prompt for its first turn."""
    thread = ctx.app.get(Threads).live(params["threadId"])
    return {"prompt": await prepare(thread, params["markdown"], params.get("attachmentPath"))}
