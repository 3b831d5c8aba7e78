import asyncio

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import respond, shell, stall, text
from support.commands import Sleeper, run, until


def completed_command(message):
    return message.get("method") == "item/completed" and message["params"]["item"]["type"] == "commandExecution"


async def test_the_users_command_is_a_turn_outside_the_sandbox(rig, server, model):
    thread = await server.thread(sandbox="read-only")
    assert await server("thread/shellCommand", {"threadId": thread, "command": "echo $((6*7)) | tee made"}) == {}
    assert (await server.event("turn/completed"))["turn"]["status"] == "completed"
    item = server.events("item/completed")[0]["item"]
    assert (item["source"], item["aggregatedOutput"], (rig.cwd / "made").exists()) == ("userShell", "42\n", True)
    assert model.requests == []
    await server.turn(thread)
    assert "Output:\\n42" in str(model.requests[0]["input"])
    with pytest.raises(RpcError, match="command must not be empty"):
        await server("thread/shellCommand", {"threadId": thread, "command": " "})


async def test_the_users_command_joins_a_running_turn(server, model):
    model.will(stall(text("hm"), until=(go_on := asyncio.Event()), then=[shell("true")]))
    thread = await server.thread()
    turn = await server.begin(thread)
    await server.event("item/agentMessage/delta")
    await server("thread/shellCommand", {"threadId": thread, "command": "echo $((6*7))"})
    assert (await server.wait(completed_command))["params"]["turnId"] == turn
    go_on.set()
    await server.event("turn/completed")
    assert "Output:\\n42" in str(model.requests[-1]["input"])
    assert len(server.events("turn/started")) == 1


@pytest.mark.parametrize("beside_a_turn", [False, True])
async def test_an_interrupt_ends_the_users_command(server, model, beside_a_turn):
    sleeper, thread = Sleeper(), await server.thread()
    if beside_a_turn:
        model.will(stall())
        await server.begin(thread)
        await server.event("turn/started")
    await server("thread/shellCommand", {"threadId": thread, "command": str(sleeper)})
    await until(sleeper.count)
    await server("turn/interrupt", {"threadId": thread, "turnId": server.events("turn/started")[0]["turn"]["id"]})
    assert (await server.wait(completed_command))["params"]["item"]["status"] == "failed"
    await until(lambda: not sleeper.count())


async def test_the_users_command_can_time_out(server):
    await server("thread/shellCommand", {"threadId": await server.thread(), "command": "sleep 60", "timeoutMs": 50})
    assert (await server.wait(completed_command))["params"]["item"]["status"] == "failed"


async def test_background_terminals_are_listed_and_ended(server, model):
    sleeper, thread = Sleeper(), {"threadId": await server.thread()}
    model.will(respond(*(shell(str(sleeper), yield_time_ms=250) for _ in range(3))))
    await server.turn(thread["threadId"])
    await until(lambda: sleeper.count() == 3)
    first = await server("thread/backgroundTerminals/list", thread | {"limit": 2})
    rest = await server("thread/backgroundTerminals/list", thread | {"cursor": first["nextCursor"]})
    assert ([each["command"] for each in first["data"] + rest["data"]], rest["nextCursor"]) == (
        [str(sleeper)] * 3,
        None,
    )

    one = thread | {"processId": rest["data"][0]["processId"]}
    assert await server("thread/backgroundTerminals/terminate", one) == {"terminated": True}
    assert await server("thread/backgroundTerminals/terminate", one) == {"terminated": False}
    assert (await server.wait(completed_command))["params"]["item"]["id"] == rest["data"][0]["itemId"]
    await until(lambda: sleeper.count() == 2)
    await server("thread/backgroundTerminals/clean", thread)
    await until(lambda: not sleeper.count())
    assert (await server("thread/backgroundTerminals/list", thread))["data"] == []


async def test_a_background_terminal_survives_the_interrupt_of_a_later_turn(server, model):
    sleeper, thread = Sleeper(), await server.thread()
    await run(server, model, shell(str(sleeper), yield_time_ms=250), thread=thread)
    model.will(stall())
    since, turn = len(server.log), await server.begin(thread)
    await server.event("turn/started", since)
    await server("turn/interrupt", {"threadId": thread, "turnId": turn})
    await server.event("turn/completed", since)
    await until(lambda: sleeper.count() == 1)


@pytest.mark.differs("Codex loses the command")
async def test_a_command_that_a_kill_cut_short_stays_in_history_as_failed(rig, server, model):
    sleeper, thread = Sleeper(), await server.thread()
    model.will(respond(shell(str(sleeper))))
    await server.begin(thread)
    await until(sleeper.count)
    await server.kill()
    (turn,) = (await (await rig.start())("thread/resume", {"threadId": thread}))["thread"]["turns"]
    assert (str(sleeper) in turn["items"][-1]["command"], turn["items"][-1]["status"]) == (True, "failed")


async def test_a_command_that_ends_after_its_turn_is_stored_with_its_result(rig, server, model):
    thread = await server.thread()
    await run(server, model, shell("until [ -e go ]; do sleep 0.02; done; echo late", yield_time_ms=250), thread=thread)
    (rig.cwd / "go").touch()
    await server.wait(completed_command)
    await server.close()
    (turn,) = (await (await rig.start())("thread/resume", {"threadId": thread}))["thread"]["turns"]
    commands = [item for item in turn["items"] if item["type"] == "commandExecution"]
    assert [(item["status"], item["aggregatedOutput"]) for item in commands] == [("completed", "late\n")]
