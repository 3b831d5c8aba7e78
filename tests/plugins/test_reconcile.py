import asyncio
import os
import sys
import tarfile

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import respond, shell, stall, text
from support.chatgpt import ACCOUNT_ID, sign_in
from support.hook_setup import group, recorded, recorder, trust_all
from support.plugin_service import bundle
from support.plugins import HOOKS, MANIFEST, cli, marketplace, plugin_files, run, seen_by_model, skill_names, write

REMOTE = "demo@openai-curated-remote"
RECORD = "appserver/remote-plugins.json"
TOOL_SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "", "version": ""}}
    tools = {"tools": [{"name": sys.argv[1], "inputSchema": {"type": "object"}}]}
    results = {"initialize": {"result": hello}, "tools/list": {"result": tools}}
    answer = results.get(request["method"], {"error": {"code": -32601, "message": "unknown"}})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def change(plugin_id, *flags):
    return {"id": plugin_id, **{f"has{kind}": kind in flags for kind in ("Apps", "Hooks", "Mcps", "Skills")}}


async def changes(server):
    return (await server("plugin/reconcile", {"reason": "test"}))["changedPlugins"]


async def test_remote_plugins_are_fetched_updated_toggled_and_pruned(rig, service, client):
    assert await changes(client) == []
    remote_id = service.offer("demo", plugin_files("demo"))
    service.installed[remote_id] = True
    assert await changes(client) == [change(REMOTE, "Skills")]
    assert await skill_names(client) == ["demo:greet"]
    assert await changes(client) == []

    service.offer("demo", plugin_files("demo", "2.0.0", []) | {"hooks/hooks.json": HOOKS}, "2.0.0")
    assert await changes(client) == [change(REMOTE, "Skills", "Hooks")]
    (hook,) = (await client("hooks/list", {}))["data"][0]["hooks"]
    assert hook["pluginId"] == REMOTE
    for enabled in (False, True):
        service.installed[remote_id] = enabled
        assert await changes(client) == [change(REMOTE, "Hooks")]
    service.installed.clear()
    assert await changes(client) == [change(REMOTE, "Hooks")]
    assert not (rig.home / "plugins/cache/openai-curated-remote/demo").exists()
    downloads = [each for each in rig.model.received if each.path.startswith("/bundles/")]
    assert [("authorization" in each.headers) for each in downloads] == [False, False]


async def test_a_bad_bundle_fails_alone_and_leaves_the_old_version(rig, service, client):
    await changes(client)
    service.installed[service.offer("demo", plugin_files("demo"))] = True
    await changes(client)
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, str(rig.root)
    bad = {
        "demo": bundle(plugin_files("demo"))[:60],
        "climbing": bundle({MANIFEST: {"name": "climbing"}, "../../../../escaped": ""}),
        "absolute": bundle({MANIFEST: {"name": "absolute"}, f"{rig.root}/escaped": ""}),
        "linking": bundle({MANIFEST: {"name": "linking"}}, link),
        "misnamed": bundle(plugin_files("else")),
    }
    failing = sorted(service.offer(name, files, "2.0.0") for name, files in bad.items())
    service.installed |= dict.fromkeys([*failing, service.offer("good", plugin_files("good"))], True)
    assert await client("plugin/reconcile", {}) == {
        "changedPlugins": [change("good@openai-curated-remote", "Skills")],
        "failedRemotePluginIds": failing,
        "failedMaterializationRemotePluginIds": failing,
    }
    assert await skill_names(client) == ["demo:greet", "good:greet"]
    assert list(rig.root.rglob("escaped")) == []


@pytest.mark.differs("Codex fetches the bundle again")
async def test_a_failure_to_note_the_backends_id_is_no_failure_of_the_bundle(rig, service, client):
    await changes(client)
    service.installed[remote_id := service.offer("demo", plugin_files("demo"))] = True
    await changes(client)
    mark = rig.home / "plugins/cache/openai-curated-remote/demo/.codex-remote-plugin-install.json"
    mark.unlink()
    mark.mkdir()
    failed = {"failedRemotePluginIds": [remote_id], "failedMaterializationRemotePluginIds": []}
    assert await client("plugin/reconcile", {}) == {"changedPlugins": [], **failed}


