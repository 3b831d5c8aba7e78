import base64
import json
import resource
import sqlite3
from contextlib import closing

import pytest

from appserver.protocol.errors import RpcError
from support.history import heard, path_of, prompts, read, resume
from support.hook_setup import command, group, with_hooks
from support.turns import PNG, ended, held_turn, prompt, said


async def add(server, thread, words):
    params = {"threadId": thread, "input": said(words), "clientUserMessageId": words}
    return (await server("thread/queue/add", params))["queuedSubmission"]["id"]


async def waiting(server, thread, **params):
    page = await server("thread/queue/list", {"threadId": thread, **params})
    return [each["input"][0]["text"] for each in page["data"]], page["nextCursor"]


def taken(server):
    items = [event["item"] for event in server.events("item/completed")]
    return [item["content"][0]["text"] for item in items if item["type"] == "userMessage"]


async def test_an_idle_thread_starts_a_queued_message_at_once(server):
    thread = await server.thread()
    await add(server, thread, "now")
    await ended(server, thread)
    assert taken(server) == ["now"]
    assert await waiting(server, thread) == ([], None)
    assert len(server.events("thread/queue/changed")) == 2


async def test_queued_messages_are_edited_and_then_run_in_order(server, model):
    thread = await server.thread()
    _, release = await held_turn(server, model, thread)
    a, b, c = [await add(server, thread, words) for words in "abc"]
    await server("thread/queue/update", {"threadId": thread, "queuedSubmissionId": a, "input": said("A")})
    for deleted in (True, False):
        assert await server("thread/queue/delete", {"threadId": thread, "queuedSubmissionId": b}) == {
            "deleted": deleted
        }
    with pytest.raises(RpcError, match="exactly once"):
        await server("thread/queue/reorder", {"threadId": thread, "queuedSubmissionIds": [c, c]})
    await server("thread/queue/reorder", {"threadId": thread, "queuedSubmissionIds": [c, a]})
    first, cursor = await waiting(server, thread, limit=1)
    assert (first, await waiting(server, thread, cursor=cursor)) == (["c"], (["A"], None))
    with pytest.raises(RpcError, match="already has an active"):
        await server("thread/queue/start", {"threadId": thread})
    release.set()
    await ended(server, thread, 3)
    assert taken(server) == ["go", "c", "A"]


async def test_an_interrupt_holds_the_queue_until_it_is_started(server, model):
    thread = await server.thread()
    turn, _ = await held_turn(server, model, thread)
    await add(server, thread, "a")
    await server("turn/interrupt", {"threadId": thread, "turnId": turn})
    await ended(server, thread)
    b = await add(server, thread, "b")
    assert await waiting(server, thread) == (["a", "b"], None)
    await server("thread/queue/start", {"threadId": thread, "queuedSubmissionId": b})
    await ended(server, thread, 3)
    assert taken(server) == ["go", "b", "a"]
    with pytest.raises(RpcError, match="queue is empty"):
        await server("thread/queue/start", {"threadId": thread})


async def test_the_queue_outlives_a_kill(rig, server, model):
    thread = await server.thread()
    await server.turn(thread)
    await held_turn(server, model, thread)
    await add(server, thread, "survivor")
    await server.kill()
    again = await rig.start()
    assert await waiting(again, thread) == (["survivor"], None)
    await again("thread/resume", {"threadId": thread})
    await ended(again, thread)
    assert prompt(model.requests[-1]).count("survivor") == 1


async def test_an_ephemeral_thread_has_no_queue(server):
    with pytest.raises(RpcError, match="ephemeral thread does not support queued submissions"):
        await add(server, await server.thread(ephemeral=True), "x")


async def test_the_queue_holds_a_hundred_messages(server, model):
    thread = await server.thread()
    await held_turn(server, model, thread)
    for number in range(100):
        await add(server, thread, str(number))
    with pytest.raises(RpcError, match="more than 100 submissions"):
        await add(server, thread, "one too many")
    assert (await waiting(server, thread, limit=100))[0] == list(map(str, range(100)))


