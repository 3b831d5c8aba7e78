import json

import pytest

from appserver.extensions.hooks.hook import EVENTS
from support.hook_setup import command, declare, group, listed, recorded, recorder, trust_all
from support.reference import REFERENCE
from support.system import start_managed


async def test_the_list_and_its_hashes_equal_those_of_codex(rig):
    varied = [
        command("é ${HOME}", timeout=0, statusMessage="wait"),
        command("b", timeout=100, additionalContextLimit=7, commandWindows="c", **{"async": True}),
        command("c", additionalContextLimit=2500),
        command(" "),
        {"type": "mcp_tool", "server": "s", "tool": "t", "input": {"a": ["${cwd}", 1, -1.5, True]}},
        {"type": "prompt"},
    ]
    declare(rig, **{event: [group(*varied, matcher="a|b"), group(command("d"))] for event in EVENTS})
    inline = '[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command"\ncommand = "e"\n'
    rig.configure(tables=f'{inline}[projects."{rig.cwd}"]\ntrust_level = "trusted"')
    (rig.cwd / ".codex").mkdir()
    (rig.cwd / ".codex" / "hooks.json").write_text(json.dumps({"hooks": {"Stop": [group(command("f"))]}}))
    flag = ("-c", 'hooks.Stop=[{hooks=[{type="command",command="g"}]}]')
    ours, codex = await rig.start(*flag), await rig.start(*flag, command=REFERENCE)
    await trust_all(codex)
    found, expected = await listed(ours), await listed(codex)
    assert found["hooks"] == expected["hooks"]
    assert found["warnings"] == expected["warnings"]
    assert {hook["trustStatus"] for hook in found["hooks"]} == {"trusted"}
    assert [hook["source"] for hook in found["hooks"][-3:]] == ["user", "project", "sessionFlags"]


async def test_a_hook_runs_only_while_its_current_hash_is_trusted(rig):
    async def status_after_a_turn():
        await server.turn(await server.thread())
        return (await listed(server))["hooks"][0]["trustStatus"], len(recorded(rig))

    declare(rig, Stop=[group(recorder(rig))])
    server = await rig.start()
    assert await status_after_a_turn() == ("untrusted", 0)
    await trust_all(server)
    assert await status_after_a_turn() == ("trusted", 1)
    declare(rig, Stop=[group(recorder(rig) | {"timeout": 5})])
    assert await status_after_a_turn() == ("modified", 1)
    await trust_all(server)
    off = {f"{rig.home}/hooks.json:stop:0:0": {"enabled": False}}
    await server("config/batchWrite", {"edits": [{"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": off}]})
    assert await status_after_a_turn() == ("trusted", 1)


async def test_only_a_client_can_waive_trust(rig):
    declare(rig, Stop=[group(recorder(rig))])
    rig.configure("bypass_hook_trust = true")
    server = await rig.start()
    await server.turn(await server.thread())
    await server.turn(waived := await server.thread(config={"bypass_hook_trust": True}))
    assert [given["session_id"] for given in recorded(rig)] == [waived]


async def test_a_project_cannot_trust_its_own_hooks(rig):
    folder = rig.cwd / ".codex"
    folder.mkdir()
    (folder / "hooks.json").write_text(json.dumps({"hooks": {"Stop": [group(recorder(rig))]}}))
    server = await rig.start()
    assert (await listed(server))["hooks"] == []
    rig.configure(tables=f'[projects."{rig.cwd}"]\ntrust_level = "trusted"')
    [hook] = (await listed(server))["hooks"]
    (folder / "config.toml").write_text(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"')
    await server.turn(await server.thread())
    assert recorded(rig) == []


@pytest.mark.differs("Codex drops a whole file for one fault")
async def test_a_fault_is_reported_and_hides_no_other_event(rig, server):
    events = {"Stop": [group(command("a"))], "PreToolUse": [group(command("b"), matcher="(")], "PostToolUse": [7]}
    path = rig.home / "hooks.json"
    path.write_bytes(json.dumps({"hooks": events}, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    found = await listed(server)
    assert [hook["command"] for hook in found["hooks"]] == ["a"]
    assert "invalid matcher" in found["warnings"][0]
    assert "PostToolUse" in found["warnings"][1]
    path.write_text("{")
    assert "failed to parse hooks config" in (await listed(server))["warnings"][0]
    assert (await server.turn(await server.thread()))["status"] == "completed"


@pytest.mark.parametrize("managed_only", [False, True])
async def test_managed_hooks_need_no_trust_and_cannot_be_turned_off(rig, managed_only):
    def on_stop(name):
        return f'[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command"\ncommand = "touch {rig.root}/ran-{name}"\n'

    declare(rig, Stop=[group(command(f"touch {rig.root}/ran-user"))])
    await trust_all(await rig.start())
    required = f'allow_managed_hooks_only = {json.dumps(managed_only)}\n[hooks]\nmanaged_dir = "/etc/codex"\n'
    server = await start_managed(rig, requirements=required + on_stop("required"), config=on_stop("system"))
    managed = [hook for hook in (await listed(server))["hooks"] if hook["isManaged"]]
    assert [hook["trustStatus"] for hook in managed] == ["managed"] * 2
    off = {hook["key"]: {"enabled": False} for hook in managed}
    await server("config/batchWrite", {"edits": [{"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": off}]})
    await server.turn(await server.thread())
    ran = sorted(path.name for path in rig.root.glob("ran-*"))
    assert ran == ["ran-required", "ran-system", *([] if managed_only else ["ran-user"])]