async def test_an_answer_that_makes_no_sense_removes_nothing(service, client):
    await changes(client)
    service.installed[service.offer("demo", plugin_files("demo"))] = True
    await changes(client)
    service.route("GET /ps/plugins/installed", {"detail": "maintenance"})
    with pytest.raises(RpcError):
        await changes(client)
    assert await skill_names(client) == ["demo:greet"]


@pytest.mark.differs("Codex needs the backend after a restart")
async def test_remote_plugins_last_over_a_restart_but_not_past_signing_out(rig, service, client):
    service.installed[service.offer("demo", plugin_files("demo"))] = True
    await changes(client)
    service.route("GET /ps/plugins/installed", {})
    restarted = await rig.start(env=service.env)
    assert await skill_names(restarted) == ["demo:greet"]
    await restarted("account/logout")
    assert await skill_names(restarted) == []
    assert await changes(client) == [change(REMOTE, "Skills")]


@pytest.mark.differs("the record is ours")
@pytest.mark.parametrize("change", ["logout", "key", "command", "replaced", "removed while stopped"])
async def test_the_record_of_remote_plugins_goes_with_its_account(rig, service, client, change):
    service.installed[service.offer("demo", plugin_files("demo"))] = True
    await changes(client)
    assert REMOTE in (rig.home / RECORD).read_text()
    if change == "logout":
        await client("account/logout")
    elif change == "key":
        await client("account/login/start", {"type": "apiKey", "apiKey": "key"})
    elif change == "command":
        await run(rig, *rig.command, "logout", env=service.env)
    elif change == "replaced":
        sign_in(rig, account_id="account-2")
        await client.thread()
    else:
        await client.close()
        (rig.home / "auth.json").unlink()
        await (await rig.start()).thread()
    assert not (rig.home / RECORD).exists()


@pytest.mark.differs("the record is ours")
async def test_a_hosts_remote_plugins_outlast_a_server_that_has_no_tokens(rig, service, client):
    (rig.home / "auth.json").unlink()
    token = service.chatgpt.issue()["access_token"]
    await client(
        "account/login/start", {"type": "chatgptAuthTokens", "accessToken": token, "chatgptAccountId": ACCOUNT_ID}
    )
    service.installed[service.offer("demo", plugin_files("demo"))] = True
    await changes(client)
    assert (await skill_names(await rig.start()), await skill_names(client)) == ([], ["demo:greet"])
    await client("account/logout")
    assert not (rig.home / RECORD).exists()


@pytest.mark.differs("the record is ours")
async def test_an_install_that_ends_after_the_logout_activates_nothing(rig, service, client):
    remote_id = service.offer("demo", plugin_files("demo"))
    [route] = [each for each in rig.model.routes if each.endswith(f"/{remote_id}/install")]
    serve = rig.model.routes[route]

    async def after_logout(request):
        reply = serve(request)
        await run(rig, *rig.command, "logout", env=service.env)
        return reply

    rig.model.routes[route] = after_logout
    await client("plugin/install", {"remoteMarketplaceName": "openai-curated-remote", "pluginName": remote_id})
    assert (await skill_names(client), (rig.home / RECORD).exists()) == ([], False)


@pytest.mark.differs("without an account, Codex reports nothing")
async def test_what_another_process_changes_is_reported_and_reaches_a_running_thread(rig, server, model):
    marketplace(rig.user, "demo")
    source, thread = rig.user / "plugins/demo", await server.thread()

    def with_tool(name):
        declared = {"command": sys.executable, "args": ["${CLAUDE_PLUGIN_ROOT}/server.py", name], "required": True}
        return {"server.py": TOOL_SERVER, ".mcp.json": {"mcpServers": {"demo": declared}}}

    async def tools():
        await server.turn(thread)
        spaces = [each for each in model.requests[-1]["tools"] if each.get("name") == "mcp__demo"]
        return [tool["name"] for space in spaces for tool in space["tools"]]

    assert await tools() == []
    write(source, with_tool("first"))
    await cli(rig, "add", "demo@shop")
    assert await changes(server) == [change("demo@shop", "Skills", "Mcps")]
    await server.event("skills/changed")
    assert await tools() == ["first"]
    assert "demo:greet" in "".join(seen_by_model(model))

    write(source, with_tool("second") | {"hooks/hooks.json": HOOKS})
    assert await changes(server) == []
    await cli(rig, "add", "demo@shop")
    everything = [change("demo@shop", "Skills", "Mcps", "Hooks")]
    assert await changes(server) == everything
    assert await tools() == ["second"]
    (hook,) = (await server("hooks/list", {}))["data"][0]["hooks"]
    other = await rig.start()

    async def set_key(path, value):
        await other("config/value/write", {"keyPath": path, "value": value, "mergeStrategy": "upsert"})

    await set_key("hooks.state", {hook["key"]: {"trusted_hash": hook["currentHash"]}})
    await server.turn(thread)
    await server.event("hook/completed")
    for enabled in (False, True):
        await set_key("plugins.demo@shop.enabled", enabled)
        assert await changes(server) == everything
    await cli(rig, "remove", "demo@shop")
    assert await changes(server) == everything
    assert await tools() == []


