"""Against a server that is built with the official SDK, and against the protocol's own reference server."""

import json

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import call, respond
from support.mcp_setup import SAMPLE, mcp_items, offered, stdio, use
from support.node import NODE, install
from support.turns import PNG

NS = "mcp__s"


async def test_status_direct_calls_and_model_calls(rig, model):
    extra = 'required = true\ndisabled_tools = ["grow"]\nenv_vars = ["PASSED"]\nenv = { SET = "1" }'
    rig.configure(tables=stdio("s", SAMPLE, extra=extra) + stdio("off", extra="enabled = false"))
    server = await rig.start(env={"PASSED": "yes", "OPENAI_API_KEY": "secret"})
    thread = await server.thread()
    await server.event("mcpServer/startupStatus/updated", name="s", status="starting", threadId=thread)
    await server.event("mcpServer/startupStatus/updated", name="s", status="ready")

    first = await server("mcpServerStatus/list", {"threadId": thread, "limit": 1})
    assert [(each["name"], each["runtimeStatus"]) for each in first["data"]] == [("off", "disabled")]
    [status] = (await server("mcpServerStatus/list", {"threadId": thread, "cursor": first["nextCursor"]}))["data"]
    assert (status["runtimeStatus"], status["authStatus"]) == ("connected", "unsupported")
    assert status["serverInfo"]["version"] == "1.2"
    assert status["tools"]["echo"]["description"] == "Say it back."
    assert "grow" not in status["tools"]
    assert [each["uri"] for each in status["resources"]] == ["note://greeting"]
    assert [each["uriTemplate"] for each in status["resourceTemplates"]] == ["note://by/{name}"]

    own = json.loads(await use(server, thread, "whoami"))
    assert own["cwd"] == str(rig.cwd)
    assert (own["env"]["PASSED"], own["env"]["SET"]) == ("yes", "1")
    assert "OPENAI_API_KEY" not in own["env"]
    with pytest.raises(RpcError, match="tool 'grow' is disabled for MCP server 's'"):
        await use(server, thread, "grow")
    with pytest.raises(RpcError, match="unknown MCP server 'nope'"):
        await use(server, thread, "echo", name="nope")
    read = await server("mcpServer/resource/read", {"threadId": thread, "server": "s", "uri": "note://greeting"})
    assert read["contents"] == [{"uri": "note://greeting", "mimeType": "text/plain", "text": "héllo"}]
    with pytest.raises(RpcError, match="Unknown resource") as refusal:
        await server("mcpServer/resource/read", {"threadId": thread, "server": "s", "uri": "x://y"})
    assert refusal.value.data == {"uri": "x://y"}

    model.will(
        respond(
            call("echo", {"text": "hi"}, NS),
            call("broken", {}, NS),
            call("list_mcp_resources", {}),
            call("list_mcp_resource_templates", {"server": "s"}),
            call("read_mcp_resource", {"server": "s", "uri": "note://by/ann"}),
        )
    )
    items = {item["tool"]: item for item in mcp_items(await server.turn(thread))}
    assert "echo" in offered(model.requests[0])[NS]
    assert "grow" not in offered(model.requests[0])[NS]
    assert (items["echo"]["status"], items["echo"]["result"]["structuredContent"]) == ("completed", {"result": "hi"})
    assert items["broken"]["status"] == "failed"
    expected = ('{"result":"hi"}', "Error executing tool", "note://greeting", "note://by/{name}", "for ann")
    assert all(text in str(output) for text, output in zip(expected, model.tool_outputs(), strict=True))


@pytest.mark.differs("Codex opens a session in which this server cannot ask questions")
async def test_progress_images_questions_timeouts_and_new_tools(rig, model):
    rig.configure(tables=stdio("s", SAMPLE, extra="required = true\ntool_timeout_sec = 2"))
    server = await rig.start()
    thread = await server.thread(approvalPolicy="on-request")
    model.will(respond(call("ask", {}, NS), call("picture", {}, NS), call("grow", {}, NS)))
    await server.begin(thread)
    question = await server.message("mcpServer/elicitation/request", serverName="s", mode="form")
    assert question["params"]["requestedSchema"]["required"] == ["colour"]
    server.reply(question, {"action": "accept", "content": {"colour": "teal"}})
    await server.event("turn/completed")
    colour, picture, _ = model.tool_outputs()
    assert colour == "teal"
    assert picture[1] == {"type": "input_image", "image_url": PNG}

    model.will(respond(call("slow", {"seconds": 600}, NS)))
    [item] = mcp_items(await server.turn(thread))
    assert "grown" in offered(model.requests[-1])[NS]
    assert (await server.event("item/mcpToolCall/progress", itemId=item["id"]))["message"] == "halfway"
    assert item["error"]["message"] == "timed out awaiting tools/call after 2s"

    since = len(server.log)
    model.will(respond(call("slow", {"seconds": 600}, NS)))
    turn = await server.begin(thread)
    await server.event("item/mcpToolCall/progress", since)
    assert await use(server, thread, "echo", text="meanwhile") == "meanwhile"
    await server("turn/interrupt", {"threadId": thread, "turnId": turn})
    assert (await server.event("turn/completed", since))["turn"]["status"] == "interrupted"
    assert server.events("item/completed", since)[-1]["item"]["status"] == "failed"

    await server.turn(thread, approvalPolicy="never")
    assert await use(server, thread, "ask") == "decline"


async def test_server_everything(rig, model):
    package = "@modelcontextprotocol/server-everything"
    script = install("server-everything", f"{package}@2026.8.31") / package / "dist" / "index.js"
    rig.configure(tables=stdio("s", str(script), "stdio", command=NODE))
    server = await rig.start()
    thread = await server.thread(sandbox="danger-full-access")
    assert await use(server, thread, "echo", message="é\u2028") == "Echo: é\u2028"
    [status] = (await server("mcpServerStatus/list", {"threadId": thread}))["data"]
    read = await server("mcpServer/resource/read", {"server": "s", "uri": status["resources"][0]["uri"]})
    assert read["contents"][0]["text"]

    model.will(respond(call("get_sum", {"a": 2, "b": 40}, NS), call("get_tiny_image", {}, NS)))
    assert [item["status"] for item in mcp_items(await server.turn(thread))] == ["completed"] * 2
    total, image = model.tool_outputs()
    assert "42" in str(total)
    assert any(part["type"] == "input_image" for part in image)

    await server.turn(thread, approvalPolicy="on-request")
    server.answer = lambda request: {"action": "accept", "content": {"name": "Ann"}}
    arguments = {"threadId": thread, "server": "s", "tool": "trigger-elicitation-request"}
    assert "Ann" in str(await server("mcpServer/tool/call", arguments))
