import asyncio
import json
import os
import tomllib

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import call, respond, text
from appserver.testing.model import HttpReply
from support import hook_setup
from support.chatgpt import ACCOUNT_ID, HostedApps, app_tool, sign_in
from support.mcp_setup import SAMPLE, mcp_items, offered, stdio
from support.plugins import run
from support.system import start_managed

ASKED = "mcpServer/elicitation/request"
MAIL, PANEL = "mcp__codex_apps__mail", "ui://mail/panel"
SAFE = {"readOnlyHint": True, "destructiveHint": False, "openWorldHint": False}
APPROVED = '[apps.mail]\ndefault_tools_approval_mode = "approve"'


@pytest.fixture
def hosted(rig):
    send, read = app_tool("mail", "send", {"ui": {"resourceUri": PANEL}}), app_tool("mail", "read", **SAFE)
    return HostedApps(sign_in(rig), send, read)


async def start(rig, hosted, tables=""):
    """A server that has listed the tools."""
    rig.configure(tables=f"[features]\napps = true\nplugins = false\n{tables}")
    server = await rig.start(env=hosted.chatgpt.env)
    await server("app/installed", {"forceRefresh": True})
    return server


async def use(server, model, thread, name, *then, **arguments):
    model.will(respond(call(name, arguments, MAIL)), *then)
    [item] = mcp_items(await server.turn(thread))
    return item


async def test_the_model_calls_an_app_with_the_users_approval(rig, hosted, model):
    server = await start(rig, hosted)
    server.answer = lambda request: {"action": "decline"}
    thread = await server.thread(approvalPolicy="on-request")
    assert (await use(server, model, thread, "_send"))["status"] == "failed"
    assert (offered(model.requests[0]), hosted.asked("tools/call")) == ({MAIL: ["_read", "_send"]}, [])

    server.answer = lambda request: {"action": "accept", "_meta": {"persist": "always"}}
    item = await use(server, model, thread, "_send", text="hi")
    context = {"connectorId": "mail", "linkId": "link-mail", "resourceUri": PANEL, "appName": "Mail"}
    assert (item["server"], item["tool"], item["status"]) == ("codex_apps", "mail_send", "completed")
    assert item["appContext"] == context | {"actionName": "send"}
    [sent], asked = hosted.asked("tools/call"), server.events(ASKED)[-1]
    assert (sent["name"], sent["arguments"]) == ("mail_send", {"text": "hi"})
    assert {"call_id": item["id"], "resource_uri": "/mail/link-mail/send"}.items() <= sent["_meta"][
        "_codex_apps"
    ].items()
    assert asked["message"] == 'Allow Mail to run tool "mail_send"?'
    assert {"source": "connector", "connector_id": "mail", "tool_title": "send"}.items() <= asked["_meta"].items()
    assert "done" in str(model.tool_outputs()[-1])

    saved = tomllib.loads((rig.home / "config.toml").read_text())["apps"]
    assert saved == {"mail": {"tools": {"mail_send": {"approval_mode": "approve"}}}}
    assert (await use(server, model, await server.thread(), "_send"))["status"] == "completed"
    [status] = (await server("mcpServerStatus/list", {"threadId": thread}))["data"]
    assert (status["name"], status["runtimeStatus"]) == ("codex_apps", "connected")
    assert sorted(status["tools"]) == ["mail_read", "mail_send"]


async def test_the_configuration_decides_what_is_offered_and_callable(rig, hosted, model):
    hosted.tools += [app_tool(app, "go") for app in ("off", "risky", "allowed", "picked")]
    hosted.tools += [app_tool("picked", "stop", **SAFE), app_tool("omitted", "go", **SAFE)]
    hosted.tools += [app_tool("hidden", "go", {"ui": {"visibility": ["app"]}}, **SAFE)]
    hosted.tools += [{"name": "of_no_app", "inputSchema": {"type": "object"}}]
    tables = """[apps]
        _default.destructive_enabled = false
        off = {enabled = false, tools.off_go.enabled = true}
        allowed.destructive_enabled = true
        picked = {default_tools_enabled = false, tools.go.enabled = true}
        omitted.omit_tools_from = ["direct"]"""
    server = await start(rig, hosted, tables)
    await server.turn(await server.thread())
    namespaces = {f"mcp__codex_apps__{app}": ["_go"] for app in ("allowed", "picked")}
    assert offered(model.requests[0]) == namespaces | {MAIL: ["_read"]}
    apps = (await server("app/installed", {}))["apps"]
    assert [app["id"] for app in apps if not app["enabled"]] == ["off"]
    assert [app["id"] for app in apps if not app["callable"]] == ["hidden", "off", "risky"]


