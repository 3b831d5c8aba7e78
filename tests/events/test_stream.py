import asyncio
import contextlib
from pathlib import Path

import orjson
import pytest

from appserver.protocol.errors import RpcError
from appserver.runtime.app import App
from appserver.testing import call, fail, patch, reasoning, respond, shell, stall, text
from appserver.threads.registry import Threads
from support.events import Mirror, events, history, reaches, subscribe
from support.history import chat, path_of
from support.mcp_setup import SAMPLE, stdio
from support.reference import REFERENCE
from support.turns import ended, held_turn, said

pytestmark = pytest.mark.differs("Codex has no event stream")
INJECTED = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "unseen"}]}


def typed(found):
    return [each["typedEvent"]["method"] for each in found if "typedEvent" in each]


def canonical(found, method):
    return [
        each["canonicalEvent"]["params"] for each in found if each.get("canonicalEvent", {}).get("method") == method
    ]


async def test_a_turn_as_events(server, model):
    thread = await server.thread()
    assert await subscribe(server, thread, 0) == 1
    await reaches(server, "thread/updated")
    await server("thread/name/set", {"threadId": thread, "name": "Named"})
    model.will(respond(text(" Hello", "  there ")), fail(500))
    await server.turn(thread, "hi")
    await reaches(server, "turn/completed")
    found = events(server)
    assert found[0]["event"]["sequence"] == 1
    assert typed(found) == [
        *("turn/accepted", "turn/started", "message/created", "item/completed", "item/started"),
        *("item/agentMessage/delta", "item/agentMessage/delta", "item/completed", "turn/completed"),
    ]
    mirror = Mirror().take(*found)
    assert list(mirror.streamed.values()) == [" Hello  there "]
    assert mirror.history() == await history(server, thread)
    assert (mirror.thread["name"], mirror.thread["preview"], mirror.thread["status"]) == (
        "Named",
        "hi",
        {"type": "idle"},
    )
    assert [turn["queue"]["state"] for turn in canonical(found, "turn/updated")] == [
        "notQueued",
        "running",
        "notQueued",
    ]

    await server.turn(thread)
    failed = (await reaches(server, "turn/failed"))["params"]
    assert failed["canonicalEvent"]["params"]["error"]["code"] == "internalServerError"
    await server("agentSession/unsubscribe", {"threadId": thread})
    since = len(server.log)
    await server.turn(thread)
    assert events(server, since) == []


async def test_approvals_are_items_and_a_stored_thread_replays_the_same_events(rig, server, model):
    thread = await server.thread(approvalPolicy="untrusted")
    await subscribe(server, thread, 0)
    decisions = iter(["accept", "decline"])
    server.answer = lambda request: {"decision": next(decisions)}
    model.will(respond(reasoning("hm"), shell("touch a; echo out")), respond(patch("*** Add File: b\n+b")))
    await server.turn(thread)
    await reaches(server, "turn/completed")
    live = events(server)
    items = sorted(Mirror().take(*live).canonical.values(), key=lambda item: item["ordinal"])
    assert [(item["kind"], item["status"], item["payload"].get("decision")) for item in items] == [
        ("userMessage", "completed", None),
        ("reasoning", "completed", None),
        ("command", "completed", None),
        ("approval", "completed", "approved"),
        ("file", "cancelled", None),
        ("approval", "completed", "denied"),
        ("agentMessage", "completed", None),
    ]
    states = [turn["approval"] for turn in canonical(live, "turn/updated")]
    assert states == ["notRequired", "notRequired", "pending", "approved", "pending", "denied", "denied"]
    await server.close()

    reader = await rig.start()
    stored = [each for each in live if "delta" not in each["event"]["payload"]]
    for start in range(len(stored)):
        since = len(reader.log)
        await subscribe(reader, thread, stored[start]["event"]["sequence"] - 1)
        await reaches(reader, "turn/completed", since)
        replayed = events(reader, since)
        assert [each["event"]["eventId"] for each in replayed] == [each["event"]["eventId"] for each in stored[start:]]
        assert [each for each in replayed if "typedEvent" in each] == [e for e in stored[start:] if "typedEvent" in e]
    assert (await reader("thread/loaded/list", {}))["data"] == []

    since = len(reader.log)
    await reader("thread/resume", {"threadId": thread})
    await reader.turn(thread)
    await reaches(reader, "turn/completed", since)
    assert Mirror().take(*live, *events(reader, since)).history() == await history(reader, thread)


async def test_joining_in_the_middle_of_a_message_gives_its_missed_deltas(server, model):
    thread = await server.thread()
    begun, *deltas, done = text("one ", "two ", "three")
    model.will(stall([begun, *deltas[:2]], until=(go_on := asyncio.Event()), then=[[deltas[2], done]]))
    await server.begin(thread)
    await server.event("item/agentMessage/delta", delta="two ")
    await subscribe(server, thread, await subscribe(server, thread) - 1)
    await reaches(server, "item/agentMessage/delta")
    go_on.set()
    await reaches(server, "turn/completed")
    assert list(Mirror().take(*events(server)).streamed.values()) == ["two three"]