async def test_a_queued_image_outlives_its_file(rig, server, model):
    thread, pasted = await server.thread(), rig.cwd / "pasted.png"
    _, release = await held_turn(server, model, thread)
    params = {"threadId": thread, "input": [{"type": "localImage", "path": str(pasted)}], "clientUserMessageId": "a"}
    with pytest.raises(RpcError, match="local queued attachment is invalid"):
        await server("thread/queue/add", params)
    pasted.write_bytes(base64.b64decode(PNG.partition(",")[2]))
    assert (await server("thread/queue/add", params))["queuedSubmission"]["input"][0]["url"] == PNG
    pasted.unlink()
    release.set()
    await ended(server, thread, 2)
    assert PNG in prompt(model.requests[-1])


@pytest.mark.differs("a full disk fails the turn")
async def test_a_message_that_the_rollout_has_no_room_for_stays_queued(server):
    thread = await server.thread()
    await server.turn(thread, "x" * 200_000)
    full = (await path_of(server, thread)).stat().st_size
    before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (full, before[1]))
    await add(server, thread, "kept")
    assert (await ended(server, thread, 2))[1]["status"] == "failed"
    assert await waiting(server, thread) == (["kept"], None)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)
    await server.turn(thread, "room again")
    await ended(server, thread, 4)
    assert (taken(server)[1:], await waiting(server, thread)) == (["room again", "kept"], ([], None))


@pytest.mark.differs("a crash never doubles a message")
@pytest.mark.parametrize("first_request", ["thread/queue/list", "thread/resume"])
async def test_a_kill_as_a_queued_message_starts_leaves_it_once(rig, server, model, first_request):
    thread = await server.thread()
    _, release = await held_turn(server, model, thread)
    for words in ("started", "behind"):
        await add(server, thread, words)
    # Holding the store's lock stops the server between the rollout's write and the queue's.
    with closing(sqlite3.connect(rig.home / "appserver/state-v1.sqlite")) as state:
        state.execute("BEGIN IMMEDIATE")
        release.set()
        await server.wait(lambda _: "started" in taken(server))
        await server.kill()
        assert "started" in state.execute("SELECT value FROM state WHERE key = 'queue'").fetchone()[0]
    again = await rig.start()
    if first_request == "thread/queue/list":
        assert await waiting(again, thread) == (["behind"], None)
    await resume(again, thread)
    await ended(again, thread)
    assert prompts(await read(again, thread)) == heard(model) == ["go", "started", "behind"]


def holds(rig, words):
    return any(words.encode() in path.read_bytes() for path in rig.home.rglob("*") if path.is_file())


async def held_by_a_hook(rig, **params):
    """The hook waits for a file, and then blocks a secret."""
    script = f"until [ -e {rig.root}/open ]; do sleep 0.05; done; if grep -q hunter2; then echo no >&2; exit 2; fi"
    server = await with_hooks(rig, UserPromptSubmit=[group(command(script))])
    turn = await server.begin(thread := await server.thread(**params), "first", clientUserMessageId="mine")
    await server.event("hook/started")
    for words in ("hunter2", "third"):
        await server("turn/steer", {"threadId": thread, "expectedTurnId": turn, "input": said(words)})
    return server, thread, turn


async def killed_in_a_hook(rig):
    server, thread, _ = await held_by_a_hook(rig)
    await server.kill()
    (rig.root / "open").touch()
    return thread


@pytest.mark.differs("an acknowledged message is never lost")
async def test_an_interrupt_lets_no_message_past_a_hook(rig, model):
    server, thread, turn = await held_by_a_hook(rig)
    await server("turn/interrupt", {"threadId": thread, "turnId": turn})
    await ended(server, thread)
    turn = (await server("thread/queue/start", {"threadId": thread}))["turn"]["id"]
    await server.event("hook/started", turnId=turn)
    await server("turn/interrupt", {"threadId": thread, "turnId": turn})
    await ended(server, thread, 2)
    assert (taken(server), await waiting(server, thread)) == ([], (["first", "hunter2", "third"], None))
    (rig.root / "open").touch()
    await server("thread/queue/start", {"threadId": thread})
    await ended(server, thread, 5)
    assert taken(server) == heard(model) == ["first", "third"]


