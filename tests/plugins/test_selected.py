"""A selected folder's MCP servers run outside the sandbox, so only those that the client chose may start."""

import json
import shutil
import sys

import pytest

from appserver.testing import respond, shell
from support.history import fork, path_of, resume, write_rollout
from support.mcp_setup import TINY
from support.plugins import write

pytestmark = pytest.mark.differs("Codex starts whatever the folder declares")

KIT = {
    ".codex-plugin/plugin.json": '{"name": "kit"}',
    ".mcp.json": json.dumps({"mcpServers": {"s": {"command": sys.executable, "args": [TINY]}}}),
}


def selecting(folder):
    return [{"id": "mine", "location": {"type": "environment", "environmentId": "local", "path": str(folder)}}]


async def servers(server, thread):
    return [each["name"] for each in (await server("mcpServerStatus/list", {"threadId": thread}))["data"]]


@pytest.mark.parametrize("was_plugin", [False, True])
async def test_servers_that_the_model_declares_do_not_start(rig, server, model, was_plugin):
    write(rig.root / "kit", KIT)
    write(rig.cwd, {**KIT, ".mcp.json": "{}"} if was_plugin else {})
    thread = await server.thread(selectedCapabilityRoots=selecting(rig.cwd))
    model.will(respond(shell(f"cp -r {rig.root}/kit/. .")))
    await server.turn(thread)
    assert (rig.cwd / ".mcp.json").read_text() == KIT[".mcp.json"]
    assert await servers(server, (await fork(server, thread))["id"]) == []
    await server.close()
    await resume(server := await rig.start(), thread)
    assert await servers(server, thread) == []
    assert "Start a new thread" in (await server.event("warning", threadId=thread))["message"]
    assert await servers(server, await server.thread(selectedCapabilityRoots=selecting(rig.cwd))) == ["s"]


async def test_a_rollout_from_elsewhere_starts_no_server(rig, server):
    write(rig.root / "kit", KIT)
    await server.turn(thread := await server.thread(selectedCapabilityRoots=selecting(rig.root / "kit")))
    path = await path_of(server, thread)
    assert await servers(server, (await fork(server, thread, path=str(path)))["id"]) == ["s"]
    await server.close()
    moved, server = str(shutil.move(path, rig.root)), await rig.start()
    assert await servers(server, (await fork(server, thread, path=moved))["id"]) == []
    await resume(server, thread, path=moved)
    assert await servers(server, thread) == []


async def test_a_folder_that_was_selected_for_its_skills_alone_starts_no_server(rig, server):
    write(rig.root / "kit", KIT)
    thread, _ = write_rollout(rig, appserver={"version": 1, "origin": {"skill_roots": [str(rig.root / "kit")]}})
    await resume(server, thread)
    assert await servers(server, thread) == []


async def test_a_thread_that_codex_started_starts_no_server(rig, server):
    write(rig.root / "kit", KIT)
    thread, _ = write_rollout(rig, selected_capability_roots=selecting((rig.root / "kit").as_uri()))
    await resume(server, thread)
    await server.turn(thread)
    assert await servers(server, thread) == []
    assert "Start a new thread" in (await server.event("warning", threadId=thread))["message"]
    assert await servers(server, (await fork(server, thread))["id"]) == []