async def test_reverts_forks_and_archives(server):
    thread = await server.thread()
    for prompt in ("kept", "taken back"):
        await server.turn(thread, prompt)
    await server("thread/rollback", {"threadId": thread, "numTurns": 1})
    fork = (await server("thread/fork", {"threadId": thread}))["thread"]["id"]
    await server("thread/archive", {"threadId": thread})
    since = len(server.log)
    await subscribe(server, thread, 0)
    await reaches(server, "thread/reverted", since)
    mirror = Mirror().take(*events(server, since))
    assert (mirror.history(), mirror.thread["archived"]) == (await history(server, thread), True)

    since = len(server.log)
    await subscribe(server, fork, 0)
    turn = await server.turn(fork)
    await reaches(server, "turn/completed", since, turn["id"])
    mirror = Mirror().take(*events(server, since))
    assert (mirror.history(), mirror.thread["forkedFromId"]) == (await history(server, fork), thread)


async def test_an_ephemeral_thread_has_live_events_only(server):
    thread = await server.thread(ephemeral=True)
    await subscribe(server, thread, 0)
    await server.turn(thread)
    await reaches(server, "turn/completed")
    assert [turn["status"] for turn in Mirror().take(*events(server)).history()] == ["completed"]
    with pytest.raises(RpcError, match="ephemeral threads keep no history"):
        await subscribe(server, thread, 0)
    with pytest.raises(RpcError, match="no rollout found"):
        await subscribe(server, "01900000-0000-7000-8000-000000000000")


async def test_after_a_kill_the_stored_thread_ends_what_was_open(rig, server, model):
    thread = await server.thread(approvalPolicy="on-request")
    await subscribe(server, thread, 0)
    model.will(respond(shell("sleep 60", yield_time_ms=250)), respond(text("It runs on")))
    await server.turn(thread)
    model.will(respond(shell("true", sandbox_permissions="require_escalated")))
    await server.begin(thread)
    await reaches(server, "approval/requested")
    await server.kill()
    await server.close()

    reader, mirror = await rig.start(), Mirror().take(*events(server))
    latest = await subscribe(reader, thread, mirror.last)
    ended = (await reaches(reader, "turn/completed"))["params"]
    assert (ended["event"]["sequence"], ended["typedEvent"]["params"]["status"]) == (latest, "canceled")
    assert mirror.take(*events(reader)).history() == await history(reader, thread)
    ends = [(item["kind"], item["status"]) for item in mirror.canonical.values() if item["status"] != "completed"]
    assert ends == [("command", "failed"), ("command", "failed"), ("approval", "cancelled")]


async def test_turns_that_another_process_ran_are_not_skipped(rig, server):
    await server.turn(thread := await server.thread(), "first")
    await server.close()
    watcher, other = await rig.start(), await rig.start()
    await subscribe(watcher, thread, 0)
    await reaches(watcher, "turn/completed")
    await other("thread/resume", {"threadId": thread})
    await other.turn(thread, "second")
    await other.close()
    await watcher("thread/resume", {"threadId": thread})
    await reaches(watcher, "turn/completed", turn=await watcher.begin(thread, "third"))
    assert Mirror().take(*events(watcher)).history() == await history(watcher, thread)


async def test_a_subscriber_that_stops_reading_catches_up(rig, model):
    url = (await rig.listen()).url
    slow, fast = await rig.connect(url), await rig.connect(url)
    await subscribe(slow, thread := await fast.thread(), 0)
    await reaches(slow, "thread/updated")
    slow.link.socket.transport.pause_reading()
    model.will(respond(text(*["x" * 100_000] * 100)))
    turns = [await fast.turn(thread) for _ in range(2)]
    slow.link.socket.transport.resume_reading()
    await reaches(slow, "turn/completed", turn=turns[-1]["id"])
    mirror = Mirror().take(*events(slow))
    assert list(map(len, mirror.streamed.values())) == [10_000_000, 2]
    assert mirror.history() == await history(fast, thread)


async def test_many_missed_deltas_are_replayed_in_order(rig, model):
    server = await rig.start(optOutNotificationMethods=["item/agentMessage/delta"])
    deltas = [f'{number}% "delta":null ' for number in range(20_000)]
    model.will(stall(text(*deltas)[:-1]))
    await server.begin(thread := await server.thread())
    await subscribe(server, thread, 0)
    await server.wait(lambda m: m.get("params", {}).get("event", {}).get("payload", {}).get("delta") == deltas[-1])
    live, since = events(server)[-len(deltas) :], len(server.log)
    latest = await subscribe(server, thread, live[0]["event"]["sequence"] - 1)
    await server.wait(lambda m: m.get("params", {}).get("event", {}).get("sequence") == latest, since)
    replayed = [each["typedEvent"]["params"] for each in events(server, since)]
    assert [each["delta"] for each in replayed] == deltas
    assert [each["eventId"] for each in replayed] == [each["event"]["eventId"] for each in live]


