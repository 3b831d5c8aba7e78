"""A thread's numbered events."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads import ids
from appserver.threads.events.subscription import Subscriptions

if TYPE_CHECKING:
    from appserver.protocol.events import (
        AgentSessionSubscribeParams,
        AgentSessionSubscribeResponse,
        AgentSessionUnsubscribeParams,
        AgentSessionUnsubscribeResponse,
    )


@method("agentSession/subscribe", scope=THREAD)
async def subscribe(ctx: Context, params: AgentSessionSubscribeParams) -> AgentSessionSubscribeResponse:
    """Get a thread's numbered events from now on, or from past `afterSequence`, without loading the thread."""
    subscription = await ctx.peer.get(Subscriptions).prepare(params["threadId"], params.get("afterSequence"))
    ctx.after(subscription.start)
    return {"sequence": subscription.latest}


@method("agentSession/unsubscribe", scope=THREAD)
def unsubscribe(ctx: Context, params: AgentSessionUnsubscribeParams) -> AgentSessionUnsubscribeResponse:
    """Stop getting a thread's numbered events."""
    ctx.peer.get(Subscriptions).end(ids.checked(params["threadId"]))
    return {}
