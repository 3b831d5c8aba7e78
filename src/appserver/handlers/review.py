"""Code review."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.inputs import check_input, text_input
from appserver.agent.offshoot import offshoot
from appserver.agent.review.targets import subject_of
from appserver.agent.review.turn import start_review
from appserver.agent.runner import Runner
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads.registry import Threads
from appserver.threads.views import live_view

if TYPE_CHECKING:
    from appserver.protocol.turns import ReviewStartParams, ReviewStartResponse


@method("review/start", scope=THREAD)
async def start(ctx: Context, params: ReviewStartParams) -> ReviewStartResponse:
    """Review changes, in a turn that interrupts any other, or in a new thread when `delivery` is `detached`."""
    thread = ctx.app.get(Threads).live(params["threadId"])
    subject = await subject_of(ctx.app, thread.settings.cwd, params["target"])
    check_input(text_input(subject.request))
    if params.get("delivery") == "detached":
        await thread.history.restored()
        thread = offshoot(thread, thread.settings, with_context=True, forked_from_id=thread.id)
        thread.subscribe(ctx.peer)
        ctx.app.broadcast("thread/started", {"thread": live_view(thread)})
    await thread.get(Runner).make_way()
    turn = start_review(thread, subject).accepted()
    turn["items"] = [{"type": "userMessage", "id": turn["id"], "clientId": None, "content": text_input(subject.label)}]
    return {"turn": turn, "reviewThreadId": thread.id}
