"""Asking a thread's model something on the side."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.agent.aside import Predictions, Samples, ask_aside, check_source
from appserver.agent.inputs import check_input, text_input
from appserver.protocol.errors import INTERNAL_ERROR, RpcError, TurnFailure
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.thread_controls import (
        ThreadPredictionRequestParams,
        ThreadPredictionRequestResponse,
        ThreadSampleCancelParams,
        ThreadSampleCancelResponse,
        ThreadSampleParams,
        ThreadSampleResponse,
    )
    from appserver.threads.live import LiveThread


@method("thread/sample", experimental=True)
async def sample(ctx: Context, params: ThreadSampleParams) -> ThreadSampleResponse:
    """Get one answer to a prompt from the thread's conversation, which does not change."""
    if not (params["expectedTurnId"].strip() and params["prompt"].strip()):
        raise RpcError("thread/sample requires a nonblank expectedTurnId and prompt")
    check_input(text_input(params["prompt"]))
    thread, running = ctx.app.get(Threads).live(params["threadId"]), ctx.peer.get(Samples).running
    running[ctx.request_id] = work = asyncio.create_task(_sample(thread, params))
    try:
        await asyncio.wait([work])
    finally:
        work.cancel()
        running.pop(ctx.request_id, None)
    if work.cancelled():
        raise RpcError("sample canceled", INTERNAL_ERROR)
    return work.result()


async def _sample(thread: LiveThread, params: ThreadSampleParams) -> ThreadSampleResponse:
    await check_source(thread, params["expectedTurnId"], may_be_running=params.get("allowInProgressTurn", False))
    try:
        text, usage, response_id, called_a_tool = await ask_aside(thread, params["prompt"], params)
    except TurnFailure as failure:
        raise RpcError(failure.message, INTERNAL_ERROR) from None
    return {
        "sourceTurnId": params["expectedTurnId"],
        "responseId": response_id,
        "text": None if called_a_tool else text or None,
        "inputTokens": usage["inputTokens"] if usage else None,
        "cachedInputTokens": usage["cachedInputTokens"] if usage else None,
        "outputTokens": usage["outputTokens"] if usage else None,
    }


@method("thread/sample/cancel", experimental=True)
async def cancel(ctx: Context, params: ThreadSampleCancelParams) -> ThreadSampleCancelResponse:
    """Give up a `thread/sample` request of this connection."""
    # Not inline, so that it cannot overtake a sample that was sent just before it.
    if work := ctx.peer.get(Samples).running.get(params["requestId"]):
        work.cancel()
    return {}


@method("thread/prediction/request", scope=THREAD, experimental=True)
async def predict(ctx: Context, params: ThreadPredictionRequestParams) -> ThreadPredictionRequestResponse:
    """Ask for a guess at the user's next message. It arrives as `thread/prediction/updated`."""
    thread = ctx.app.get(Threads).live(params["threadId"])
    await check_source(thread, params["sourceTurnId"])
    thread.get(Predictions).request(params["sourceTurnId"])
    return {}
