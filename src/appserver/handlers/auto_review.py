"""Automatic approval review: overruling it, and asking for it directly."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.auto_review.action import in_full
from appserver.agent.auto_review.capability import AutoReview
from appserver.agent.auto_review.verdict import assess
from appserver.agent.tool import ToolCall, ToolError
from appserver.protocol.errors import INTERNAL_ERROR, RpcError, TurnFailure
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.auto_review import (
        ThreadApproveGuardianDeniedActionParams,
        ThreadApproveGuardianDeniedActionResponse,
        ThreadGuardianReviewParams,
        ThreadGuardianReviewResponse,
    )

_REVIEWED = ("exec_command", "apply_patch", "request_permissions")


@method("thread/approveGuardianDeniedAction", scope=THREAD)
def approve(ctx: Context, params: ThreadApproveGuardianDeniedActionParams) -> ThreadApproveGuardianDeniedActionResponse:
    """Let one action through that automatic review denied."""
    thread = ctx.app.get(Threads).live(params["threadId"])
    match params["event"]:
        case {"id": str(review_id), "status": status, "action": dict(action)} | {
            "reviewId": str(review_id),
            "review": {"status": status},
            "action": dict(action),
        }:
            if status in ("denied", "timedOut", "timed_out"):
                thread.get(AutoReview).overrule(review_id, action)
            return {}
    raise RpcError("invalid Guardian denial event: expected `id`, `status` and `action`")


@method("thread/guardianReview", scope=THREAD, experimental=True)
async def review(ctx: Context, params: ThreadGuardianReviewParams) -> ThreadGuardianReviewResponse:
    """Assess the tool call that ends a thread's history, without running it, and subscribe to the thread."""
    thread = ctx.app.get(Threads).live(params["threadId"])
    await thread.history.restored()
    last = thread.history.context[-1] if thread.history.context else {}
    call = ToolCall.of(last) if last.get("type") in ("function_call", "custom_tool_call") else None
    if not call or not (call.name in _REVIEWED or (call.namespace or call.name).startswith("mcp__")):
        raise RpcError(f"expected a final plaintext {', '.join(_REVIEWED)}, or MCP call")
    thread.subscribe(ctx.peer)
    ctx.release()
    try:
        return {"callId": call.id, "assessment": await assess(thread, thread.settings, in_full(call))}
    except (TurnFailure, ToolError, TimeoutError) as error:
        raise RpcError(f"Guardian review failed: {str(error) or 'timed out'}", INTERNAL_ERROR) from None