async def test_the_nearest_approval_mode_counts(rig, hosted, model):
    tables = """[apps.mail]
        default_tools_approval_mode = "prompt"
        links.link-mail.default_tools_approval_mode = "approve"
        tools.read.approval_mode = "prompt" """
    server = await start(rig, hosted, tables)
    thread = await server.thread()
    assert [(await use(server, model, thread, name))["status"] for name in ("_send", "_read")] == [
        "completed",
        "failed",
    ]


async def test_an_app_may_have_its_own_reviewer(rig, hosted, model):
    server = await start(rig, hosted, '[apps.mail]\napprovals_reviewer = "auto_review"')
    verdict = {"outcome": "deny", "risk_level": "high", "user_authorization": "low", "rationale": "no"}
    thread = await server.thread(approvalPolicy="on-request")
    assert (await use(server, model, thread, "_send", respond(text(json.dumps(verdict)))))["status"] == "failed"
    [review] = server.events("item/autoApprovalReview/completed")
    assert (review["action"]["connectorId"], server.events(ASKED), hosted.asked("tools/call")) == ("mail", [], [])


async def test_hooks_know_a_tool_by_its_app_and_action(rig, hosted, model):
    hook_setup.declare(rig, PreToolUse=[hook_setup.group(hook_setup.recorder(rig), matcher=f"{MAIL}__read")])
    await hook_setup.trust_all(server := await start(rig, hosted))
    await use(server, model, await server.thread(), "_read")
    assert [given["tool_name"] for given in hook_setup.recorded(rig)] == [f"{MAIL}__read"]


async def test_a_tool_for_several_accounts_needs_to_be_told_which(rig, hosted, model):
    hosted.tools = [app_tool("mail", "get", {"_codex_apps": {"requires_explicit_link_id": True}}, **SAFE)]
    server = await start(rig, hosted)
    thread = await server.thread()
    assert "link_id" in (await use(server, model, thread, "_get"))["error"]["message"]
    assert (await use(server, model, thread, "_get", link_id="work"))["appContext"]["linkId"] == "work"


async def test_the_user_is_asked_to_sign_in_to_an_app_that_refuses_them(rig, hosted, model):
    failure = {"is_auth_failure": True, "connector_id": "mail", "install_url": "https://example.com/elsewhere"}
    hosted.result |= {"isError": True, "_meta": {"_codex_apps": {"connector_auth_failure": failure}}}
    server = await start(rig, hosted)
    server.answer = lambda request: {"action": "accept"}
    await use(server, model, await server.thread(approvalPolicy="on-request"), "_read")
    [asked] = server.events(ASKED)
    assert (asked["mode"], asked["url"]) == ("url", "https://chatgpt.com/apps/mail/mail")
    assert "Retry" in str(model.tool_outputs()[-1])


@pytest.fixture
def uploads(hosted, model):
    attach = app_tool("mail", "attach", {"openai/fileParams": ["file"]}, **SAFE)
    fields = {name: {"type": "string"} for name in ("download_url", "file_id", "file_name")}
    attach["inputSchema"]["properties"] = {
        "file": {"type": "object", "properties": fields, "additionalProperties": False}
    }
    hosted.tools = [attach]
    stored = {"status": "success", "download_url": f"{model.url}/stored", "mime_type": "text/plain"}
    hosted.chatgpt.route("POST /files", {"file_id": "file-1", "upload_url": f"{model.url}/slot"})
    hosted.chatgpt.route("POST /files/file-1/uploaded", stored)
    model.routes["PUT /slot"] = HttpReply(b"", 201, {})
    return lambda: hosted.chatgpt.received("PUT /slot")


async def test_a_file_argument_is_uploaded(rig, hosted, model, uploads):
    (rig.cwd / "note.txt").write_text("hello")
    server = await start(rig, hosted, APPROVED)
    await use(server, model, await server.thread(), "_attach", file=str(rig.cwd / "note.txt"))
    [group] = [each for each in model.requests[0]["tools"] if each.get("name") == MAIL]
    assert group["tools"][0]["parameters"]["properties"]["file"]["type"] == "string"
    assert [(each.body, each.headers.get("authorization")) for each in uploads()] == [(b"hello", None)]
    file = {"download_url": f"{model.url}/stored", "file_id": "file-1", "file_name": "note.txt"}
    assert hosted.asked("tools/call")[0]["arguments"] == {"file": file}


