import asyncio
import json

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import respond, text
from appserver.testing.model import HttpReply
from support.chatgpt import ACCOUNT_ID, FakeChatgpt, sign_in
from support.reference import REFERENCE

MESSAGES = "GET /api/codex/workspace-messages"


@pytest.fixture(autouse=True)
def provider_needs_an_account(rig):
    rig.configure("", "requires_openai_auth = true")


def tokens(rig):
    return json.loads((rig.home / "auth.json").read_text())["tokens"]


async def test_tokens_near_their_end_are_refreshed_before_use(rig):
    chatgpt = sign_in(rig, lifetime=60)
    old = tokens(rig)
    server = await rig.start(env=chatgpt.env)
    status = await server("getAuthStatus", {"includeToken": True})
    assert status["authToken"] == tokens(rig)["access_token"] != old["access_token"]
    assert chatgpt.refresh_tokens == {tokens(rig)["refresh_token"]}


async def test_codex_and_we_take_turns_with_one_file(rig):
    chatgpt = sign_in(rig)
    servers = [await rig.start(env=chatgpt.env), await rig.start(env=chatgpt.env, command=REFERENCE)]
    for server in servers * 2:
        assert (await server("account/read", {"refreshToken": True}))["account"]["type"] == "chatgpt"
        assert chatgpt.refresh_tokens == {tokens(rig)["refresh_token"]}
    spent = [each.json["refresh_token"] for each in chatgpt.received("POST /oauth/token")]
    assert len(spent) == len(set(spent)) >= 2


@pytest.mark.differs("Codex takes no lock, and does not refresh for these requests")
async def test_processes_that_meet_a_401_together_refresh_once(rig):
    chatgpt = sign_in(rig)
    chatgpt.route(MESSAGES, {"messages": []})
    servers = [await rig.start(env=chatgpt.env) for _ in range(2)]
    assert rig.model.received == []
    chatgpt.access_tokens.clear()
    answers = await asyncio.gather(*(server("account/workspaceMessages/read") for server in servers * 4))
    assert all(answer["featureEnabled"] for answer in answers)
    assert len(chatgpt.received("POST /oauth/token")) == 1


@pytest.mark.differs("the wording, and the refresh on this request, are ours")
async def test_a_spent_refresh_token_is_tried_once_and_the_file_is_kept(rig):
    chatgpt = sign_in(rig)
    chatgpt.route(MESSAGES, {"messages": []})
    old = tokens(rig)
    chatgpt.access_tokens.clear()
    chatgpt.refresh_tokens.clear()
    server = await rig.start(env=chatgpt.env)
    for _ in range(2):
        with pytest.raises(RpcError, match="sign in again"):
            await server("account/workspaceMessages/read")
    assert len(chatgpt.received("POST /oauth/token")) == 1
    assert (await server("account/read", {}))["account"] is None
    assert tokens(rig) == old
    assert not any(token in (rig.root / "stderr.log").read_text() for token in old.values())


async def test_a_host_supplies_and_refreshes_its_own_tokens(rig, model):
    chatgpt = FakeChatgpt(rig)
    first, second = (chatgpt.issue()["access_token"] for _ in range(2))
    server = await rig.start(env=chatgpt.env)
    server.answer = lambda _: {"accessToken": second, "chatgptAccountId": ACCOUNT_ID, "chatgptPlanType": "pro"}
    login = {"type": "chatgptAuthTokens", "accessToken": first, "chatgptAccountId": ACCOUNT_ID}
    await server("account/login/start", login)
    await server.event("account/updated", authMode="chatgptAuthTokens")
    with pytest.raises(RpcError, match="External auth is active"):
        await server("account/login/start", {"type": "apiKey", "apiKey": "sk"})

    model.will(HttpReply.of_json({}, 401))
    assert (await server.turn(await server.thread()))["status"] == "completed"
    asked = await server.event("account/chatgptAuthTokens/refresh")
    assert asked == {"reason": "unauthorized", "previousAccountId": ACCOUNT_ID}
    sent = [each.headers["authorization"] for each in model.received if each.path == "/v1/responses"]
    assert sent == [f"Bearer {first}", f"Bearer {second}"]
    assert not (rig.home / "auth.json").exists()


@pytest.mark.differs("Codex sends the turn to the workspace's own origin")
async def test_a_turn_survives_the_expiry_of_its_token(rig):
    chatgpt = sign_in(rig)
    chatgpt.route("POST /codex/responses", respond(text("ok")))
    server = await rig.start(env=chatgpt.env)
    chatgpt.access_tokens.clear()
    assert (await server.turn(await server.thread(modelProvider="openai")))["status"] == "completed"
    assert chatgpt.received("POST /codex/responses")[-1].headers["chatgpt-account-id"] == ACCOUNT_ID