async def test_a_thread_that_codex_wrote_has_events_too(rig, model):
    codex = await rig.start(command=REFERENCE)
    model.will(respond(reasoning("hm"), shell("echo out")))
    await codex.turn(thread := await codex.thread())
    await codex.close()
    server = await rig.start()
    await subscribe(server, thread, 0)
    await reaches(server, "turn/completed")
    await server("thread/resume", {"threadId": thread})
    await reaches(server, "turn/completed", turn=await server.begin(thread))
    mirror = Mirror().take(*events(server))
    assert mirror.history() == await history(server, thread)
    assert {item["status"] for item in mirror.canonical.values()} == {"completed"}


async def test_a_fork_that_points_into_its_source_replays_only_its_part_of_it(rig):
    codex = await rig.start(command=REFERENCE)
    await codex.turn(thread := await codex.thread(), "shared")
    fork = (await codex("thread/fork", {"threadId": thread}))["thread"]
    await codex.turn(thread, "only in the source")
    last = await codex.turn(fork["id"], "only in the fork")
    await codex.close()
    assert b'"history_base"' in Path(fork["path"]).read_bytes()
    server = await rig.start()
    await subscribe(server, fork["id"], 0)
    await reaches(server, "turn/completed", turn=last["id"])
    assert Mirror().take(*events(server)).history() == await history(server, fork["id"])


async def test_what_is_typed_into_a_form_is_no_part_of_its_approval(rig, model):
    rig.configure(tables=stdio("s", SAMPLE))
    server = await rig.start()
    server.answer = lambda request: {"action": "accept", "content": {"colour": "teal", "pin": "hunter2"}}
    await subscribe(server, thread := await server.thread(approvalPolicy="on-request"), 0)
    model.will(respond(call("ask", {}, "mcp__s")))
    await server.turn(thread)
    await reaches(server, "turn/completed")
    items = {item["kind"]: item["payload"] for item in Mirror().take(*events(server)).canonical.values()}
    assert (items["approval"]["decision"], items["mcpToolCall"]["output"]["text"]) == ("approved", "teal")
    assert "hunter2" not in str(events(server)) + next(rig.home.rglob("rollout-*")).read_text()


async def test_the_sequence_is_that_of_the_last_event(rig, server):
    await server.turn(thread := await server.thread())
    await server("thread/inject_items", {"threadId": thread, "items": [INJECTED]})
    await subscribe(server, thread, 0)
    last = (await reaches(server, "turn/completed"))["params"]["event"]["sequence"]
    assert await subscribe(server, thread) == last
    await server.close()
    reader = await rig.start()
    assert await subscribe(reader, thread) == last
    await reader("thread/resume", {"threadId": thread})
    assert await subscribe(reader, thread) == last


async def test_a_command_that_outlived_the_last_turn_is_ended_after_a_kill(rig, server, model):
    model.will(respond(shell("sleep 60", yield_time_ms=250)))
    await server.turn(thread := await server.thread())
    await server.kill()
    reader = await rig.start()
    latest = await subscribe(reader, thread, 0)
    await reader.wait(lambda m: m.get("params", {}).get("event", {}).get("sequence") == latest)
    assert Mirror().take(*events(reader)).history() == await history(reader, thread)
    assert canonical(events(reader), "item/updated")[-1]["status"] == "failed"


async def enqueue(server, thread, words):
    params = {"threadId": thread, "input": said(words), "clientUserMessageId": words}
    return (await server("thread/queue/add", params))["queuedSubmission"]["id"]


def queue_states(found):
    """For each turn but the first: its places in the queue, and its other states."""
    states = {}
    for turn in canonical(found, "turn/updated"):
        states.setdefault(turn["turnId"], []).append(turn["queue"].get("position", turn["status"]))
    return list(states.values())[1:]


async def test_a_queued_message_is_a_queued_turn(server, model):
    await subscribe(server, thread := await server.thread(), 0)
    _, release = await held_turn(server, model, thread)
    dropped, *_ = [await enqueue(server, thread, words) for words in "abc"]
    await server("thread/queue/delete", {"threadId": thread, "queuedSubmissionId": dropped})
    release.set()
    await reaches(server, "turn/completed", turn=(await ended(server, thread, 3))[-1]["id"])
    ran = ["inProgress", "inProgress", "completed"]
    assert queue_states(events(server)) == [[0, "interrupted"], [1, 0, *ran], [2, 1, 0, *ran]]
    assert Mirror().take(*events(server)).history() == await history(server, thread)


