import asyncio
import os
import resource
import shutil
import sqlite3
from contextlib import closing

import pytest

from appserver.protocol.errors import RpcError
from appserver.runtime.app import App
from appserver.testing import respond, shell, stall, text
from appserver.threads import records
from appserver.threads.registry import Threads
from support.history import chat, fork, heard, line, listed, message, path_of, prompts, read, resume, write_rollout
from support.hook_setup import answering, group, with_hooks
from support.reference import REFERENCE
from support.turns import said

pytestmark = pytest.mark.differs("our own guarantees")


async def replayed(rig, thread, after=0):
    app = App(str(rig.home))
    found = [each async for batch in app.get(Threads).replay(thread, after) for each in batch]
    found += [each for each in (await app.get(Threads).stored_end(thread))[1] if each[0] > after]
    await app.aclose()
    return found


async def test_a_command_that_was_killed_is_kept_as_failed(rig, server, model):
    model.will(respond(shell("echo begun; sleep 60")))
    thread = await server.thread()
    await server.begin(thread)
    await server.event("item/commandExecution/outputDelta")
    await server.kill()
    for command in (None, REFERENCE):
        again = await rig.start(command=command)
        (turn,) = (await resume(again, thread))["thread"]["turns"]
        assert (turn["status"], turn["items"][-1]["status"]) == ("interrupted", "failed")
        assert "sleep 60" in turn["items"][-1]["command"]
        await again.close()


async def test_numbers_spent_before_a_crash_are_never_used_again(rig, server, model):
    model.will(stall(text(*"x" * 50)[:-1]))
    thread = await server.thread()
    await server.begin(thread)
    await server.wait(lambda _: len(server.events("item/agentMessage/delta")) == 50)
    running = await replayed(rig, thread)
    assert (running[0][0], type(running[-1][1])) == (1, records.ItemStarted)
    await server.kill()
    closing = await replayed(rig, thread, running[-1][0])
    assert [type(record) for _, record in closing] == [records.ItemCompleted, records.TurnEnded]
    assert closing[0][0] > running[-1][0] + 50
    again = await rig.start()
    await resume(again, thread)
    await again.turn(thread)
    whole = await replayed(rig, thread)
    assert whole[: len(running) + 2] == running + closing
    assert [number for number, _ in whole] == sorted({number for number, _ in whole})


@pytest.mark.parametrize("torn", [b'{"timestamp":"x","ordinal":99,"type":"compacted","payload":{"mess', b"\0" * 64])
async def test_a_torn_last_line_costs_only_itself(rig, server, model, torn):
    thread, _ = await chat(server, "one")
    path = await path_of(server, thread)
    await server.kill()
    with path.open("ab") as file:
        file.write(torn)
    for command, words in (
        (None, ["one", "two"]),
        (REFERENCE, ["one", "two", "three"]),
        (None, ["one", "two", "three", "4"]),
    ):
        again = await rig.start(command=command)
        assert prompts((await resume(again, thread))["thread"]) == words[:-1]
        await again.turn(thread, words[-1])
        assert heard(model) == words
        await again.close()


async def test_corrupt_rollouts_hide_no_other_and_unknown_lines_are_kept(rig):
    good, path = write_rollout(rig)
    unknown = line("from_the_future", {"a": 1}) + line("event_msg", {"type": "task_started", "turn_id": []}) + b"[]\n"
    path.write_bytes(before := path.read_bytes().replace(b"\n", b"\r\n\r\n") + unknown)
    broken = [
        write_rollout(rig, **meta) for meta in ({}, {}, {"cwd": {}}, {"timestamp": 5}, {"appserver": {"version": 2}})
    ]
    broken[0][1].write_bytes(b"")
    broken[1][1].rename(f"{broken[1][1]}.zst")
    server = await rig.start()
    assert await listed(server) == [good]
    for thread, _ in broken:
        with pytest.raises(RpcError, match="cannot read the rollout"):
            await resume(server, thread)
    await resume(server, good)
    await server.turn(good, "more")
    assert prompts(await read(server, good)) == ["hello", "more"]
    assert path.read_bytes().startswith(before)


