"""codex-acp, driven as an editor such as Zed drives it."""

from contextlib import AsyncExitStack

import pytest

from appserver.client.links import ProcessLink
from appserver.testing import Driver, respond, stall, text
from support.clients import ESCALATED, play
from support.node import NODE


class Editor(Driver):
    def _write(self, message):
        super()._write({"jsonrpc": "2.0", **message})

    def said(self, kind, since=0):
        updates = (event["update"] for event in self.events("session/update", since))
        return "".join(update["content"]["text"] for update in updates if update["sessionUpdate"] == kind)

    def prompt(self, session, words):
        return self.send("session/prompt", {"sessionId": session, "prompt": [{"type": "text", "text": words}]})


@pytest.fixture
async def open_editor(rig, env, executable, node_modules):
    async def start():
        command = [NODE, node_modules / "@agentclientprotocol/codex-acp/dist/index.js"]
        settings = {"CODEX_PATH": executable, "INITIAL_AGENT_MODE": "read-only"}
        editor = Editor(await ProcessLink.spawn(command, env=env | settings, cwd=rig.cwd), str(rig.cwd))
        stack.push_async_callback(editor.close)
        await editor("initialize", {"protocolVersion": 1, "clientCapabilities": {}})
        return editor

    async with AsyncExitStack() as stack:
        yield start


async def test_a_prompt_an_approval_an_interrupt_and_a_reload(rig, model, open_editor):
    editor, place = await open_editor(), {"cwd": str(rig.cwd), "mcpServers": []}
    session = (await editor("session/new", place))["sessionId"]

    play(model, respond(text("Hello", " there")))
    assert (await editor.result(editor.prompt(session, "first words")))["stopReason"] == "end_turn"
    assert "Hello there" in editor.said("agent_message_chunk")

    play(model, ESCALATED, respond(text("Made it")))
    prompt = editor.prompt(session, "make a file")
    asked = await editor.message("session/request_permission")
    assert not (rig.cwd / "approved").exists()
    once = next(option["optionId"] for option in asked["params"]["options"] if option["kind"] == "allow_once")
    editor.reply(asked, {"outcome": {"outcome": "selected", "optionId": once}})
    assert (await editor.result(prompt))["stopReason"] == "end_turn"
    assert (rig.cwd / "approved").exists()

    play(model, stall(text("Endless")[:2]))
    prompt = editor.prompt(session, "go on for ever")
    await editor.wait(lambda message: "Endless" in str(message))
    editor._write({"method": "session/cancel", "params": {"sessionId": session}})
    assert (await editor.result(prompt))["stopReason"] == "cancelled"
    await editor.close()

    editor = await open_editor()
    assert session in [each["sessionId"] for each in (await editor("session/list", {}))["sessions"]]
    await editor("session/load", {"sessionId": session, **place})
    assert "first words" in editor.said("user_message_chunk")
    assert "Made it" in editor.said("agent_message_chunk")
