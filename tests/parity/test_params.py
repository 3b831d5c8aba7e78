"""Params that few clients send are acted on as in Codex."""

import json
import re
import sys
from pathlib import Path

import pytest

import appserver
from appserver.export.declarations import declarations
from appserver.protocol.errors import RpcError
from appserver.testing import call, respond
from appserver.testing.model import HttpReply
from appserver.testing.rig import APPSERVER
from support.exercised import DIFFERENCES
from support.history import write_rollout
from support.hook_setup import command, group, with_hooks
from support.mcp_setup import TINY, stdio
from support.plugins import skill, write
from support.reference import CODEX, REFERENCE, generated
from support.system import start_managed
from support.turns import ended, offered, prompt


def test_each_of_codexs_params_is_named_in_the_source_or_listed_as_without_effect():
    files = (path for path in Path(appserver.__file__).parent.rglob("*.py") if path.parent.name != "protocol")
    known = {name for path in files for name in re.findall(r'"(\w+)"', path.read_text())}
    table = DIFFERENCES.read_text().partition("## Params without effect")[2].partition("\n## ")[0]
    known.update(re.findall(r"`(\w+)`", table))
    refused = {each.method.name for each in declarations() if each.method.duty == "refuse"}
    schema = json.loads((generated("generate-json-schema", "--experimental") / "ClientRequest.json").read_text())
    params = {
        (method, field)
        for request in schema["oneOf"]
        if (method := request["properties"]["method"]["enum"][0]) not in refused
        for name in re.findall(r"#/definitions/(\w+)", str(request["properties"].get("params")))
        for field in schema["definitions"][name].get("properties", ())
    }
    assert ("turn/start", "input") in params
    assert [(method, field) for method, field in sorted(params) if field not in known] == []


async def test_a_selected_root_gives_its_skills_to_that_thread_and_its_forks(rig, server, model):
    write(rig.root, {"chosen/deep/zork/SKILL.md": skill("zork")})
    place = {"type": "environment", "environmentId": "local", "path": str(rig.root / "chosen")}
    thread = await server.thread(selectedCapabilityRoots=[{"id": "mine", "location": place}])
    await server.turn(thread)
    assert "zork" in prompt(model.requests[-1])
    await server.turn(await server.thread())
    assert "zork" not in prompt(model.requests[-1])
    await server.close()
    server = await rig.start()
    await server.turn((await server("thread/fork", {"threadId": thread}))["thread"]["id"], "use $zork")
    assert "The body of zork." in prompt(model.requests[-1])
    with pytest.raises(RpcError):
        await server.thread(selectedCapabilityRoots=[{"id": "mine", "location": place | {"path": "chosen"}}])


async def test_a_retained_tool_output_outlasts_a_compaction(server, model):
    thread = await server.thread()
    for count, (output, retain) in enumerate([("kept letter", True), ("lost letter", False)], 1):
        given = {"name": "mail", "output": output, "retain": retain}
        await server("turn/start", {"threadId": thread, "input": [], "toolOutput": given})
        await ended(server, thread, count)
    await server("thread/compact/start", {"threadId": thread})
    await ended(server, thread, 3)
    await server.turn(thread)
    sent = prompt(model.requests[-1])
    assert ("kept letter" in sent, "lost letter" in sent, '"retain"' in sent) == (True, False, False)


async def test_a_prediction_fork_repeats_its_sources_request(server, model):
    await server.turn(thread := await server.thread(config={"instructions": "Only the source was given this."}))
    fork = {"threadId": thread, "experimentalPredictionMode": True, "ephemeral": True, "excludeTurns": True}
    model.will(respond(call("create_goal", {"objective": "stray"})))
    await server.turn((await server("thread/fork", fork))["thread"]["id"])
    assert not server.events("thread/goal/updated")
    first, second, _ = model.requests
    for field in ("instructions", "tools", "prompt_cache_key"):
        assert second.get(field) == first.get(field), field
    for change, problem in (
        ({"ephemeral": False}, "requires `ephemeral: true`"),
        ({"lastTurnId": "x"}, "without a path or turn cutoff"),
        ({"model": "other"}, "configuration overrides"),
        ({"config": {"model": "other"}}, "configuration overrides"),
        ({"experimentalPredictionMode": False, "experimentalDisablePredictionMcp": True}, "Mode: true"),
    ):
        with pytest.raises(RpcError, match=problem):
            await server("thread/fork", fork | change)


