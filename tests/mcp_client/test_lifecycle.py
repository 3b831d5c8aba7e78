"""Servers that are slow, noisy, dead or reconfigured."""

import os
import re
import sys
import time

import pytest

from appserver.extensions.mcp.naming import namespaces, tool_names
from appserver.protocol.errors import RpcError
from appserver.testing import call, respond
from support.hook_setup import group, recorded, recorder, with_hooks
from support.mcp_setup import TINY, ends, mcp_items, offered, stdio, use

STATUS = "mcpServer/startupStatus/updated"


async def test_broken_servers_do_not_hold_up_a_turn(rig, model):
    broken = stdio("silent", TINY, "silent", extra="") + stdio("missing", command="/no/such/program", extra="")
    rig.configure(tables=stdio("s", TINY, "noisy") + broken)
    server = await rig.start()
    thread = await server.thread()
    assert "No such file" in (await server.event(STATUS, name="missing", status="failed"))["error"]
    await server.event(STATUS, name="s", status="ready")
    model.will(respond(call("say", {"text": "heard"}, "mcp__s")))
    started = time.monotonic()
    assert (await server.turn(thread))["status"] == "completed"
    assert time.monotonic() - started < 10
    assert list(offered(model.requests[0])) == ["mcp__s"]
    assert "heard" in str(model.tool_outputs())


@pytest.mark.differs("our own limits and messages")
async def test_floods_and_bad_settings_are_contained(rig):
    floods = stdio("lines", "{x", command="yes", extra="") + stdio("endless", "/dev/zero", command="cat", extra="")
    rig.configure(tables=stdio("s", TINY) + floods + '[mcp_servers.bad]\nurl = "http://[x"')
    server = await rig.start()
    thread = await server.thread()
    assert "more than 64 MiB" in (await server.event(STATUS, name="endless", status="failed"))["error"]
    assert len(await use(server, thread, "say", text="é" * 1_000_000)) == 1_000_000
    started = time.monotonic()
    for _ in range(100):
        await use(server, thread, "pid")
    assert time.monotonic() - started < 5
    [bad] = (await server("mcpServerStatus/list", {"serverName": "bad"}))["data"]
    assert "its configuration is not valid" in bad["toolsError"]


async def test_the_grace_for_an_optional_server_can_be_longer(rig, model):
    late = stdio("s", "-c", f"sleep 2.5; exec {sys.executable} {TINY}", command="/bin/sh", extra="")
    rig.configure("mcp_optional_startup_grace_ms = 20000", late)
    server = await rig.start()
    await server.turn(await server.thread())
    assert list(offered(model.requests[0])) == ["mcp__s"]


async def test_no_thread_opens_without_its_required_servers(rig, server):
    await server.turn(stored := await server.thread())
    await server.close()
    rig.configure(tables=stdio("s", command="/no/such/program"))
    server = await rig.start()
    openings = {"thread/start": {}, "thread/fork": {"threadId": stored}, "thread/resume": {"threadId": stored}}
    for method, params in [*openings.items()] * 2:
        with pytest.raises(RpcError, match=r"required MCP servers failed to initialize: s: .*No such file"):
            await server(method, params)
    assert (len(list(rig.home.rglob("rollout-*"))), server.events("thread/started")) == (1, [])

    rig.configure(tables=stdio("s", "-c", f"echo >> {rig.root}/starts; exec {sys.executable} {TINY}", command="sh"))
    for method, params in openings.items():
        thread = (await server(method, params))["thread"]["id"]
        await use(server, thread, "pid")
        await server.event(STATUS, threadId=thread, status="ready")
    assert (rig.root / "starts").read_text() == "\n" * 3


async def test_a_thread_that_cannot_open_leaves_no_server_running(rig):
    healthy = stdio("s", "-c", f"echo $$ > {rig.root}/pid; exec {sys.executable} {TINY}", command="sh")
    rig.configure(tables=healthy + stdio("t", "-c", f"until [ -s {rig.root}/pid ]; do sleep 0.05; done", command="sh"))
    server = await rig.start()
    with pytest.raises(RpcError, match="required MCP servers failed to initialize: t: "):
        await server.thread()
    await ends((rig.root / "pid").read_text().strip())


@pytest.mark.differs("Codex checks required servers only when a thread opens")
async def test_a_required_server_that_fails_later_fails_the_turn_until_it_is_put_right(rig, server, model):
    thread = await server.thread()
    rig.configure(tables=stdio("s", TINY, "silent", extra="required = true\nstartup_timeout_sec = 0.2"))
    message = (await server.turn(thread))["error"]["message"]
    assert "required MCP servers failed to initialize: s: " in message
    assert "timed out after 0.2 seconds" in message
    assert not model.requests
    rig.configure(tables=stdio("s", TINY))
    assert (await server.turn(thread))["status"] == "completed"


async def test_a_configuration_that_breaks_during_a_turn_does_not_end_it(rig, model):
    def half_saved(request):
        (rig.home / "config.toml").write_text("[mcp_servers")
        return respond(call("pid", {}, "mcp__s"))

    rig.configure(tables=stdio("s", TINY))
    server = await with_hooks(rig, Stop=[group(recorder(rig))])
    model.will(half_saved)
    turn = await server.turn(await server.thread())
    assert (turn["status"], mcp_items(turn)[0]["status"], len(recorded(rig))) == ("completed", "completed", 1)


async def test_tools_that_are_omitted_from_the_model_still_take_direct_calls(rig, model):
    omitted = {"s": '["direct"]', "t": '["deferred", "code_mode"]'}
    rig.configure(
        tables="".join(stdio(n, TINY, extra=f"required = true\nomit_tools_from = {v}") for n, v in omitted.items())
    )
    server = await rig.start()
    await server.turn(thread := await server.thread())
    assert list(offered(model.requests[0])) == ["mcp__t"]
    assert await use(server, thread, "say", text="here") == "here"