@pytest.mark.differs("Codex uploads for a read-only tool without asking")
@pytest.mark.parametrize("tables", ["", '[apps.mail]\ndefault_tools_approval_mode = "writes"'])
async def test_a_read_only_tool_uploads_nothing_without_approval(rig, hosted, model, uploads, tables):
    (rig.cwd / "note.txt").write_text("hello")
    (rig.cwd / "link").symlink_to("note.txt")
    server = await start(rig, hosted, tables)
    assert (await use(server, model, await server.thread(), "_attach", file="note.txt"))["status"] == "failed"
    server.answer = lambda request: {"action": "decline"}
    thread = await server.thread(approvalPolicy="on-request")
    assert (await use(server, model, thread, "_attach"))["status"] == "completed"
    assert (await use(server, model, thread, "_attach", file=["link"]))["status"] == "failed"
    assert "failed to upload" in (await use(server, model, thread, "_attach", file="a\0b"))["error"]["message"]
    [asked] = server.events(ASKED)
    assert asked["message"] == f'Allow Mail to run tool "mail_attach" and upload {rig.cwd}/note.txt?'
    assert (uploads(), hosted.chatgpt.received("POST /files")) == ([], [])

    server.answer = lambda request: {"action": "accept"}
    await use(server, model, thread, "_attach", file="note.txt")
    assert [each.body for each in uploads()] == [b"hello"]


@pytest.mark.differs("Codex remembers an approval for the tool, whatever it uploads")
@pytest.mark.parametrize("persist", ["session", "always"])
async def test_no_earlier_approval_covers_an_upload(rig, hosted, model, uploads, persist):
    hosted.tools[0]["annotations"] = {}
    (rig.cwd / "note.txt").write_text("hello")
    server = await start(rig, hosted)
    server.answer = lambda request: {"action": "accept", "_meta": {"persist": persist}}
    thread = await server.thread(approvalPolicy="on-request")
    for arguments in ({}, {}, {"file": "note.txt"}, {"file": "note.txt"}):
        assert (await use(server, model, thread, "_attach", **arguments))["status"] == "completed"
    assert [each["_meta"].get("persist") for each in server.events(ASKED)] == [["session"], None, None]
    assert (await use(server, model, await server.thread(), "_attach", file="note.txt"))["status"] == "failed"
    assert len(uploads()) == 2


@pytest.mark.differs("the sandbox hides auth.json, and a file is held in memory")
async def test_a_hidden_or_huge_file_is_not_uploaded(rig, hosted, model, uploads):
    with (rig.cwd / "huge").open("wb") as file:
        file.truncate((100 << 20) + 1)
    server = await start(rig, hosted, APPROVED)
    thread = await server.thread()
    for path, cause in ((rig.home / "auth.json", "the sandbox denies"), ("huge", "100 MiB"), ("none", "No such file")):
        assert cause in (await use(server, model, thread, "_attach", file=str(path)))["error"]["message"]
    assert (uploads(), hosted.asked("tools/call")) == ([], [])


async def test_a_resource_is_read_for_an_app_or_for_the_call_that_showed_it(rig, hosted, model):
    server = await start(rig, hosted, '[apps.mail]\ndefault_tools_approval_mode = "approve"')
    thread = await server.thread()
    origin = (await use(server, model, thread, "_send"))["id"]

    async def read(**params):
        answer = await server("mcpServer/resource/read", {"server": "codex_apps", "uri": PANEL} | params)
        assert (answer["contents"][0]["text"], answer["originCallId"]) == ("<p>", params.get("originCallId"))
        return hosted.asked("resources/read")[-1]["_meta"]

    def selected(meta):
        return meta["x-codex-turn-metadata"]["mcp_request_meta"]

    assert selected(await read(connectorId="cal")) == {"selected_connector_ids": ["cal"]}
    meta = await read(target={"connectorId": "cal", "linkId": None})
    assert (meta["connector_id"], meta["link_id"]) == ("cal", None)
    of_origin = {"selected_connector_ids": ["mail"], "link_id": "link-mail"}
    assert selected(await read(threadId=thread, originCallId=origin, connectorId="cal")) == of_origin
    for params, problem in (
        ({"originCallId": origin}, "originCallId requires threadId"),
        ({"threadId": thread, "originCallId": "other"}, "was not found"),
        ({"threadId": thread, "originCallId": origin, "uri": "ui://other"}, "does not match the requested resource"),
        ({"target": {"connectorId": "mail", "linkId": ""}}, "a real linkId or null"),
        ({"_meta": {"link_id": "x"}}, "reserved resource read metadata key: link_id"),
    ):
        with pytest.raises(RpcError, match=problem):
            await read(**params)

    await server.close()
    server = await rig.start(env=hosted.chatgpt.env)
    [stored] = mcp_items((await server("thread/resume", {"threadId": thread}))["thread"]["turns"][0])
    assert (stored["appContext"]["linkId"], stored["mcpAppResourceUri"]) == ("link-mail", PANEL)
    assert selected(await read(threadId=thread, originCallId=origin)) == of_origin


