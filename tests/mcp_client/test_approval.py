import tomllib

import pytest

from appserver.testing import call, respond
from support.mcp_setup import TINY, mcp_items, stdio

ASKED = "mcpServer/elicitation/request"


async def touch(server, model, thread):
    model.will(respond(call("risky_touch", {"why": "because"}, "mcp__s")))
    [item] = mcp_items(await server.turn(thread))
    return item


async def test_only_a_yes_runs_a_tool_that_may_write(rig, model):
    rig.configure(tables=stdio("s", TINY))
    server = await rig.start()
    never = await touch(server, model, await server.thread())
    assert never["error"]["message"] == "MCP tool call requires approval, but approval policy is never"

    thread = await server.thread(approvalPolicy="on-request")
    for answer in ({"action": "decline"}, {"action": "cancel"}, {"action": "maybe"}):
        server.answer = lambda request, answer=answer: answer
        assert (await touch(server, model, thread))["status"] == "failed"
    assert not (rig.cwd / "touched").exists()
    meta = server.events(ASKED)[0]["_meta"]
    assert (meta["codex_approval_kind"], meta["tool_params"]) == ("mcp_tool_call", {"why": "because"})

    for meta in (None, {"persist": "session"}, {"persist": "session"}):
        server.answer = lambda request, meta=meta: {"action": "accept", "_meta": meta}
        assert (await touch(server, model, thread))["status"] == "completed"
    assert (rig.cwd / "touched").read_text() == "xxx"
    assert len(server.events(ASKED)) == 5


async def test_always_is_saved_for_other_threads(rig, model):
    rig.configure(tables=stdio("s", TINY))
    server = await rig.start()
    server.answer = lambda request: {"action": "accept", "_meta": {"persist": "always"}}
    await touch(server, model, await server.thread(approvalPolicy="on-request"))
    saved = tomllib.loads((rig.home / "config.toml").read_text())["mcp_servers"]["s"]
    assert saved["tools"] == {"risky.touch": {"approval_mode": "approve"}}
    assert (await touch(server, model, await server.thread()))["status"] == "completed"
    assert len(server.events(ASKED)) == 1


@pytest.mark.parametrize(("mode", "questions"), [("auto", 0), ("prompt", 1)])
async def test_the_mode_decides_for_a_tool_that_only_reads(rig, model, mode, questions):
    rig.configure(tables=stdio("s", TINY, extra=f'required = true\ndefault_tools_approval_mode = "{mode}"'))
    server = await rig.start()
    server.answer = lambda request: {"action": "accept"}
    model.will(respond(call("pid", {}, "mcp__s")))
    [item] = mcp_items(await server.turn(await server.thread(approvalPolicy="on-request")))
    assert (item["status"], len(server.events(ASKED))) == ("completed", questions)