@pytest.mark.parametrize("damage", [os.mkfifo, os.mkdir, lambda path: path.write_bytes(b"\xff\0{" * 2000)])
async def test_no_damaged_side_file_hides_a_thread(rig, server, damage):
    thread, _ = await chat(server, "needle")
    await server("thread/name/set", {"threadId": thread, "name": "a"})
    assert await listed(server) == [thread]
    await server.close()
    index = next((rig.home / "appserver").glob("index-*.sqlite")).relative_to(rig.home)
    databases = (index, "appserver/state-v1.sqlite", "state_5.sqlite")
    folders = ("archived_sessions", "thread-writer-locks", "appserver/archive-v1", "appserver/deleted-v1")
    with closing(sqlite3.connect(rig.home / "state_5.sqlite")) as theirs:
        theirs.executescript("PRAGMA journal_mode = WAL; CREATE TABLE other (a)")
    # The files beside a database come first, while the database is still whole.
    for names in (
        *([f"{each}{suffix}" for each in databases] for suffix in (".lock", "-shm", "-wal")),
        [*databases, *folders, "session_index.jsonl"],
    ):
        for path in (rig.home / name for name in names):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            damage(path)
        reader = await rig.start()
        assert await listed(reader) == await listed(reader, searchTerm="needle") == [thread]
        assert len((await reader("thread/search", {"searchTerm": "needle"}))["data"]) == 1
        assert prompts(await read(reader, thread)) == ["needle"]
        await reader.close()
        for path in (rig.home / name for name in names):
            if str(path).endswith((".lock", "-shm", "-wal")):
                path.rmdir() if path.is_dir() else path.unlink(missing_ok=True)


@pytest.mark.parametrize("damage", ["removed", "overwritten", "torn", "unwritable"])
async def test_a_lost_index_is_rebuilt_with_all_that_the_user_set(rig, server, damage):
    thread, _ = await chat(server, "one")
    await server("thread/name/set", {"threadId": thread, "name": "Kept"})
    await server("thread/metadata/update", {"threadId": thread, "gitInfo": {"branch": "kept"}})
    await listed(server)
    await server.close()
    index = next(rig.home.glob("appserver/index-v2-*.sqlite"))
    if damage in ("removed", "unwritable"):
        index.unlink()
    else:
        index.write_bytes(index.read_bytes()[: 4096 if damage == "torn" else 0] + b"junk" * 40_960)
    if damage == "unwritable":
        index.mkdir(0o700)
    (hit,) = (await (await rig.start())("thread/search", {"searchTerm": "one"}))["data"]
    assert (hit["thread"]["name"], hit["thread"]["gitInfo"]["branch"]) == ("Kept", "kept")
    private = [*rig.home.rglob("rollout-*"), rig.home / "sessions", *(rig.home / "appserver").glob("*.sqlite*")]
    assert {path.stat().st_mode & 0o077 for path in private} == {0}


@pytest.mark.parametrize("room", [0, 4000])
async def test_a_write_that_fails_ends_the_turn_clearly_and_tears_nothing(rig, server, model, room):
    thread, _ = await chat(server, "one")
    path, unlimited = await path_of(server, thread), resource.RLIM_INFINITY

    def fill_the_disk(_):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (path.stat().st_size + room, unlimited))
        return respond(text("long " * 2000))

    model.will(fill_the_disk)
    failed = await server.turn(thread, "two")
    assert (failed["status"], "cannot save the thread" in failed["error"]["message"]) == ("failed", True)
    assert path.read_bytes().endswith(b"}\n")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert (await server.turn(thread, "three"))["status"] == "completed"
    stored = await read(server, thread)
    assert (prompts(stored), stored["turns"][1]["error"]) == (["one", "two", "three"], failed["error"])


async def test_24_servers_share_one_home(rig):
    async def work(server):
        thread, _ = await chat(server, "one")
        await server("thread/name/set", {"threadId": thread, "name": thread})
        await server("thread/metadata/update", {"threadId": thread, "daybreakEnabled": True})
        assert thread in await listed(server)
        return thread

    servers = await asyncio.gather(*(rig.start() for _ in range(24)))
    threads = await asyncio.gather(*map(work, servers))
    shown = (await servers[0]("thread/list", {}))["data"]
    assert {(each["name"], each["daybreakEnabled"]) for each in shown} == {(thread, True) for thread in threads}


@pytest.mark.capped
async def test_a_long_compacted_thread_resumes_in_little_memory(rig, model):
    thread, path = write_rollout(rig)
    bulk = line("response_item", message("assistant", "x" * 100_000))
    with path.open("ab") as file:
        file.writelines([bulk] * 2000)
        file.write(line("compacted", {"message": "", "replacement_history": [message("user", "summary")]}))
    server = await rig.start()
    await resume(server, thread, excludeTurns=True)
    await server.turn(thread, "next")
    assert heard(model) == ["summary", "next"]
    with open(f"/proc/{server.process.pid}/status") as status:
        peak = next(int(row.split()[1]) for row in status if row.startswith("VmHWM"))
    assert peak * 1024 < os.path.getsize(path) / 2


