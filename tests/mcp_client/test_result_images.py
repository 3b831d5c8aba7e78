import base64
import io

import pytest
from PIL import Image

from appserver.testing import call, respond
from support.chatgpt import HostedApps, app_tool, sign_in
from support.turns import ended

LOOK = {"type": "function", "name": "look", "description": "Looks.", "inputSchema": {"type": "object"}}


def wide():
    Image.new("RGB", (4096, 64), "teal").save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


async def from_mcp(rig, data):
    hosted = HostedApps(sign_in(rig), app_tool("camera", "look", readOnlyHint=True))
    hosted.result = {"content": [{"type": "image", "mimeType": "image/png", "data": data}]}
    rig.configure("features.apps = true")
    server = await rig.start()
    await server("app/installed", {"forceRefresh": True})
    rig.model.will(respond(call("_look", {}, "mcp__codex_apps__camera")))
    await server.turn(await server.thread())


async def from_client(rig, data):
    server, image = await rig.start(), {"type": "inputImage", "imageUrl": f"data:image/png;base64,{data}"}
    server.answer = lambda request: {"contentItems": [image], "success": True}
    rig.model.will(respond(call("look", {})))
    await server.turn(await server.thread(dynamicTools=[LOOK]))


async def from_outside(rig, data):
    server, image = await rig.start(), {"type": "input_image", "image_url": f"data:image/png;base64,{data}"}
    thread = await server.thread()
    await server("turn/start", {"threadId": thread, "input": [], "toolOutput": {"name": "look", "output": [image]}})
    await ended(server, thread)


@pytest.mark.parametrize("source", [from_mcp, from_client, from_outside])
async def test_a_large_image_from_a_tool_is_scaled(rig, model, source):
    await source(rig, wide())
    [url] = [part["image_url"] for part in model.tool_outputs()[0] if part["type"] == "input_image"]
    assert Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).size == (2048, 32)


async def test_a_broken_image_from_a_tool_is_left_out(rig, model):
    await from_client(rig, "iVBORw==")
    assert [part["type"] for part in model.tool_outputs()[0]] == ["input_text"]