@pytest.mark.differs("Codex does not say why a server stopped")
async def test_a_server_that_dies_starts_again_on_the_next_use(rig, model):
    rig.configure(tables=stdio("s", TINY))
    server = await rig.start()
    thread = await server.thread()
    first = await use(server, thread, "pid")
    model.will(respond(call("die", {}, "mcp__s")), respond(call("pid", {}, "mcp__s")))
    died, revived = mcp_items(await server.turn(thread))
    assert died["error"]["message"] == "MCP client for `s` stopped: it exited with code 1: out of luck"
    second = revived["result"]["content"][0]["text"]
    assert second != first

    since = len(server.log)
    os.kill(int(second), 9)
    await server.event(STATUS, since, status="failed")
    assert await use(server, thread, "pid") not in (first, second)


@pytest.mark.differs("Codex leaves an orphan when it is killed")
@pytest.mark.parametrize("ending", ["kill", "close"])
async def test_no_server_outlives_us(rig, ending):
    rig.configure(tables=stdio("s", TINY, "stubborn"))
    server = await rig.start()
    pid = await use(server, await server.thread(), "pid")
    await getattr(server, ending)()
    await ends(pid)


async def test_reload_reaches_a_running_thread(rig, model):
    rig.configure(tables=stdio("old", TINY))
    server = await rig.start()
    thread = await server.thread()
    old = await use(server, thread, "pid", name="old")
    rig.configure(tables=stdio("new", TINY, extra='required = true\nenabled_tools = ["pid", "risky.touch"]'))
    assert await server("config/mcpServer/reload") == {}
    await server.turn(thread)
    await server.event(STATUS, name="new", status="ready")
    assert offered(model.requests[-1]) == {"mcp__new": ["pid", "risky_touch"]}
    await ends(old)


async def test_status_without_a_thread(rig):
    rig.configure(tables=stdio("s", TINY) + stdio("t", command="/no/such/program", extra=""))
    server = await rig.start()
    healthy, broken = (await server("mcpServerStatus/list", {"detail": "toolsAndAuthOnly"}))["data"]
    assert (healthy["runtimeStatus"], sorted(healthy["tools"])) == (None, ["die", "pid", "risky.touch", "say"])
    assert "No such file" in broken["toolsError"]
    assert [each["name"] for each in (await server("mcpServerStatus/list", {"serverName": "t"}))["data"]] == ["t"]
    with pytest.raises(RpcError, match="invalid cursor: x"):
        await server("mcpServerStatus/list", {"cursor": "x"})


async def test_a_huge_result_is_cut_for_the_model_and_whole_for_a_direct_call(rig, model):
    rig.configure(tables=stdio("s", TINY))
    server = await rig.start()
    thread = await server.thread()
    assert len(await use(server, thread, "say", text="ab", times=1_500_000)) == 3_000_000
    model.will(respond(call("say", {"text": "ab", "times": 1_500_000}, "mcp__s")))
    [item] = mcp_items(await server.turn(thread))
    assert 5000 < len(str(model.tool_outputs())) < 60_000
    assert len(str(item)) < 1_200_000

    rig.configure(tables=stdio("s", TINY, extra="required = true\ntools.say.output_token_limit = 100"))
    model.will(respond(call("say", {"text": "ab", "times": 5000}, "mcp__s")))
    await server.turn(await server.thread())
    assert len(str(model.tool_outputs())) < 1000


def test_names_are_distinct_and_short():
    spaces = namespaces(["a-b", "a_b", "a.b", "x" * 90])
    assert spaces["a_b"] == "mcp__a_b"
    assert len(set(spaces.values())) == 4
    for space in spaces.values():
        joined = {f"{space}__{name}" for name in tool_names(space, ["y" * 80, "y" * 81, "é", "è", ""]).values()}
        assert len(joined) == 5
        assert all(len(name) <= 64 and name.isascii() and name.isidentifier() for name in joined)


@pytest.mark.differs("Codex keeps an idle thread loaded for longer")
async def test_servers_end_when_they_are_removed_or_their_thread_unloads(rig):
    rig.configure(tables=stdio("s", TINY, "stubborn"))
    server = await rig.start()
    left, kept = await server.thread(), await server.thread()
    pids = [await use(server, thread, "pid") for thread in (left, kept)]
    await server("thread/unsubscribe", {"threadId": left})
    await ends(pids[0])
    assert await use(server, kept, "pid") == pids[1]
    rig.configure()
    await server.turn(kept)
    await ends(pids[1])


async def test_a_server_without_a_handshake_asks_its_questions(rig):
    rig.configure(tables=stdio("s", TINY, "modern"))
    server = await rig.start()
    server.answer = lambda request: {"action": "accept", "content": {"colour": "red"}}
    assert await use(server, await server.thread(approvalPolicy="on-request"), "say") == "dark red"


@pytest.mark.differs("about Python's imports")
async def test_nothing_is_imported_until_it_is_configured(rig):
    async def imported():
        server = await rig.start(env={"PYTHONPROFILEIMPORTTIME": "1"})
        await server.turn(await server.thread())
        await server.close()
        return (rig.root / "stderr.log").read_text()

    assert not re.search(r"extensions\.(mcp|hooks)|auto_review|mcp_types", await imported())
    rig.configure(tables=stdio("s", TINY, extra="enabled = false"))
    assert "mcp_types" not in await imported()
    rig.configure(tables=stdio("s", TINY))
    assert "mcp_types" in await imported()