async def test_unloaded_threads_hold_no_descriptor_and_no_lock(rig, server):
    async def come_and_go():
        thread, _ = await chat(server, "one")
        await server("thread/unsubscribe", {"threadId": thread})
        await server.event("thread/closed", threadId=thread)

    await asyncio.gather(*(come_and_go() for _ in range(10)))
    held = [os.path.realpath(entry) for entry in os.scandir(f"/proc/{server.process.pid}/fd")]
    assert [path for path in held if path.endswith((".jsonl", ".lock"))] == []
    assert os.listdir(rig.home / "thread-writer-locks") == [".coordination.lock"]


async def test_a_message_that_waits_behind_a_command_outlives_a_kill(rig, server, model):
    model.will(respond(shell("echo begun; sleep 60")))
    turn = await server.begin(thread := await server.thread(), "one")
    await server.event("item/commandExecution/outputDelta")
    await server("turn/steer", {"threadId": thread, "expectedTurnId": turn, "input": said("two")})
    await server.kill()
    for _ in range(2):
        await server.close()
        server = await rig.start()
        assert prompts((await resume(server, thread))["thread"]) == ["one", "two"]
    await server.turn(thread, "three")
    assert heard(model) == ["one", "two", "three"]


async def test_a_message_whose_turn_had_not_begun_is_recovered_but_not_by_a_fork(rig, server):
    thread, (_, second) = await chat(server, "one", "two")
    path, forked = await path_of(server, thread), await fork(server, thread, beforeTurnId=second)
    await server.close()
    data = path.read_bytes()
    path.write_bytes(data[: data.index(b"\n", data.rindex(b'"accepted"')) + 1])
    again = await rig.start()
    resumed = (await resume(again, thread))["thread"]
    assert (prompts(resumed), resumed["turns"][1]["id"]) == (["one", "two"], second)
    assert prompts((await resume(again, forked["id"]))["thread"]) == ["one"]


async def test_a_message_that_a_hook_blocks_is_never_stored(rig):
    server = await with_hooks(rig, UserPromptSubmit=[group(answering(decision="block", reason="a secret"))])
    thread, _ = await chat(server, "hunter2")
    assert b"hunter2" not in (await path_of(server, thread)).read_bytes()


async def test_a_copied_home_shows_its_own_threads(rig, server):
    gone, kept = [(await chat(server, words))[0] for words in ("one", "two")]
    assert await listed(server) == [kept, gone]
    await server.close()
    copy = shutil.copytree(rig.home, rig.root / "copy")
    next(copy.rglob(f"rollout-*{gone}.jsonl")).unlink()
    (shown,) = (await (await rig.start(env={"CODEX_HOME": str(copy)}))("thread/list", {}))["data"]
    assert (shown["id"], shown["path"].startswith(f"{copy}/")) == (kept, True)


async def test_items_that_no_provider_knows_are_kept_from_the_model(rig, server, model):
    thread, path = write_rollout(rig)
    ghost = {"type": "ghost_snapshot", "ghost_commit": {"id": "abc"}}
    with path.open("ab") as file:
        file.write(line("compacted", {"message": "", "replacement_history": [message("user", "hello"), ghost]}))
        file.write(line("response_item", ghost) + line("response_item", {"type": "other"}))
    await resume(server, thread)
    await server.turn(thread, "again")
    assert ({item["type"] for item in model.requests[-1]["input"]}, heard(model)) == ({"message"}, ["hello", "again"])


async def test_a_turn_that_ends_late_does_not_cut_the_next_short(rig, server):
    thread, path = write_rollout(rig)
    events = [("task_started", "a"), ("task_started", "b"), ("turn_aborted", "a"), ("user_message", "b")]
    with path.open("ab") as file:
        for kind, turn in (*events, ("task_complete", "b")):
            file.write(line("event_msg", {"type": kind, "turn_id": turn, "message": "late"}))
    forked = await fork(server, thread, lastTurnId="b")
    assert [(turn["id"], turn["status"]) for turn in forked["turns"][1:]] == [("a", "interrupted"), ("b", "completed")]
    assert prompts(forked) == ["hello", "late"]
