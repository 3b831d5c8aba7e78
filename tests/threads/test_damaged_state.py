"""History is in the rollouts, so threads go on while the store of what a user sets is damaged."""

import os
import sqlite3
from contextlib import closing

import pytest

from appserver.protocol.errors import RpcError
from appserver.runtime.app import App
from appserver.threads import labels
from support.history import chat, fork, prompts, read, resume
from support.turns import said

pytestmark = pytest.mark.differs("our own store")


def garble_values(path):
    with closing(sqlite3.connect(path)) as state, state:
        state.execute("UPDATE state SET value = '{'")


DAMAGES = {
    "overwritten": lambda path: path.write_bytes(b"\xff\0{" * 2000),
    "pages": lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\xff")),
    "truncated": lambda path: os.truncate(path, 5000),
    "values": garble_values,
}


async def damaged(rig, server, damage="overwritten"):
    """A thread with something of each kind in the store, the store, and its bytes from before the damage."""
    thread, _ = await chat(server, "one")
    await server.close()
    server, on = await rig.start(), {"threadId": thread}
    await server("thread/name/set", on | {"name": "named"})
    await server("thread/goal/set", on | {"objective": "finish", "status": "paused", "origin": "user"})
    await server("thread/queue/add", on | {"input": said("queued"), "clientUserMessageId": "q"})
    await server("thread/attachment/add", on | {"attachmentType": "pr", "identityKey": "1", "payload": 1})
    await server.close()
    path = rig.home / "appserver/state-v1.sqlite"
    whole = path.read_bytes()
    DAMAGES[damage](path)
    return thread, path, whole


@pytest.mark.parametrize("damage", DAMAGES)
async def test_a_thread_resumes_with_a_warning_and_has_all_again_once_the_store_is_restored(rig, server, damage):
    thread, path, whole = await damaged(rig, server, damage)
    broken, server, on = path.read_bytes(), await rig.start(), {"threadId": thread}
    await resume(server, thread)
    warning = await server.event("warning", threadId=thread)
    assert "queued messages and goal" in warning["message"]
    assert str(path) in warning["message"]
    assert (await server.turn(thread, "two"))["status"] == "completed"
    for method in ("thread/goal/get", "thread/queue/list", "thread/attachment/list", "thread/delete"):
        with pytest.raises(RpcError, match=r"cannot read .*state-v1\.sqlite"):
            await server(method, on)
    assert prompts(await read(server, thread)) == ["one", "two"]
    assert (server.events("warning"), server.events("thread/goal/cleared")) == ([warning], [])
    await server.close()
    # Garbled values leave a sound database, which still takes the mark of an unread turn.
    assert damage == "values" or path.read_bytes() == broken

    path.write_bytes(whole)
    server = await rig.start()
    await resume(server, thread)
    await server.event("turn/completed")
    assert prompts(await read(server, thread)) == ["one", "two", "queued"]
    assert (await server("thread/goal/get", on))["goal"]["objective"] == "finish"
    assert not server.events("warning")


async def test_a_fork_says_what_it_lacks_and_is_not_remembered_until_the_user_says_so(rig, server):
    thread, path, whole = await damaged(rig, server)
    server = await rig.start()
    with pytest.raises(RpcError, match=r"cannot read .*state-v1\.sqlite"):
        await fork(server, thread, deferGoalContinuation=True)
    assert len([*rig.home.rglob("rollout-*")]) == 1
    made = (await server("thread/fork", {"threadId": thread}))["thread"]
    assert (prompts(made), made["name"]) == (["one"], "named")
    assert "attachments" in (await server.event("warning", threadId=made["id"]))["message"]
    assert (await server.turn(made["id"], "two"))["status"] == "completed"
    await server.close()

    path.write_bytes(whole)
    app = App(str(rig.home))
    assert labels.not_to_remember(app) == {made["id"]}
    await (await rig.start())("thread/memoryMode/set", {"threadId": made["id"], "mode": "enabled"})
    assert not labels.not_to_remember(app)
    await app.aclose()


async def test_a_deleted_fork_leaves_no_mark(rig, server):
    thread, path, whole = await damaged(rig, server)
    made = await fork(server := await rig.start(), thread)
    await server.close()
    assert [*rig.home.rglob(f"*{made['id']}")]
    path.write_bytes(whole)
    await (await rig.start())("thread/delete", {"threadId": made["id"]})
    assert not [*rig.home.rglob(f"*{made['id']}")]


def refuse_deletions(path):
    with closing(sqlite3.connect(path)) as state:
        state.execute("CREATE TRIGGER broken BEFORE DELETE ON state BEGIN SELECT raise(ABORT, 'broken'); END")


async def test_a_delete_that_fails_only_to_clear_the_store_succeeds_and_says_what_stays(rig, server):
    thread, path, whole = await damaged(rig, server)
    path.write_bytes(whole)
    refuse_deletions(path)
    server = await rig.start()
    await server("thread/delete", {"threadId": thread})
    await server.event("thread/deleted", threadId=thread)
    assert f"still stored: cannot write {path}" in (await server.event("warning", threadId=thread))["message"]
    assert not [*rig.home.rglob("rollout-*")]


async def test_a_new_thread_runs_without_memories(rig, server):
    await damaged(rig, server)
    server = await rig.start("-c", "features.memories=true")
    assert (await server.turn(await server.thread()))["status"] == "completed"
    assert [each["message"].split()[0] for each in server.events("warning")] == ["Any", "Memories"]