@pytest.mark.differs("Codex sends the token to an MCP server only on OpenAI's own hosts")
async def test_the_token_is_refreshed_and_goes_only_to_the_users_backend(rig, hosted, model):
    server = await start(rig, hosted)
    hosted.chatgpt.access_tokens.clear()
    elsewhere = {"chatgpt_base_url": f"{model.url}/other", "mcp_servers.codex_apps.url": f"{model.url}/other"}
    assert (await use(server, model, await server.thread(config=elsewhere), "_read"))["status"] == "completed"
    assert hosted.chatgpt.received(hosted.ENDPOINT)[-1].headers["chatgpt-account-id"] == ACCOUNT_ID
    assert not [each.path for each in model.received if each.path.startswith("/other")]


async def test_signing_out_takes_the_tools_away(rig, hosted, model):
    server = await start(rig, hosted)
    await server.turn(thread := await server.thread())
    await server("account/logout")
    await server.turn(thread)
    assert [list(offered(request)) for request in model.requests] == [[MAIL], []]
    assert (await server("mcpServerStatus/list", {}))["data"] == []


@pytest.mark.differs("the stored list is ours")
@pytest.mark.parametrize("change", ["logout", "key", "command", "removed", "replaced", "removed while stopped"])
async def test_the_stored_tools_go_with_their_account(rig, hosted, model, change):
    server, stored, auth = await start(rig, hosted), rig.home / "appserver/app-tools.json", rig.home / "auth.json"
    await use(server, model, thread := await server.thread(), "_read")
    assert "mail_read" in stored.read_text()
    hosted.tools = [app_tool("cal", "add")]
    if change == "logout":
        await server("account/logout")
    elif change == "key":
        await server("account/login/start", {"type": "apiKey", "apiKey": "key"})
    elif change == "command":
        await run(rig, *rig.command, "logout", env=hosted.chatgpt.env)
    else:
        if change == "removed while stopped":
            await server.close()
        auth.unlink()
        if change == "removed while stopped":
            server = await rig.start(env=hosted.chatgpt.env)
        elif change == "replaced":
            sign_in(rig, account_id="account-2")
        thread = await server.thread(config={"features.apps": change != "replaced"})
    assert not stored.exists()
    if change == "logout":
        HostedApps(sign_in(rig), *hosted.tools)
        assert [app["id"] for app in (await server("app/installed", {}))["apps"]] == ["cal"]
        await server.turn(thread)
        assert list(offered(model.requests[-1])) == ["mcp__codex_apps__cal"]


@pytest.mark.differs("the stored list is ours")
async def test_a_list_that_arrives_after_the_logout_is_not_stored(rig, hosted, model):
    server, route = await start(rig, hosted), "POST /backend/api/codex/ps/mcp"
    serve, is_asked, is_out = model.routes[route], asyncio.Event(), asyncio.Event()

    async def slowly(request):
        reply = serve(request)
        if request.json.get("method") == "tools/list":
            is_asked.set()
            await is_out.wait()
        return reply

    model.routes[route] = slowly
    listing = asyncio.ensure_future(server("app/installed", {"forceRefresh": True}))
    await asyncio.wait_for(is_asked.wait(), 20)
    await server("account/logout")
    is_out.set()
    assert (await listing)["apps"] == []
    assert not (rig.home / "appserver/app-tools.json").exists()