async def test_a_client_that_resumes_hears_that_there_is_no_goal(rig, server):
    await server.turn(thread := await server.thread())
    await server.close()
    server = await rig.start()
    await server("thread/resume", {"threadId": thread})
    assert await server.event("thread/goal/cleared") == {"threadId": thread}


async def test_the_personality_none_takes_that_section_out_of_the_prompt(server, model):
    for personality in (None, "friendly", "pragmatic", "none"):
        await server.turn(await server.thread(model="gpt-5.5", personality=personality))
    assert ["# Personality" in json.dumps(request) for request in model.requests] == [True, True, True, False]


async def test_a_cyber_program_goes_to_openai_alone_for_one_turn(rig, model):
    rig.configure(f'openai_base_url = "{model.url}/v1"', "[features]\nenable_request_compression = false")
    # Codex tries a WebSocket first, and this makes it give up at once.
    model.routes["GET /v1/responses"] = HttpReply.of_json({}, 426)
    (rig.home / "auth.json").write_text('{"OPENAI_API_KEY": "sk-test"}')
    server = await rig.start()
    await server.turn(thread := await server.thread(modelProvider="openai"), cyberAccessProgram="daybreakBlue")
    await server.turn(thread)
    await server.turn(await server.thread(), cyberAccessProgram="daybreakBlue")
    assert [request.get("access_programs") for request in model.requests] == [{"cyber": "daybreak_blue"}, None, None]
    server = await rig.start("--disable", "api_key_cyber_access_programs")
    refused = await server.turn(await server.thread(modelProvider="openai"), cyberAccessProgram="daybreakBlue")
    assert "disabled for this API-key session" in refused["error"]["message"]


async def test_a_thread_can_opt_out_of_daybreak_propagation(rig):
    server, field = await rig.start("--enable", "daybreak_program_propagation"), "daybreakProgramPropagationEnrolled"
    enrolled = [(await server("thread/start", {field: asked}))["thread"][field] for asked in (None, True, False)]
    assert enrolled == [True, True, False]


async def test_a_selected_plugin_gives_its_servers_and_no_hooks_on_either_server(rig, model, server_command):
    files = {
        ".codex-plugin/plugin.json": '{"name": "kit"}',
        ".mcp.json": json.dumps({"mcpServers": {"s": {"command": sys.executable, "args": [TINY], "required": True}}}),
        "hooks/hooks.json": json.dumps({"hooks": {"UserPromptSubmit": [group(command("true"))]}}),
    }
    write(folder := rig.root / "chosen é", files)
    server = await rig.start(command=[CODEX] if server_command == REFERENCE else None)
    place = {"type": "environment", "environmentId": "local", "path": str(folder)}
    await server.turn(await server.thread())
    await server.turn(thread := await server.thread(selectedCapabilityRoots=[{"id": "mine@x", "location": place}]))
    assert not server.events("hook/started")
    await server.close()
    other = await rig.start(command=APPSERVER if server_command == REFERENCE else [CODEX])
    rig.servers.remove(other)
    await other("thread/resume", {"threadId": thread})
    await other.turn(thread)
    # Codex does not record which servers were selected, so we start none in its threads.
    is_recorded = server_command != REFERENCE
    assert ["mcp__s" in offered(request) for request in model.requests] == [False, True, is_recorded]
    statuses = (await other("mcpServerStatus/list", {"threadId": thread}))["data"]
    assert [(each["name"], each["pluginId"]) for each in statuses] == [("s", "mine@x")] * is_recorded
    assert is_recorded or str(folder) in (await other.event("warning", threadId=thread))["message"]


