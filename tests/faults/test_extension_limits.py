"""The stated limits of skills, plugins and apps, under the cap on memory."""

import gzip
import os
import random
import tarfile

import pytest

from appserver.testing import HttpReply, call, respond
from support.chatgpt import HostedApps, app_tool
from support.limits import MARKS, MEMORY_CAP, Capped, huge
from support.mcp_setup import TINY, mcp_items, stdio, use
from support.plugins import HOOKS, marketplace, plugin_files, skill, stand_in, write

pytestmark = MARKS
FOR_DEMO = {"remoteMarketplaceName": "openai-curated-remote", "pluginName": "plugins~demo"}


@pytest.fixture
async def signed_in(rig, service):
    return Capped(await rig.start(env=service.env))


def header(name, size=0):
    member = tarfile.TarInfo(name)
    member.size = size
    return member.tobuf()


async def test_a_search_for_skills_stops_and_keeps_what_it_found(rig, server):
    write(rig.home / "skills", {"near/SKILL.md": skill("near")})
    for outer in range(101):
        os.mkdir(folder := rig.home / f"skills/{outer}")
        for inner in range(200):
            os.mkdir(f"{folder}/{inner}")
    with Capped(server).quickly():
        [listed] = (await server("skills/list", {}))["data"]
    assert ["20000 folders" in each["message"] for each in listed["errors"]] == [True]
    assert "near" in [each["name"] for each in listed["skills"]]


async def test_bundles(rig, service, signed_in):
    ten_mebibytes = header("part", 10 << 20) + bytes(10 << 20)
    for packed, limit in (
        (bytes((50 << 20) + 1), "50 MiB"),
        (gzip.compress(header("big", 2 * MEMORY_CAP)), "250 MiB"),
        (gzip.compress(ten_mebibytes * 26, 1), "250 MiB"),
        (gzip.compress(header("a/" * 101 + "a")), "100 levels"),
    ):
        service.offer("demo", packed)
        await signed_in.refuses(limit, signed_in.server("plugin/install", FOR_DEMO))
    assert (service.installed, os.listdir(rig.home / "plugins")) == ({}, [])


async def test_a_plugin_to_share(rig, signed_in):
    folder = write(rig.user / "demo", plugin_files("demo"))
    share = {"pluginPath": str(folder)}
    huge(folder / "big")
    await signed_in.refuses("250 MiB", signed_in.server("plugin/share/save", share))
    (folder / "big").write_bytes(random.Random(1).randbytes(51 << 20))
    await signed_in.refuses("52428800", signed_in.server("plugin/share/save", share))


async def test_lists_from_the_backend_that_never_end(service, signed_in):
    service.route("GET /ps/plugins/installed", {"plugins": [], "pagination": {"next_page_token": "more"}})
    service.route("GET /connectors/directory/list", {"apps": [], "nextToken": "more"})
    HostedApps(service.chatgpt)
    await signed_in.refuses("200 pages", signed_in.server("plugin/reconcile", {}))
    await signed_in.refuses("200 pages", signed_in.server("app/list", {}))


async def test_the_tools_of_apps_and_a_file_for_one(rig, model, service, signed_in):
    server, attach = signed_in.server, app_tool("mail", "attach", {"openai/fileParams": ["text"]}, readOnlyHint=True)
    hosted = HostedApps(service.chatgpt, attach)
    await server("app/installed", {})
    model.will(respond(call("_attach", {"text": huge(rig.cwd / "big")}, "mcp__codex_apps__mail")))
    approved = {"features.apps": True, "apps.mail.default_tools_approval_mode": "approve"}
    await signed_in.names("100 MiB", server.turn(await server.thread(config=approved)))
    hosted.tools = [{"name": str(number)} for number in range(10_001)]
    await signed_in.refuses("10000 entries", server("app/installed", {"forceRefresh": True}))


async def test_a_search_for_plugins(rig, server):
    marketplace(rig.user, *({"name": f"demo{number}", "source": "./none"} for number in range(150)))
    with Capped(server).quickly():
        found = await server("plugin/search", {"searchTerm": "demo", "limit": 1000})
    assert len(found["data"]) == 100


async def test_a_plugin_with_hooks_that_has_grown(rig, server):
    shop = marketplace(rig.user, "demo")
    write(rig.user / "plugins/demo", {"hooks/hooks.json": HOOKS})
    await server("plugin/install", {"marketplacePath": shop, "pluginName": "demo"})
    huge(rig.home / "plugins/cache/shop/demo/1.0.0/big")
    await Capped(server).names("4 GiB", server("hooks/list", {}))


async def test_a_long_result_is_cut_in_history(rig, model):
    rig.configure(tables=stdio("s", TINY))
    capped = Capped(server := await rig.start())
    model.will(respond(call("say", {"text": "x", "times": 32 << 20}, "mcp__s")))
    with capped.quickly():
        [item] = mcp_items(await server.turn(await server.thread()))
    assert 1 << 19 < len(item["result"]["content"][0]["text"]) < (1 << 20) + 1000


@pytest.mark.parametrize("kind", ["text/event-stream", "application/json"])
async def test_an_mcp_servers_answer_over_http(rig, model, kind):
    def answer(request):
        if "id" not in (asked := request.json):
            return HttpReply(b"", 202, {})
        if asked["method"] == "tools/call":
            packed = gzip.compress(b"data: ") + gzip.compress(b"x" * 2**24) * 80
            return HttpReply(packed, headers={"content-type": kind, "content-encoding": "gzip"})
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
        known = asked["method"] == "initialize"
        outcome = {"result": hello} if known else {"error": {"code": -32601, "message": "unknown"}}
        return HttpReply.of_json({"jsonrpc": "2.0", "id": asked["id"], **outcome})

    model.routes["POST /mcp"] = answer
    rig.configure(tables=f'[mcp_servers.s]\nurl = "{model.url}/mcp"\nrequired = true')
    thread = await (server := await rig.start()).thread()
    await Capped(server).refuses("64 MiB|67108864", use(server, thread, "say"))


async def test_oauth_metadata_that_claims_to_be_events(rig, model):
    headers = {"content-type": "text/event-stream", "content-encoding": "gzip"}
    endless = HttpReply(gzip.compress(b"x" * 2**24) * 80, headers=headers)
    model.routes["GET /.well-known/oauth-protected-resource/mcp"] = endless
    rig.configure(tables=f'[mcp_servers.s]\nurl = "{model.url}/mcp"')
    capped = Capped(await rig.start())
    await capped.refuses("64 MiB", capped.server("mcpServer/oauth/login", {"name": "s"}))


async def test_an_npm_package(rig):
    capped = Capped(await rig.start(env=stand_in(rig, "npm", f"ln {rig.root}/packed demo.tgz")))
    shop = marketplace(rig.user, {"name": "demo", "source": {"source": "npm", "package": "demo"}})
    named = {"marketplacePath": shop, "pluginName": "demo"}
    (rig.root / "packed").write_bytes(gzip.compress(header("big", 2 * MEMORY_CAP)))
    await capped.refuses("250 MiB", capped.server("plugin/install", named))
    huge(rig.root / "packed")
    await capped.refuses(" 50 MiB", capped.server("plugin/install", named))