@pytest.mark.differs("without an account, Codex reports nothing")
async def test_the_first_pass_counts_from_the_start_and_leaves_out_the_clients_own_changes(rig):
    path = marketplace(rig.user, "stays", "goes", "comes", "own")
    other = await rig.start()
    for name in ("stays", "goes"):
        await other("plugin/install", {"marketplacePath": path, "pluginName": name})
    server = await rig.start()
    await server("config/read", {})
    await other("plugin/install", {"marketplacePath": path, "pluginName": "comes"})
    await other("plugin/uninstall", {"pluginId": "goes@shop"})
    await server("plugin/install", {"marketplacePath": path, "pluginName": "own"})
    assert [each["id"] for each in await changes(server)] == ["comes@shop", "goes@shop"]
    write(rig.user / "plugins/stays", plugin_files("stays", "2.0.0"))
    assert await changes(server) == []
    assert os.listdir(rig.home / "plugins/cache/shop/stays") == ["1.0.0"]


async def test_hooks_have_reloaded_when_the_answer_comes(rig, service, client):
    await changes(client)
    files = plugin_files("demo", skills=[]) | {"hooks/hooks.json": {"hooks": {"Stop": [group(recorder(rig))]}}}
    service.installed[remote_id := service.offer("demo", files)] = True
    await changes(client)
    await trust_all(client)
    thread = await client.thread()
    for enabled, runs in ((False, 0), (True, 1), (False, 1)):
        service.installed[remote_id] = enabled
        assert await changes(client) == [change(REMOTE, "Hooks")]
        await client.turn(thread)
        assert len(recorded(rig)) == runs


@pytest.mark.differs("without an account, Codex reports nothing")
async def test_hooks_reload_within_a_turn(rig, server, model):
    path = marketplace(rig.user, "demo")
    write(rig.user / "plugins/demo", {"hooks/hooks.json": {"hooks": {"PreToolUse": [group(recorder(rig))]}}})
    await server("plugin/install", {"marketplacePath": path, "pluginName": "demo"})
    await trust_all(server)

    def turning(on, command):
        async def reply(request):
            edit = {"keyPath": "plugins.demo@shop.enabled", "value": on, "mergeStrategy": "upsert"}
            await server("config/value/write", edit)
            assert await changes(server) == [change("demo@shop", "Skills", "Hooks")]
            return respond(shell(command))

        return reply

    model.will(turning(False, "echo unseen"), turning(True, "echo seen"))
    assert (await server.turn(await server.thread()))["status"] == "completed"
    assert [given["tool_input"]["command"] for given in recorded(rig)] == ["echo seen"]


@pytest.mark.differs("Codex loads a turn's hooks as it begins")
@pytest.mark.parametrize("is_trusted", [True, False])
async def test_the_first_plugins_hooks_guard_the_running_turn_once_trusted(rig, server, model, is_trusted):
    path, installed = marketplace(rig.user, "demo"), asyncio.Event()
    write(rig.user / "plugins/demo", {"hooks/hooks.json": {"hooks": {"PreToolUse": [group(recorder(rig))]}}})
    model.will(stall(text("wait"), until=installed, then=[shell("true")]))
    await server.begin(await server.thread())
    await server.event("item/agentMessage/delta")
    await server("plugin/install", {"marketplacePath": path, "pluginName": "demo"})
    if is_trusted:
        await trust_all(server)
    installed.set()
    await server.event("turn/completed")
    assert [given["tool_input"] for given in recorded(rig)] == ([{"command": "true"}] if is_trusted else [])
