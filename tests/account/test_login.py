import asyncio
import base64
import hashlib
import json
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from appserver.protocol.errors import RpcError
from support.chatgpt import ACCOUNT_ID, EMAIL, FakeChatgpt, sign_in


@pytest.fixture(autouse=True)
def provider_needs_an_account(rig):
    rig.configure("", "requires_openai_auth = true")


def stored(rig):
    assert (rig.home / "auth.json").stat().st_mode & 0o777 == 0o600
    return json.loads((rig.home / "auth.json").read_text())


async def redirect(query, **fields):
    """Plays the browser that the sign-in service sends back, and gives the status."""
    target = urlsplit(query["redirect_uri"])
    reader, writer = await asyncio.open_connection("127.0.0.1", target.port)
    writer.write(f"GET {target.path}?{urlencode(fields)} HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\r\n".encode())
    status = int((await reader.readline()).split()[1])
    writer.close()
    return status


async def test_an_api_key_is_stored_used_and_forgotten(rig, server):
    assert (await server("account/read", {}))["requiresOpenaiAuth"] is True
    assert await server("account/login/start", {"type": "apiKey", "apiKey": "sk-secret"}) == {"type": "apiKey"}
    assert (await server.event("account/login/completed"))["success"] is True
    await server.event("account/updated", authMode="apikey")
    assert stored(rig)["OPENAI_API_KEY"] == "sk-secret"
    assert (await server("account/read", {}))["account"] == {"type": "apiKey"}
    assert (await server("getAuthStatus", {}))["authToken"] is None
    assert (await server("getAuthStatus", {"includeToken": True}))["authToken"] == "sk-secret"
    await server.turn(await server.thread())
    assert rig.model.received[-1].headers["authorization"] == "Bearer sk-secret"

    await server("account/logout")
    await server.event("account/updated", authMode=None)
    assert not (rig.home / "auth.json").exists()
    assert (await server("account/read", {}))["account"] is None
    assert "sk-secret" not in (rig.root / "stderr.log").read_text()


async def test_another_provider_never_sees_the_credentials(rig):
    rig.configure()
    chatgpt = sign_in(rig)
    server = await rig.start(env=chatgpt.env | {"OPENAI_API_KEY": "sk-secret"})
    await server.turn(await server.thread())
    assert not any("authorization" in each.headers for each in rig.model.received if each.path.startswith("/v1/resp"))
    assert await server("getAuthStatus", {"includeToken": True}) == {
        "authMethod": None,
        "authToken": None,
        "requiresOpenaiAuth": False,
    }


# One test, since the sign-in service fixes the port.
async def test_browser_logins_are_cancelled_refused_and_completed(rig):
    chatgpt = FakeChatgpt(rig)
    server = await rig.start(env=chatgpt.env)

    async def begin():
        started = await server("account/login/start", {"type": "chatgpt"})
        return started["loginId"], dict(parse_qsl(urlsplit(started["authUrl"]).query))

    login, _ = await begin()
    assert await server("account/login/cancel", {"loginId": login}) == {"status": "canceled"}
    assert (await server.event("account/login/completed", loginId=login))["success"] is False
    assert await server("account/login/cancel", {"loginId": login}) == {"status": "notFound"}

    login, query = await begin()
    await redirect(query, state=query["state"], error="access_denied", error_description="Not today")
    assert "Not today" in (await server.event("account/login/completed", loginId=login))["error"]

    login, query = await begin()
    assert await redirect(query, state="forged", code="theirs") == 400
    assert await redirect(query, state=query["state"], code="ours") in (200, 302)
    grant = dict(parse_qsl(chatgpt.received("POST /oauth/token")[0].body.decode()))
    challenge = base64.urlsafe_b64encode(hashlib.sha256(grant["code_verifier"].encode()).digest()).decode()
    assert (grant["code"], challenge.rstrip("=")) == ("ours", query["code_challenge"])
    assert stored(rig)["tokens"]["account_id"] == ACCOUNT_ID
    assert (await (await rig.start(env=chatgpt.env))("account/read", {}))["account"]["email"] == EMAIL


async def test_a_device_code_signs_in_and_logout_revokes(rig):
    chatgpt = FakeChatgpt(rig)
    server = await rig.start(env=chatgpt.env)
    with pytest.raises(RpcError, match="not enabled"):
        await server("account/login/start", {"type": "chatgptDeviceCode"})
    chatgpt.offer_device_code()
    started = await server("account/login/start", {"type": "chatgptDeviceCode"})
    assert (started["userCode"], started["verificationUrl"]) == ("ABCD-1234", f"{chatgpt.url}/codex/device")
    assert (await server.event("account/login/completed", loginId=started["loginId"]))["success"] is True
    await server.event("account/updated", authMode="chatgpt", planType="pro")
    account = {"type": "chatgpt", "email": EMAIL, "planType": "pro", "workspaceName": "Workspace"}
    assert (await server("account/read", {}))["account"] == account
    token = stored(rig)["tokens"]["refresh_token"]
    await server("account/logout")
    assert token not in chatgpt.refresh_tokens


async def test_the_configuration_restricts_logins(rig):
    rig.configure('forced_login_method = "chatgpt"\nforced_chatgpt_workspace_id = "ours"')
    chatgpt = FakeChatgpt(rig)
    chatgpt.offer_device_code()
    server = await rig.start(env=chatgpt.env)
    with pytest.raises(RpcError, match="API key login is disabled"):
        await server("account/login/start", {"type": "apiKey", "apiKey": "sk-secret"})
    await server("account/login/start", {"type": "chatgptDeviceCode"})
    assert "restricted to workspace" in (await server.event("account/login/completed"))["error"]
    assert not (rig.home / "auth.json").exists()


async def test_an_ephemeral_store_keeps_the_key_off_the_disk(rig):
    rig.configure('cli_auth_credentials_store = "ephemeral"', "requires_openai_auth = true")
    server = await rig.start()
    await server("account/login/start", {"type": "apiKey", "apiKey": "sk-secret"})
    assert (await server("account/read", {}))["account"] == {"type": "apiKey"}
    assert not (rig.home / "auth.json").exists()


@pytest.mark.differs("Codex stores any text as a key, and reads auth.json once")
async def test_bad_keys_and_files_are_harmless(rig, server):
    with pytest.raises(RpcError, match="one line"):
        await server("account/login/start", {"type": "apiKey", "apiKey": "sk\r\nx-evil: 1"})
    for content, account in ((b'{"tokens', None), (b'\xef\xbb\xbf{"OPENAI_API_KEY": "sk"}\r\n', {"type": "apiKey"})):
        (rig.home / "auth.json").write_bytes(content)
        assert (await server("account/read", {}))["account"] == account
