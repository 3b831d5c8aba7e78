"""What a ChatGPT account has used, and what its workspace has to say."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from appserver.account import usage
from appserver.account.backend import Backend, BackendError
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import exclusive

if TYPE_CHECKING:
    from appserver.protocol.account import (
        ConsumeAccountRateLimitResetCreditParams,
        ConsumeAccountRateLimitResetCreditResponse,
        GetAccountRateLimitsParams,
        GetAccountRateLimitsResponse,
        GetAccountTokenUsageParams,
        GetAccountTokenUsageResponse,
        GetWorkspaceMessagesResponse,
        SendAddCreditsNudgeEmailParams,
        SendAddCreditsNudgeEmailResponse,
    )

T = TypeVar("T")
_AUTH = exclusive("account-auth")


async def _ask(ctx: Context, purpose: str, path: str, shape: Callable[[Any], T], **options: Any) -> T:
    backend = ctx.app.get(Backend)
    verb = "POST" if "json" in options else "GET"
    payload = await backend.json(verb, backend.codex_path(path), purpose=purpose, **options)
    try:
        return shape(payload)
    except usage.MALFORMED as error:
        raise BackendError(purpose, f"the answer has an unexpected shape ({error!r})") from None


async def _unless(statuses: tuple[int, ...], asking: Any, otherwise: T) -> T:
    try:
        answer: T = await asking
    except BackendError as error:
        if error.status not in statuses:
            raise
        return otherwise
    return answer


@method("account/rateLimits/read", duty="backend")
async def read_limits(ctx: Context, params: GetAccountRateLimitsParams | None) -> GetAccountRateLimitsResponse:
    """Read the account's rate limits and credits."""
    params = params or {}
    session = ctx.app.get(Backend).session(purpose := "read rate limits")
    headers = {"x-openai-codex-luna-reserve": "1"} if params.get("supportsLunaReserve") else {}
    asking = [_ask(ctx, purpose, "/usage", lambda payload: usage.rate_limits(payload, session), headers=headers)]
    if not params.get("excludeResetCreditDetails"):
        asking.append(_ask(ctx, purpose, "/rate-limit-reset-credits", usage.reset_credits))
    limits, *details = await asyncio.gather(*asking, return_exceptions=True)
    if isinstance(limits, BaseException):
        raise limits
    # Without the details, the count that came with the limits stands.
    if details and not isinstance(details[0], BaseException):
        limits["rateLimitResetCredits"] = details[0]
    answer: GetAccountRateLimitsResponse = limits
    return answer


@method("account/rateLimitResetCredit/consume", scope=_AUTH, duty="backend")
async def consume_credit(
    ctx: Context, params: ConsumeAccountRateLimitResetCreditParams
) -> ConsumeAccountRateLimitResetCreditResponse:
    """Spend a credit that resets the rate limits."""
    for name in ("idempotencyKey", "creditId"):
        if params.get(name) == "":
            raise RpcError(f"{name} must not be empty")
    body = {"redeem_request_id": params["idempotencyKey"]}
    if credit_id := params.get("creditId"):
        body["credit_id"] = credit_id
    return await _ask(ctx, "reset rate limits", "/rate-limit-reset-credits/consume", usage.consumption, json=body)


@method("account/usage/read", duty="backend")
async def read_usage(ctx: Context, params: GetAccountTokenUsageParams | None) -> GetAccountTokenUsageResponse:
    """Read the tokens that the account has used, or the estimated cost of one thread."""
    purpose, thread_id = "read token usage", (params or {}).get("threadId")
    if thread_id is None:
        return await _ask(ctx, purpose, "/profiles/me", lambda payload: usage.token_usage(payload["stats"]))

    def shape(payload: Any) -> Any:
        return usage.token_usage({}, {each["thread_id"]: each for each in payload["threads"]}.get(thread_id))

    asking = _ask(ctx, purpose, "/usage/thread_usage/query", shape, json={"thread_ids": [thread_id]})
    return await _unless((403, 404), asking, usage.token_usage({}))


@method("account/workspaceMessages/read", duty="backend")
async def read_messages(ctx: Context, params: None) -> GetWorkspaceMessagesResponse:
    """Read the announcements of the account's workspace."""
    asking = _ask(ctx, "read workspace messages", "/workspace-messages", usage.workspace_messages)
    return await _unless((404,), asking, {"featureEnabled": False, "messages": []})


@method("account/sendAddCreditsNudgeEmail", scope=_AUTH, duty="backend")
async def send_nudge(ctx: Context, params: SendAddCreditsNudgeEmailParams) -> SendAddCreditsNudgeEmailResponse:
    """Ask the workspace's owner, by email, for more credits or a higher limit."""
    path, body = "/accounts/send_add_credits_nudge_email", {"credit_type": params["creditType"]}
    asking = _ask(ctx, "notify workspace owner", path, lambda _: {"status": "sent"}, json=body)
    return await _unless((429,), asking, {"status": "cooldown_active"})