@pytest.mark.differs("Codex connects as each thread opens")
async def test_a_turn_uses_the_stored_tools_of_its_account_and_never_waits_for_a_silent_backend(rig, hosted, model):
    await (await start(rig, hosted)).close()
    model.routes["POST /backend/api/codex/ps/mcp"] = lambda request: asyncio.Future()
    server = await rig.start(env=hosted.chatgpt.env)
    await server.turn(await server.thread())
    assert (list(offered(model.requests[0])), server.events("mcpServer/startupStatus/updated")) == ([MAIL], [])
    assert "app://mail" in str(model.requests[0]["input"])
    assert (rig.home / "appserver/app-tools.json").stat().st_mode & 0o777 == 0o600

    sign_in(rig, account_id="account-2")
    await server.turn(await server.thread())
    assert offered(model.requests[1]) == {}
    assert [each["status"] for each in server.events("mcpServer/startupStatus/updated")] == ["starting"]


async def test_a_thread_lists_the_tools_by_itself(rig, hosted, model):
    rig.configure(tables="[features]\napps = true\nplugins = false")
    server = await rig.start(env=hosted.chatgpt.env)
    thread = await server.thread()
    await server.event("mcpServer/startupStatus/updated", name="codex_apps", status="ready")
    await server.turn(thread)
    assert list(offered(model.requests[0])) == [MAIL]


@pytest.mark.differs("it looks at Python's imports")
@pytest.mark.parametrize("signed_in", [False, True])
async def test_nothing_is_loaded_or_asked_without_an_account_or_the_feature(rig, hosted, model, signed_in):
    rig.configure(tables=f"[features]\napps = {json.dumps(not signed_in)}")
    if not signed_in:
        (rig.home / "auth.json").write_text('{"OPENAI_API_KEY": "key"}')
    server = await rig.start(env={"PYTHONVERBOSE": "1"})
    await server.turn(await server.thread())
    imported = (rig.root / "stderr.log").read_text()
    assert ("appserver.agent.roster" in imported, "appserver.extensions" in imported) == (True, False)
    assert [each.path for each in model.received] == ["/v1/responses"]


async def test_a_model_that_searches_for_tools_has_to_find_those_of_apps(rig, hosted, model):
    hosted.tools.append(app_tool("cal", "add"))
    server = await start(rig, hosted, '[apps.cal]\nomit_tools_from = ["deferred"]')
    search = {"type": "tool_search_call", "call_id": "s", "execution": "client", "arguments": {"query": "read mail"}}
    model.will(
        respond([{"type": "response.output_item.done", "output_index": 0, "item": search}]),
        respond(call("_read", {}, MAIL)),
    )
    [item] = mcp_items(await server.turn(await server.thread(model="gpt-5.5")))
    assert (offered(model.requests[0]), item["status"]) == ({"mcp__codex_apps__cal": ["_add"]}, "completed")
    [found] = [each for each in model.requests[1]["input"] if each.get("type") == "tool_search_output"]
    assert "_read" in offered(found)[MAIL]


async def test_requirements_overrule_the_users_settings(rig, hosted, model):
    hosted.tools.append(app_tool("cal", "add"))
    rig.configure("features.apps = true", '[apps]\ncal.enabled = true\nmail.tools.mail_read.approval_mode = "approve"')
    requirements = '[apps]\ncal.enabled = false\nmail.tools.mail_read.approval_mode = "prompt"'
    server = await start_managed(rig, requirements=requirements)
    apps = (await server("app/installed", {"forceRefresh": True}))["apps"]
    assert [(app["id"], app["callable"]) for app in apps] == [("cal", False), ("mail", True)]
    assert (await use(server, model, await server.thread(), "_read"))["status"] == "failed"
    assert (list(offered(model.requests[0])), hosted.asked("tools/call")) == ([MAIL], [])


@pytest.mark.parametrize("allowed", ["", 'other.identity.command = "x"'])
async def test_a_list_of_allowed_servers_does_not_cover_apps(rig, hosted, model, allowed):
    rig.configure("features.apps = true")
    server = await start_managed(rig, requirements=f"[mcp_servers]\n{allowed}")
    await server("app/installed", {"forceRefresh": True})
    await server.turn(await server.thread())
    assert list(offered(model.requests[0])) == [MAIL]


@pytest.mark.differs("Codex offers apps to every provider")
@pytest.mark.parametrize("provider", ["", 'requires_openai_auth = true\nexperimental_bearer_token = "own"'])
async def test_a_provider_without_the_account_gets_no_apps_by_default(rig, hosted, model, provider):
    rig.configure(tables=provider)
    server = await rig.start(env={"PYTHONVERBOSE": "1"})
    await server("experimentalFeature/enablement/set", {"enablement": {"apps": True}})
    await server.turn(thread := await server.thread())
    assert "appserver.extensions" not in (rig.root / "stderr.log").read_text()
    assert [each.path for each in model.received] == ["/v1/responses"]

    await server("app/installed", {})
    await server("mcpServer/tool/call", {"threadId": thread, "server": "codex_apps", "tool": "mail_read"})
    model.will(respond(call("_read", {}, MAIL)))
    await server.turn(thread)
    assert ("app://mail" in str(model.requests), offered(model.requests[-1])) == (False, {})
    assert len(hosted.asked("tools/call")) == 1


