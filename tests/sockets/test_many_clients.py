import asyncio
import contextlib
import os

import pytest
from websockets.exceptions import ConnectionClosed

from appserver.client.links import SocketLink
from appserver.protocol.errors import RpcError
from appserver.testing import Driver, respond, shell, stall, text
from support.limits import Capped

APPROVAL = "item/commandExecution/requestApproval"


@pytest.fixture
async def url(rig):
    return (await rig.listen()).url


async def test_each_client_has_its_own_handshake(rig, url):
    loud, quiet = await rig.connect(url), await rig.connect(url, optOutNotificationMethods=["item/agentMessage/delta"])
    stranger = Driver(await SocketLink.connect(url), "")
    with pytest.raises(RpcError, match="Not initialized"):
        await stranger("thread/loaded/list", {})
    await stranger.close()
    thread = await loud.thread()
    await loud.turn(thread)
    await quiet("thread/resume", {"threadId": thread})
    await loud.turn(thread)
    await quiet.event("turn/completed")
    assert (len(loud.events("item/agentMessage/delta")), quiet.events("item/agentMessage/delta")) == (2, [])


async def test_messages_of_every_size_and_in_fragments(rig, url, model):
    client = await rig.connect(url)
    deltas = ["é" * size for size in (1, 100, 40_000, 1_000_000)]
    model.will(respond(text(*deltas)))
    await client.turn(await client.thread())
    assert [event["delta"] for event in client.events("item/agentMessage/delta")] == deltas
    await client.link.socket.send(['{"id":"split","method":"thread/', 'loaded/list",', '"params":{}}'])
    assert len((await client.result("split"))["data"]) == 1
    await asyncio.wait_for(await client.link.socket.ping(), 30)


async def test_a_turn_goes_on_through_a_disconnect(rig, url, model):
    first = await rig.connect(url)
    thread = await first.thread()
    model.will(stall(text("before"), until=(go_on := asyncio.Event()), then=[text("after")]))
    await first.begin(thread)
    await first.event("item/agentMessage/delta")
    first.link.socket.transport.abort()
    second = await rig.connect(url)
    await second("thread/resume", {"threadId": thread})
    go_on.set()
    assert (await second.event("turn/completed"))["turn"]["status"] == "completed"
    assert second.events("item/completed")[-1]["item"]["text"] == "after"


async def test_a_pending_approval_is_sent_again_and_acted_on_once(rig, url, model):
    first = await rig.connect(url)
    thread = await first.thread(approvalPolicy="untrusted")
    model.will(respond(shell("echo ran >> count")))
    await first.begin(thread)
    asked = await first.message(APPROVAL)
    await first.close()
    others = [await rig.connect(url), await rig.connect(url)]
    for client in others:
        await client("thread/resume", {"threadId": thread})
        assert (await client.message(APPROVAL))["params"] == asked["params"]
    for client in others:
        client.reply(await client.message(APPROVAL), {"decision": "accept"})
    for client in others:
        await client.event("turn/completed")
        assert len(client.events("serverRequest/resolved")) == 1
    assert (rig.cwd / "count").read_text() == "ran\n"


async def two_on_one_thread(rig, url):
    slow, fast = await rig.connect(url), await rig.connect(url, optOutNotificationMethods=["item/agentMessage/delta"])
    thread = await fast.thread()
    await fast.turn(thread)
    await slow("thread/resume", {"threadId": thread})
    slow.link.socket.transport.pause_reading()
    return slow, fast, thread


async def flood(model, client, thread, megabytes):
    """Deltas without the whole text behind them, which would only slow the test. One response cannot hold them all."""
    begun, delta, done = text("x" * (1 << 20))
    for _ in range(megabytes // 10):
        model.will(respond([begun, *[delta] * 10, done]))
        turn = await client.turn(thread)
        assert turn["status"] == "completed"
    return turn["id"]


def is_end_of(turn, message):
    return message.get("method") == "turn/completed" and message["params"]["turn"]["id"] == turn


@pytest.mark.differs("Codex's buffer counts messages")
async def test_a_client_that_pauses_loses_nothing_and_holds_up_nobody(rig, url, model):
    slow, fast, thread = await two_on_one_thread(rig, url)
    last = await flood(model, fast, thread, 30)
    asked = slow.send("thread/loaded/list", {})
    slow.link.socket.transport.resume_reading()
    await slow.wait(lambda message: is_end_of(last, message))
    assert len(slow.events("item/agentMessage/delta")) == 30
    assert (await slow.result(asked))["data"] == [thread]


@pytest.mark.differs("Codex's buffer counts messages")
async def test_a_client_that_overflows_is_disconnected(rig, model):
    slow, fast, thread = await two_on_one_thread(rig, (listening := await rig.listen()).url)
    with Capped(listening).quickly():
        last = await flood(model, fast, thread, 100)
    slow.link.socket.transport.resume_reading()
    with pytest.raises(EOFError):
        await slow.wait(lambda message: is_end_of(last, message))
    assert "stopped reading" in (rig.root / "stderr.log").read_text()


@pytest.mark.differs("Codex waits for running turns")
async def test_sigterm_ends_turns_as_interrupted(rig, model):
    listening = await rig.listen()
    client = await rig.connect(listening.url)
    model.will(stall(text("so far")[:2]))
    await client.begin(await client.thread())
    await client.event("item/agentMessage/delta")
    assert await listening.stop() == 0
    assert (await client.event("turn/completed"))["turn"]["status"] == "interrupted"
    await client.close()
    assert client.link.socket.close_code == 1001


async def test_a_client_s_processes_and_watches_are_its_own(rig, url):
    one, other = await rig.connect(url), await rig.connect(url)
    for client in (one, other):
        (folder := rig.cwd / str(id(client))).mkdir()
        await client("fs/watch", {"watchId": "w", "path": str(folder)})
        await client("process/spawn", {"processHandle": "p", "command": ["cat"], "cwd": "/", "streamStdin": True})
    await one("process/kill", {"processHandle": "p"})
    await one.event("process/exited")
    (folder / "file").touch()
    await other.event("fs/changed")
    await one("thread/loaded/list", {})
    assert (one.events("fs/changed"), other.events("process/exited")) == ([], [])


@pytest.mark.differs("Codex ignores what it cannot parse, and has another limit")
async def test_bad_messages_cost_only_their_sender(rig):
    url = (listening := await rig.listen()).url
    bad, good = await rig.connect(url), await rig.connect(url)
    bad.write(b"\xff not json\n")
    assert (await bad.wait(lambda message: "error" in message))["error"]["code"] == -32700
    fragmented = await rig.connect(url)
    with Capped(listening).quickly():
        bad.link.socket.transport.write(b"\x81\xff" + (257 << 20).to_bytes(8) + b"mask")
        with contextlib.suppress(ConnectionClosed):
            await fragmented.link.socket.send([bytes(1 << 20)] * 257)
        for client in (bad, fragmented):
            await asyncio.wait_for(client.link.socket.wait_closed(), 30)
    assert bad.link.socket.close_code == 1009
    assert (await good.turn(await good.thread()))["status"] == "completed"


async def test_a_client_s_process_ends_when_it_leaves(rig, url):
    client = await rig.connect(url)
    os.mkfifo(rig.cwd / "held")
    command = ["sh", "-c", "exec sleep 600 > held"]
    await client("process/spawn", {"processHandle": "p", "command": command, "cwd": str(rig.cwd)})
    with await asyncio.to_thread(open, rig.cwd / "held") as held:
        await client.close()
        assert await asyncio.wait_for(asyncio.to_thread(held.read), 30) == ""
