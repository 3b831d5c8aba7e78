"""The stated limits of time. Each is checked to be what the docs say, then shortened so that the test can pass it."""

import asyncio
import sys

import pytest

from appserver.testing import HttpReply
from support.chatgpt import ACCOUNT_ID, EMAIL, FakeChatgpt, sign_in
from support.commands import Sleeper, until
from support.limits import MARKS, Capped
from support.plugins import marketplace, stand_in

pytestmark = MARKS


async def hurried(rig, limit, stated, env=None):
    module, name = f"appserver.{limit}".rsplit(".", 1)
    short = 200 if name.endswith("_MS") else 0.2
    program = f"""
import {module} as module, appserver.__main__ as entry
assert module.{name} == {stated}
module.{name} = {short}
entry.main()
"""
    return Capped(await rig.start(command=[sys.executable, "-c", program], env=env))


@pytest.mark.parametrize(
    ("program", "source"),
    [("git", {"source": "url", "url": "https://git.test/demo"}), ("npm", {"source": "npm", "package": "demo"})],
)
async def test_a_download_of_a_plugin(rig, program, source):
    env = stand_in(rig, program, f"exec {(sleeper := Sleeper())}")
    capped = await hurried(rig, "extensions.plugins.fetch.TIMEOUT_SECONDS", 300, env)
    named = {"marketplacePath": marketplace(rig.user, {"name": "demo", "source": source}), "pluginName": "demo"}
    await capped.refuses(f"{program} .* took over", capped.server("plugin/install", named))
    await until(lambda: not sleeper.count())


async def test_a_clients_commands(rig):
    server = (await hurried(rig, "workspace.client_processes.DEFAULT_TIMEOUT_MS", 10_000)).server
    sleep = {"command": ["sleep", "600"], "cwd": server.cwd}
    assert (await server("command/exec", sleep))["exitCode"] == 124
    await server("process/spawn", sleep | {"processHandle": "a"})
    assert (await server.event("process/exited"))["exitCode"] == 124


async def test_a_users_shell_command(rig):
    server = (await hurried(rig, "handlers.thread_terminals._DEFAULT_TIMEOUT_MS", 3_600_000)).server
    await server("thread/shellCommand", {"threadId": await server.thread(), "command": "sleep 600"})
    assert (await server.event("item/completed"))["item"]["status"] == "failed"


async def test_a_login_that_nobody_finishes(rig):
    (chatgpt := FakeChatgpt(rig)).offer_device_code()
    rig.model.routes["POST /api/accounts/deviceauth/token"] = HttpReply(b"", rest=asyncio.Event().wait)
    server = (await hurried(rig, "account.logins.TIMEOUT_SECONDS", 15 * 60, chatgpt.env)).server
    await server("account/login/start", {"type": "chatgptDeviceCode"})
    assert "timed out" in (await server.event("account/login/completed"))["error"]


async def test_a_client_that_never_renews_its_token(rig, model):
    rig.configure(tables="requires_openai_auth = true")
    token = (chatgpt := FakeChatgpt(rig)).issue()["access_token"]
    server = (await hurried(rig, "account.credentials._ANSWER_SECONDS", 10, chatgpt.env)).server
    login = {"type": "chatgptAuthTokens", "accessToken": token, "chatgptAccountId": ACCOUNT_ID}
    await server("account/login/start", login)
    model.default = HttpReply.of_json({}, 401)
    assert (await server.turn(await server.thread()))["error"]["codexErrorInfo"] == "unauthorized"
    assert server.events("account/chatgptAuthTokens/refresh")


async def test_a_backend_that_never_names_the_workspace(rig):
    rig.configure(tables="requires_openai_auth = true")
    (chatgpt := sign_in(rig)).route("GET /api/codex/accounts/check", HttpReply(b"", rest=asyncio.Event().wait))
    server = (await hurried(rig, "account.workspaces._PATIENCE_SECONDS", 3, chatgpt.env)).server
    account = (await asyncio.wait_for(server("account/read", {}), 20))["account"]
    assert (account["email"], account.get("workspaceName")) == (EMAIL, None)