async def test_a_queued_turn_does_not_outlive_its_server(rig, server, model):
    turn, _ = await held_turn(server, model, thread := await server.thread())
    await enqueue(server, thread, "later")
    await server("turn/interrupt", {"threadId": thread, "turnId": turn})
    await ended(server, thread)
    await server.close()
    reader = await rig.start()
    await subscribe(reader, thread, 0)
    await reaches(reader, "turn/withdrawn")
    await reader("thread/resume", {"threadId": thread})
    await reaches(reader, "turn/completed", turn=(await ended(reader, thread))[0]["id"])
    assert queue_states(events(reader)) == [[0, "interrupted"], ["inProgress", "inProgress", "completed"]]
    assert Mirror().take(*events(reader)).history() == await history(reader, thread)


async def test_a_message_that_was_saved_but_whose_turn_never_began_is_replayed(rig, server):
    await server.turn(thread := await server.thread())
    await server.turn(thread, "saved ahead")
    await server.close()
    lines = (path := next(rig.home.rglob("rollout-*"))).read_text().splitlines(keepends=True)
    path.write_text("".join(lines[: 1 + next(at for at, line in enumerate(lines) if "saved ahead" in line)]))
    reader = await rig.start()
    latest = await subscribe(reader, thread, 0)
    await reader.wait(lambda m: m.get("params", {}).get("event", {}).get("sequence") == latest)
    assert [turn["status"] for turn in Mirror().take(*events(reader)).history()] == ["completed", "interrupted"]


async def test_large_items_are_replayed_a_few_at_a_time(rig, server, model):
    model.will(respond(*(text("x" * 300_000) for _ in range(10))))
    await server.turn(thread := await server.thread())
    async with contextlib.aclosing(App(str(rig.home))) as app:
        sizes = [len(str(batch)) async for batch in app.get(Threads).replay(thread)]
    assert max(sizes) < 1_000_000 < sum(sizes)


@pytest.mark.parametrize("time", ["soon", [1]])
async def test_a_damaged_item_costs_a_replay_only_its_own_events(rig, server, time):
    thread, turns = await chat(server, "one", "two")
    path = await path_of(server, thread)
    await server.close()
    lines = [orjson.loads(data) for data in path.read_bytes().splitlines()]
    for line in lines:
        if line["payload"].get("turn_id") == turns[0] and line["payload"].get("item", {}).get("type") == "UserMessage":
            line["payload"] |= {"started_at_ms": time, "completed_at_ms": time}
    path.write_bytes(b"".join(orjson.dumps(line) + b"\n" for line in lines))
    await subscribe(server := await rig.start(), thread, 0)
    await reaches(server, "turn/completed", turn=turns[1])
    assert [len(turn["items"]) for turn in Mirror().take(*events(server)).history()] == [1, 2]


async def test_any_text_id_or_name_comes_through_whole(rig, server, model):
    odd = '"\\ \\" %s %b {0} \\1 \n\r\t\x01\x7f \u2028\u2029 \U0001f600 \ufeff"'
    reply = orjson.loads(orjson.dumps(text(odd, odd)))
    for event in reply:
        if "item" in event:
            event["item"]["id"] = odd
        if "item_id" in event:
            event["item_id"] = odd
    model.will(respond(reply))
    await server("thread/name/set", {"threadId": (thread := await server.thread()), "name": odd})
    await subscribe(server, thread, 0)
    await server.turn(thread, odd)
    await reaches(server, "turn/completed")
    live, since = Mirror().take(*events(server)), len(server.log)
    await subscribe(server, thread, 0)
    await reaches(server, "turn/completed", since)
    assert live.streamed == {odd: odd * 2}
    for mirror in (live, Mirror().take(*events(server, since))):
        assert mirror.history() == await history(server, thread)
        assert (mirror.thread["name"], mirror.canonical[odd]["payload"]["text"]) == (odd, odd * 2)


async def test_turns_that_run_during_a_long_replay_join_it_with_no_gap_and_no_repeat(rig, model):
    url = (await rig.listen()).url
    driver, late = await rig.connect(url), await rig.connect(url)
    await subscribe(driver, thread := await driver.thread(), 0)
    model.will(respond(*(text("x" * 2000) for _ in range(300))))
    await driver.turn(thread)
    await asyncio.gather(subscribe(late, thread, 0), driver.turn(thread))
    last = [await driver.turn(thread) for _ in range(5)][-1]
    for client in (driver, late):
        await reaches(client, "turn/completed", turn=last["id"])
    whole, joined = (
        [e["event"]["sequence"] for e in events(each) if "delta" not in e["event"]["payload"]]
        for each in (driver, late)
    )
    assert joined == whole
    assert Mirror().take(*events(late)).history() == await history(driver, thread)