@pytest.mark.differs("our own format")
async def test_roots_that_the_first_release_stored_still_give_their_skills(rig, server, model):
    write(rig.root, {"chosen/zork/SKILL.md": skill("zork")})
    thread, _ = write_rollout(rig, appserver={"version": 1, "origin": {"skill_roots": [str(rig.root / "chosen")]}})
    await server("thread/resume", {"threadId": thread})
    await server.turn(thread)
    assert "zork" in prompt(model.requests[-1])


@pytest.mark.parametrize("name", ["gpt-6-sol", pytest.param("scripted", marks=pytest.mark.differs("for every model"))])
async def test_a_prediction_fork_can_do_without_mcp_servers(rig, model, name):
    rig.configure(tables=stdio("s", TINY))
    server = await rig.start()
    await server.turn(thread := await server.thread(model=name))
    fork = {"threadId": thread, "experimentalPredictionMode": True, "ephemeral": True, "excludeTurns": True}
    for disabled, servers in ((False, ["s"]), (True, [])):
        forked = (await server("thread/fork", fork | {"experimentalDisablePredictionMcp": disabled}))["thread"]["id"]
        await server.turn(forked)
        assert model.requests[-1].get("tools") == model.requests[0].get("tools")
        assert "mcp__s" in json.dumps(model.requests[-1])
        assert [
            each["name"] for each in (await server("mcpServerStatus/list", {"threadId": forked}))["data"]
        ] == servers


@pytest.mark.differs("a selected folder comes from no allowed marketplace")
async def test_a_selected_plugin_starts_no_server_where_marketplaces_are_restricted(rig):
    servers = json.dumps({"mcpServers": {"s": {"command": sys.executable, "args": [TINY]}}})
    write(rig.cwd, {".codex-plugin/plugin.json": '{"name": "kit"}', ".mcp.json": servers})
    root = {"id": "mine", "location": {"type": "environment", "environmentId": "local", "path": str(rig.cwd)}}
    for restricted, count in (("false", 1), ("true", 0)):
        server = await start_managed(rig, requirements=f"[marketplaces]\nrestrict_to_allowed_sources = {restricted}")
        thread = await server.thread(selectedCapabilityRoots=[root])
        assert len((await server("mcpServerStatus/list", {"threadId": thread}))["data"]) == count


async def test_a_service_name_and_a_multi_agent_mode_change_no_request(server, model):
    for params in ({}, {"serviceName": "zork", "multiAgentMode": "proactive"}):
        await server.turn(await server.thread(**params))
    plain, tagged = (
        [request["tools"], [item.get("content") for item in request["input"]]] for request in model.requests
    )
    assert plain == tagged
    assert "zork" not in str(model.received)


async def test_a_search_can_include_attached_forks(server):
    await server.turn(thread := await server.thread(), "zork")
    attached = (await server("thread/fork", {"threadId": thread, "attachToSource": True}))["thread"]["id"]
    await server.turn(attached, "zork again")
    for included, expected in ((False, {thread}), (True, {thread, attached})):
        params = {"searchTerm": "zork", "includeAttachedThreads": included}
        assert {each["thread"]["id"] for each in (await server("thread/search", params))["data"]} == expected
        assert {each["id"] for each in (await server("thread/list", params))["data"]} == expected


async def test_the_source_of_a_session_picks_its_start_hook(rig, model):
    server = await with_hooks(rig, SessionStart=[group(command("echo zork"), matcher="clear")])
    for source in (None, "clear"):
        await server.turn(await server.thread(sessionStartSource=source))
    assert ["zork" in prompt(request) for request in model.requests] == [False, True]
