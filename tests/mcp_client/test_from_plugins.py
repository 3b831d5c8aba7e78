"""The servers and hooks that a plugin brings."""

import json
import shutil
import sys

import pytest

from appserver.testing import call, respond
from support.hook_setup import command, group, listed, trust_all
from support.mcp_setup import TINY, ends, mcp_items, offered
from support.reference import CODEX

ENABLED = '[plugins."kit@local"]\nenabled = true\n'


def install(rig):
    root = rig.home / "plugins/cache/local/kit/1.0.0"
    greet = command('cat ${PLUGIN_ROOT}/greeting && touch "$PLUGIN_DATA/ran"')
    files = {
        ".codex-plugin/plugin.json": {"name": "kit", "version": "1.0.0"},
        ".mcp.json": {
            "mcpServers": {
                "s": {"command": sys.executable, "args": ["${CLAUDE_PLUGIN_ROOT}/tiny.py"], "required": True}
            }
        },
        "hooks/hooks.json": {"hooks": {"UserPromptSubmit": [group(greet)]}},
        "greeting": "hello from the plugin",
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(json.dumps(content))
    shutil.copy(TINY, root / "tiny.py")
    rig.configure(tables=ENABLED)
    return root


@pytest.mark.differs("Codex does not notice a plugin that another process installed")
async def test_a_running_thread_gains_and_loses_a_plugin(rig, server, model):
    thread = await server.thread()
    await server.turn(thread)
    install(rig)
    await trust_all(await rig.start())

    model.will(respond(call("pid", {}, "mcp__s")))
    [item] = mcp_items(await server.turn(thread))
    assert (item["status"], item["pluginId"]) == ("completed", "kit@local")
    assert "hello from the plugin" in str(model.requests[-1]["input"])
    assert list((rig.home / "plugins/data").glob("*/ran"))

    since = len(server.log)
    await server(
        "config/value/write", {"keyPath": 'plugins."kit@local".enabled', "value": False, "mergeStrategy": "replace"}
    )
    await server.turn(thread)
    assert (offered(model.requests[-1]), server.events("hook/started", since)) == ({}, [])
    await ends(item["result"]["content"][0]["text"])


@pytest.mark.differs("runs both servers")
async def test_trust_in_a_plugins_hook_covers_its_files_and_is_shared_with_codex(rig, server):
    async def status():
        ours, theirs = await listed(server), await listed(codex)
        assert ours == theirs
        return [hook["trustStatus"] for hook in ours["hooks"]]

    async def runs():
        since = len(server.log)
        await server.turn(thread)
        return len(server.events("hook/started", since))

    root = install(rig)
    for name in ("é/Z", "é/a.b/c", "é.txt", "__pycache__/x", "y.pyc"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    codex, thread = await rig.start(command=[CODEX]), await server.thread()
    for trusting in (codex, server):
        await trust_all(trusting)
        assert (await status(), await runs()) == (["trusted"], 1)
        (root / "greeting").write_text(f"changed {trusting.process.pid}")
        assert (await status(), await runs()) == (["modified"], 0)
    assert "plugin contents changed" in str(server.events("warning"))

    [hook] = (await listed(server))["hooks"]
    older = f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"].partition("/")[0]}"'
    shutil.rmtree(rig.home / ".hook-trust", ignore_errors=True)
    rig.configure(tables=ENABLED + older)
    assert (await runs(), len(list((rig.home / ".hook-trust").iterdir()))) == (1, 1)
    (root / "greeting").write_text("changed again")
    assert await status() == ["modified"]
    (root / "link").symlink_to("greeting")
    assert await status() == []
