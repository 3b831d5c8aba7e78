import orjson
import pytest

from support.programs import run

pytestmark = pytest.mark.differs("--script is ours")


def script(rig, *replies, encoding="utf-8"):
    data = orjson.dumps({"version": 1, "replies": replies}, option=orjson.OPT_INDENT_2).decode()
    (path := rig.root / "script.json").write_text(data, encoding, newline="\r\n")
    return "--script", str(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_script_plays_whole_turns_without_any_configuration(rig, encoding):
    (rig.home / "config.toml").unlink()
    plan = {"name": "update_plan", "arguments": {"plan": [{"step": "one", "status": "pending"}]}}
    work = {"reasoning": "hm", "shell": "touch made", "patch": "*** Add File: new\n+é", "calls": [plan]}
    server = await rig.start(*script(rig, work, {"text": ["Voilà", "!"]}, encoding=encoding), env={"no_proxy": ""})
    server.answer = lambda request: {"decision": "accept"}
    turn = await server.turn(await server.thread(approvalPolicy="untrusted"))
    kinds = ["userMessage", "reasoning", "commandExecution", "fileChange", "agentMessage"]
    assert sorted(item["type"] for item in turn["items"]) == sorted(kinds)
    assert (turn["items"][-1]["text"], (rig.cwd / "new").read_text()) == ("Voilà!", "é\n")
    assert (len(server.events("serverRequest/resolved")), len(server.events("turn/plan/updated"))) == (2, 1)


async def test_a_script_plays_faults(rig):
    faults = {"status": 400, "message": "no"}, {"text": "half", "cutOff": True}, {"text": "late", "stall": 0.05}
    server = await rig.start(*script(rig, *faults, {"text": "never", "stall": True}))
    thread = await server.thread()
    assert [(await server.turn(thread))["status"] for _ in faults] == ["failed", "failed", "completed"]
    stalled = await server.begin(thread)
    await server.event("item/agentMessage/delta", delta="never")
    since = len(server.log)
    await server("turn/interrupt", {"threadId": thread, "turnId": stalled})
    assert (await server.event("turn/completed", since))["turn"]["status"] == "interrupted"
    assert "no reply left" in (await server.turn(thread))["error"]["message"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"version": 1, "replies": [{"txet": "a"}]}', "unknown field `replies[0].txet`"),
        (b'{"version": 2, "replies": []}', "invalid `version`"),
        (b'{"version": 1,\n"replies": [,]}', "line 2"),
        (b"\xff", "decode"),
    ],
)
async def test_a_bad_script_names_its_fault(rig, content, cause):
    (rig.cwd / "bad.json").write_bytes(content)
    code, out, error = await run(rig, *rig.command, "--stdio", "--script", "bad.json")
    assert (code, out) == (1, "")
    assert error.startswith("Error: bad.json: ") and cause in error