@pytest.mark.differs("an acknowledged message is never lost")
async def test_messages_that_wait_for_a_hook_outlive_a_kill_and_are_still_judged(rig, model):
    thread = await killed_in_a_hook(rig)
    await resume(server := await rig.start(), thread)
    await ended(server, thread, 3)
    assert prompts(await read(server, thread)) == heard(model) == ["first", "third"]
    assert server.events("item/completed")[0]["item"]["clientId"] == "mine"
    assert b"hunter2" not in (await path_of(server, thread)).read_bytes()
    await server.turn(thread, "hunter2 again")
    assert not holds(rig, "hunter2 again")


@pytest.mark.differs("an acknowledged message is never lost")
async def test_deleting_a_thread_deletes_what_waited_for_a_hook(rig):
    thread = await killed_in_a_hook(rig)
    assert holds(rig, "third")
    await (await rig.start())("thread/delete", {"threadId": thread})
    assert not holds(rig, "third")


@pytest.mark.differs("a crash never doubles a message")
async def test_a_message_that_a_hook_has_passed_is_not_run_again(rig):
    slow = command(f"if grep -q second; then until [ -e {rig.root}/open ]; do sleep 0.05; done; fi")
    server = await with_hooks(rig, UserPromptSubmit=[group(slow)])
    thread = await server.thread()
    for words in ("first", "second"):
        server.send("turn/start", {"threadId": thread, "input": said(words)})
    await server.wait(lambda _: len(server.events("hook/started")) == 2)
    await server.kill()
    (rig.root / "open").touch()
    await resume(server := await rig.start(), thread)
    await ended(server, thread)
    assert prompts(await read(server, thread)) == ["first", "second"]


@pytest.mark.differs("a crash never doubles a message")
@pytest.mark.parametrize("is_queued", [True, False])
async def test_a_rollout_that_ends_anywhere_in_a_message_gives_it_once(rig, server, model, is_queued):
    threads = []
    for _ in range(6):
        await server.turn(thread := await server.thread(), "go")
        threads.append((thread, await path_of(server, thread)))
        if not is_queued:
            await server.turn(thread, "once")
            continue
        params = {"threadId": thread, "input": said("once"), "clientUserMessageId": "once"}
        added = (await server("thread/queue/add", params))["queuedSubmission"]
        await ended(server, thread, 2)
        # The queue as it was before the message started.
        with closing(sqlite3.connect(rig.home / "appserver/state-v1.sqlite")) as state, state:
            state.execute("INSERT INTO state VALUES (?, 'queue', ?)", (thread, json.dumps([added])))
    await server.close()
    again = await rig.start()
    for halves, (thread, path) in enumerate(threads):
        lines = path.read_bytes().splitlines(keepends=True)
        first = next(at for at, line in enumerate(lines) if b'"once"' in line and b'"accepted"' not in line)
        whole, is_torn = divmod(halves, 2)
        path.write_bytes(b"".join(lines[: first + whole]) + lines[first + whole][: 150 * is_torn])
        await resume(again, thread)
        if is_queued and not whole:
            await ended(again, thread)
        await again.turn(thread, "after")
        assert prompts(await read(again, thread)) == heard(model) == ["go", "once", "after"], halves


@pytest.mark.differs("a hook judges every message")
async def test_an_interrupt_lets_no_message_past_a_hook_in_an_ephemeral_thread(rig, model):
    server, thread, turn = await held_by_a_hook(rig, ephemeral=True)
    await server("turn/interrupt", {"threadId": thread, "turnId": turn})
    await ended(server, thread)
    assert sum("was dropped" in each["message"] for each in server.events("warning")) == 3
    (rig.root / "open").touch()
    await server.turn(thread, "later")
    assert heard(model) == ["later"]