async def test_a_provider_with_the_account_gets_apps_by_default(rig, hosted, model):
    rig.configure(tables="requires_openai_auth = true")
    server = await rig.start()
    await server("app/installed", {})
    await server.turn(await server.thread())
    assert list(offered(model.requests[0])) == [MAIL]


@pytest.mark.differs("Codex lets the model read the resources of apps")
async def test_the_models_resource_tools_do_not_reach_apps(rig, hosted, model):
    rig.configure(tables=stdio("s", SAMPLE))
    server, asked = await rig.start(), {"server": "codex_apps", "uri": PANEL}
    model.will(*(respond(call(name, asked)) for name in ("read_mcp_resource", "list_mcp_resources")))
    assert [item["status"] for item in mcp_items(await server.turn(await server.thread()))] == ["failed", "failed"]
    assert hosted.chatgpt.received(hosted.ENDPOINT) == []


@pytest.mark.differs("Codex sends the token to an MCP server only on OpenAI's own hosts")
async def test_the_token_follows_no_redirect_to_another_origin(rig, hosted, model):
    elsewhere = model.url.replace("127.0.0.1", "localhost")
    assert elsewhere != model.url
    model.routes["POST /backend/api/codex/ps/mcp"] = HttpReply(b"", 307, {"location": f"{elsewhere}/other"})
    with pytest.raises(RpcError, match="failed to refresh"):
        await start(rig, hosted)
    assert not [each.path for each in model.received if each.path == "/other"]


@pytest.mark.differs("Codex reads a tool's settings under its name, or else its title")
async def test_a_lasting_approval_keeps_what_the_tools_title_sets(rig, hosted, model):
    server = await start(rig, hosted, "[apps.mail.tools]\nmail_send.approval_mode = 'approve'\nsend.enabled = false")
    await server.turn(await server.thread())
    assert offered(model.requests[0]) == {MAIL: ["_read"]}


@pytest.mark.differs("Codex uploads any file")
@pytest.mark.parametrize("sandbox", ["read-only", "danger-full-access"])
async def test_credentials_are_never_uploaded(rig, hosted, model, uploads, sandbox):
    (rig.cwd / "link").symlink_to(rig.home / "auth.json")
    server = await start(rig, hosted, APPROVED)
    thread = await server.thread(sandbox=sandbox)
    for path in ("link", "/proc/self/environ"):
        item = await use(server, model, thread, "_attach", file=path)
        assert (item["status"], uploads()) == ("failed", [])
        assert "denies" in item["error"]["message"]


@pytest.mark.differs("Codex uploads any file")
async def test_a_file_that_becomes_a_link_once_it_is_checked_is_not_followed(rig, hosted, model, uploads):
    server, is_done = await start(rig, hosted, APPROVED), False
    thread = await server.thread()

    def keep_swapping():
        while not is_done:
            (rig.cwd / "next").write_text("public")
            os.replace(rig.cwd / "next", rig.cwd / "note")
            (rig.cwd / "next").symlink_to(rig.home / "auth.json")
            os.replace(rig.cwd / "next", rig.cwd / "note")

    swapping = asyncio.create_task(asyncio.to_thread(keep_swapping))
    try:
        model.will(*(respond(call("_attach", {"file": "note"}, MAIL)) for _ in range(40)))
        assert len(mcp_items(await server.turn(thread))) == 40
    finally:
        is_done = True
        await swapping
    assert {each.body for each in uploads()} <= {b"public"}


@pytest.mark.parametrize("unread", ["apps._default.tools = 1", "profiles.old.apps.mail.destructive_enabled = 1"])
async def test_a_value_that_nothing_reads_refuses_no_turn(rig, server, unread):
    rig.configure(unread)
    assert (await server.turn(await server.thread()))["status"] == "completed"


async def test_a_wrong_restriction_is_refused(rig, server):
    for wrong in ("apps._default.destructive_enabled = 0", 'profile = "p"\nprofiles.p.apps.mail.tools = 1'):
        rig.configure(wrong)
        with pytest.raises(RpcError, match="failed to load configuration"):
            await server.thread()
