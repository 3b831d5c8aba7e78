import pytest

from appserver.protocol.errors import RpcError
from appserver.testing.model import HttpReply
from support.chatgpt import ACCOUNT_ID, USER_ID, sign_in
from support.reference import REFERENCE

THREAD = "01a2e099-2f9e-7da3-be07-14d283833700"
WINDOW = {"used_percent": 42, "limit_window_seconds": 3601, "reset_after_seconds": 1, "reset_at": 123}
LIMIT = {"allowed": True, "limit_reached": False, "primary_window": WINDOW}
SPENDING = {"limit": "10", "used": "1", "remaining": "9", "remaining_percent": 90, **WINDOW}
USAGE = {
    "plan_type": "pro",
    "account_id": ACCOUNT_ID,
    "user_id": USER_ID,
    "rate_limit": LIMIT,
    "credits": {"has_credits": True, "unlimited": False, "balance": "9"},
    "spend_control": {"reached": False, "individual_limit": SPENDING},
    "rate_limit_reached_type": {"type": "rate_limit_reached"},
    "additional_rate_limits": [{"limit_name": "Other", "metered_feature": "other", "rate_limit": LIMIT}],
    "rate_limit_reset_credits": {"available_count": 2},
}
CREDIT = {"id": "c", "reset_type": "codex_rate_limits", "status": "new", "granted_at": "2026-01-01T00:00:00Z"}
GROUP = {"model": "m", "estimated_usage_credits_micros": 4, "total_tokens": 5}
MESSAGE = {
    "message_id": "m",
    "message_type": "headline",
    "message_body": "b",
    "created_at": "2026-01-01T01:00:00+01:00",
}
ROUTES = {
    "GET /api/codex/usage": USAGE,
    "GET /api/codex/rate-limit-reset-credits": {"available_count": 1, "credits": [CREDIT]},
    "POST /api/codex/rate-limit-reset-credits/consume": {"code": "nothing_to_reset", "windows_reset": 0},
    "GET /api/codex/profiles/me": {
        "stats": {"lifetime_tokens": 9, "daily_usage_buckets": [{"start_date": "2026-01-01", "tokens": 3}]}
    },
    "POST /api/codex/usage/thread_usage/query": {
        "threads": [{"thread_id": THREAD, "estimated_usage_credits_micros": 4, "groups": [GROUP]}]
    },
    "GET /api/codex/workspace-messages": {"messages": [MESSAGE]},
    "POST /api/codex/accounts/send_add_credits_nudge_email": {},
}
CALLS = [
    ("account/rateLimits/read", None),
    ("account/rateLimits/read", {"excludeResetCreditDetails": True}),
    ("account/rateLimitResetCredit/consume", {"idempotencyKey": "key", "creditId": "c"}),
    ("account/usage/read", None),
    ("account/usage/read", {"threadId": THREAD}),
    ("account/workspaceMessages/read", None),
    ("account/sendAddCreditsNudgeEmail", {"creditType": "usage_limit"}),
]


async def test_we_send_and_answer_what_codex_does(rig):
    chatgpt = sign_in(rig)
    for endpoint, answer in ROUTES.items():
        chatgpt.route(endpoint, answer)
    ours, codex = await rig.start(env=chatgpt.env), await rig.start(env=chatgpt.env, command=REFERENCE)
    for method, params in CALLS:
        assert await ours(method, params) == await codex(method, params)
    for endpoint in ROUTES:
        first, *_, last = chatgpt.received(endpoint)
        assert (first.body, first.headers["chatgpt-account-id"]) == (last.body, ACCOUNT_ID)


async def test_refusals_of_the_backend(rig):
    chatgpt = sign_in(rig)
    chatgpt.route("POST /api/codex/accounts/send_add_credits_nudge_email", HttpReply.of_json({}, 429))
    chatgpt.route("GET /api/codex/usage", {"unexpected": True})
    server = await rig.start(env=chatgpt.env)
    assert await server("account/sendAddCreditsNudgeEmail", {"creditType": "credits"}) == {"status": "cooldown_active"}
    assert await server("account/workspaceMessages/read") == {"featureEnabled": False, "messages": []}
    assert (await server("account/usage/read", {"threadId": THREAD}))["threadUsage"] is None
    for method in ("account/rateLimits/read", "account/usage/read"):
        with pytest.raises(RpcError, match="failed to"):
            await server(method)


async def test_an_api_key_never_goes_to_the_backend(rig, server):
    for kind in ("codex account", "chatgpt"):
        for method, params in CALLS:
            with pytest.raises(RpcError, match=f"{kind} authentication required"):
                await server(method, params)
        await server("account/login/start", {"type": "apiKey", "apiKey": "sk-secret"})
    assert not [each for each in rig.model.received if each.path.startswith("/backend")]
