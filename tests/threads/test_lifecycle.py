import shutil
import subprocess
import uuid

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import respond, stall, text
from appserver.threads.forking import MAX_COPIED_BYTES
from support.history import chat, coding_turn, fork, heard, line, listed, message, path_of, prompts, read, resume


async def test_stored_history_equals_what_was_streamed(rig, server):
    thread = await server.thread()
    streamed = await coding_turn(rig, server, thread)
    await server.kill()
    (stored,) = (await read(await rig.start(), thread))["turns"]
    assert stored == streamed | {"itemsView": "full"}


@pytest.mark.differs("Codex takes the sandbox from its configuration again")
async def test_resume_restores_the_settings_unless_told_otherwise(rig, server, model):
    thread, _ = await chat(server, "one", model="chosen", approvalPolicy="untrusted", baseInstructions="Be brief.")
    await server.turn(thread, "two", effort="high")
    await server.kill()
    again = await rig.start()
    resumed = await resume(again, thread)
    assert (resumed["model"], resumed["approvalPolicy"], resumed["reasoningEffort"]) == ("chosen", "untrusted", "high")
    assert resumed["sandbox"]["type"] == "workspaceWrite"
    assert (await again.event("thread/tokenUsage/updated"))["tokenUsage"]["total"]["totalTokens"] == 30
    assert (await resume(again, thread, sandbox="read-only"))["sandbox"]["type"] == "readOnly"
    await again.turn(thread, "three")
    assert (heard(model), model.requests[-1]["instructions"]) == (["one", "two", "three"], "Be brief.")


@pytest.mark.differs("Codex stores nothing before the first turn")
async def test_a_thread_without_turns_resumes_but_is_not_listed(rig, server):
    thread = await server.thread()
    await server.close()
    again = await rig.start()
    assert (await resume(again, thread))["thread"]["turns"] == []
    assert await listed(again) == []
    await again.turn(thread)
    assert await listed(again) == [thread]


@pytest.mark.differs("Codex holds an unsubscribed thread for long")
async def test_an_unsubscribed_thread_is_handed_to_another_process(rig, server):
    thread, _ = await chat(server, "one")
    other = await rig.start()
    for method in ("thread/resume", "thread/delete"):
        with pytest.raises(RpcError, match="already has an active writer"):
            await other(method, {"threadId": thread})
    assert await server("thread/unsubscribe", {"threadId": thread}) == {"status": "unsubscribed"}
    assert prompts((await resume(other, thread))["thread"]) == ["one"]
    await server.event("thread/closed", threadId=thread)
    assert (await server("thread/loaded/list"))["data"] == []
    assert await server("thread/unsubscribe", {"threadId": thread}) == {"status": "notLoaded"}


@pytest.mark.differs("Codex holds an unsubscribed thread for long")
async def test_a_running_turn_keeps_its_thread_loaded_and_can_be_joined(server, model):
    model.will(stall(text("so far")[:2]))
    busy, idle = await server.thread(), await server.thread()
    turn = await server.begin(busy)
    await server.event("item/agentMessage/delta")
    for thread in (busy, idle):
        await server("thread/unsubscribe", {"threadId": thread})
    await server.event("thread/closed", threadId=idle)
    joined = (await resume(server, busy))["thread"]
    assert (joined["status"]["type"], joined["turns"][0]["status"]) == ("active", "inProgress")
    await server("thread/unsubscribe", {"threadId": busy})
    assert await server("thread/unsubscribe", {"threadId": busy}) == {"status": "notSubscribed"}
    await server("turn/interrupt", {"threadId": busy, "turnId": turn})
    await server.event("thread/closed", threadId=busy)


async def test_a_thread_starts_in_the_environment_that_it_names(rig, server):
    local = {"environmentId": "local", "cwd": str(rig.user)}
    started = await server("thread/start", {"environments": [local]})
    assert started["thread"]["environments"][0]["cwd"] == str(rig.user)
    assert (await server("thread/start", {"environments": []}))["thread"]["environments"] == []
    with pytest.raises(RpcError, match="unknown turn environment id `far`"):
        await server("thread/start", {"environments": [local | {"environmentId": "far"}]})


async def test_a_fork_carries_the_goal_when_asked(server):
    thread, _ = await chat(server, "one")
    await server("thread/goal/set", {"threadId": thread, "objective": "Finish", "status": "paused"})
    forked = (await fork(server, thread, deferGoalContinuation=True))["id"]
    goal = (await server("thread/goal/get", {"threadId": forked}))["goal"]
    assert (goal["threadId"], goal["objective"]) == (forked, "Finish")


async def test_loaded_threads_come_in_pages(server):
    threads = sorted([await server.thread() for _ in range(3)])
    first = await server("thread/loaded/list", {"limit": 2})
    rest = await server("thread/loaded/list", {"cursor": first["nextCursor"]})
    assert (first["data"] + rest["data"], rest["nextCursor"]) == (threads, None)


async def test_an_unknown_or_malformed_id_is_refused(server):
    errors = dict.fromkeys(("resume", "fork", "archive", "delete"), "no rollout found for thread id")
    errors |= {"read": "thread not loaded:", "turns/list": "thread not loaded:", "unarchive": "no archived rollout"}
    for method, error in errors.items():
        with pytest.raises(RpcError, match=error):
            await server(f"thread/{method}", {"threadId": str(uuid.uuid4())})
        with pytest.raises(RpcError, match=r"invalid (thread|session) id"):
            await server(f"thread/{method}", {"threadId": "../config.toml"})


async def test_an_ephemeral_thread_leaves_nothing_behind(rig, server, model):
    thread, _ = await chat(server, "one", "two", ephemeral=True)
    assert heard(model) == ["one", "two"]
    assert (await server("thread/read", {"threadId": thread}))["thread"]["path"] is None
    with pytest.raises(RpcError, match="ephemeral threads do not support includeTurns"):
        await read(server, thread)
    assert not list(rig.home.rglob(f"*{thread}*.jsonl"))


async def test_a_fork_takes_history_up_to_any_turn(rig, server, model):
    thread, turns = await chat(server, "one", "two", "three")
    await server("thread/name/set", {"threadId": thread, "name": "Source"})
    whole = await fork(server, thread)
    assert (prompts(whole), whole["forkedFromId"], whole["name"]) == (["one", "two", "three"], thread, "Source")
    assert prompts(await fork(server, thread, beforeTurnId=turns[1])) == ["one"]
    middle = (await fork(server, thread, lastTurnId=turns[1]))["id"]
    await server.turn(middle, "aside")
    await server.turn(thread, "four")
    assert prompts(await fork(server, middle, lastTurnId=turns[0])) == ["one"]
    with pytest.raises(RpcError, match="turn not found: nope"):
        await fork(server, thread, lastTurnId="nope")
    grandchild = (await fork(server, middle))["id"]
    await server.close()
    again = await rig.start()
    await resume(again, grandchild)
    await again.turn(grandchild, "more")
    assert heard(model) == ["one", "two", "aside", "more"]
    passing = await fork(again, thread, lastTurnId=turns[0], ephemeral=True, excludeTurns=True)
    await again.turn(passing["id"], "briefly")
    assert (heard(model), passing["path"]) == (["one", "briefly"], None)


async def test_a_fork_of_a_running_turn_shows_it_as_interrupted(server, model):
    model.will(stall(text("so far")[:2]))
    thread = await server.thread()
    turn = await server.begin(thread)
    await server.event("item/agentMessage/delta")
    assert [each["status"] for each in (await fork(server, thread))["turns"]] == ["interrupted"]
    with pytest.raises(RpcError, match="identifies an in-progress turn"):
        await fork(server, thread, lastTurnId=turn)


async def test_an_attached_fork_is_listed_only_under_its_source(server):
    thread, _ = await chat(server, "one")
    attached = await fork(server, thread, attachToSource=True)
    assert attached["attachedToThreadId"] == thread
    assert (await listed(server), await listed(server, attachedToThreadId=thread)) == ([thread], [attached["id"]])
    with pytest.raises(RpcError, match="attached"):
        await server("thread/delete", {"threadId": thread})


@pytest.mark.differs("Codex takes a paginated rollout only from its home")
async def test_resume_and_fork_by_a_path_outside_the_home(rig, server, model):
    thread, _ = await chat(server, "one")
    path, moved = await path_of(server, thread), rig.root / "kept.jsonl"
    await server.close()
    shutil.move(path, moved)
    again = await rig.start()
    copy = await fork(again, "", path=str(moved))
    assert (await resume(again, "", path=str(moved)))["thread"]["id"] == thread
    await again.turn(thread, "two")
    assert heard(model) == prompts(await read(again, thread)) == ["one", "two"]
    moved.unlink()
    assert prompts(await read(again, copy["id"])) == ["one"]
    with pytest.raises(RpcError, match="failed to resolve rollout path"):
        await fork(again, thread, path=str(moved))


async def test_injected_items_and_a_given_history_reach_the_model(rig, server, model):
    thread = (await resume(server, str(uuid.uuid4()), history=[message("user", "given")]))["thread"]["id"]
    await server("thread/inject_items", {"threadId": thread, "items": [message("user", "injected")]})
    with pytest.raises(RpcError, match=r"items\[1\] is not a valid response item: missing field `role`"):
        await server("thread/inject_items", {"threadId": thread, "items": [message("user", "no"), {"type": "message"}]})
    await server.close()
    again = await rig.start()
    await resume(again, thread)
    await again.turn(thread, "asked")
    assert heard(model) == ["given", "injected", "asked"]


async def test_a_revert_drops_turns_but_not_from_a_fork(rig, server, model):
    thread, turns = await chat(server, "one", "two", "three")
    forked = (await fork(server, thread))["id"]
    model.will(stall(text("so far")[:2]))
    since = len(server.log)
    await server.begin(thread, "running")
    await server.event("item/agentMessage/delta", since)
    reverted = await server("thread/revert", {"threadId": thread, "beforeTurnId": turns[1]})
    await server.event("thread/reverted", threadId=thread)
    page = await server("thread/turns/list", {"threadId": thread, "cursor": reverted["turnsBackwardsCursor"]})
    assert [turn["id"] for turn in page["data"]] == turns[:1]
    await server.turn(thread, "instead")
    assert heard(model) == ["one", "instead"]
    with pytest.raises(RpcError, match="turn not found"):
        await server("thread/revert", {"threadId": thread, "beforeTurnId": turns[2]})
    await server.close()
    again = await rig.start()
    assert prompts((await resume(again, thread))["thread"]) == ["one", "instead"]
    await again.turn(thread, "last")
    assert heard(model) == ["one", "instead", "last"]
    assert prompts(await read(again, forked)) == ["one", "two", "three"]


@pytest.mark.differs("Codex 0.173 has no rollback")
async def test_a_rollback_undoes_a_compaction_and_may_drop_everything(server, model):
    thread, _ = await chat(server, "one")
    model.will(respond(text("the summary"), input_tokens=900))
    since = len(server.log)
    await server("thread/compact/start", {"threadId": thread})
    await server.event("turn/completed", since)
    assert len((await server("thread/rollback", {"threadId": thread, "numTurns": 1}))["thread"]["turns"]) == 1
    assert server.events("thread/tokenUsage/updated")[-1]["tokenUsage"]["last"]["inputTokens"] == 10
    await server.turn(thread, "two")
    assert heard(model) == ["one", "two"]
    assert (await server("thread/rollback", {"threadId": thread, "numTurns": 9}))["thread"]["turns"] == []
    await server.turn(thread, "anew")
    assert heard(model) == ["anew"]
    with pytest.raises(RpcError, match="numTurns must be >= 1"):
        await server("thread/rollback", {"threadId": thread, "numTurns": 0})


async def test_names_and_metadata_last(rig):
    script = (
        "git init -qb trunk && git -c user.name=t -c user.email=t@t commit -qm x --allow-empty && git pack-refs --all"
    )
    script += " && git remote add origin https://user:secret@example.com/r.git && git rev-parse HEAD"
    sha = subprocess.check_output(script, shell=True, cwd=rig.cwd, text=True).strip()
    server = await rig.start()
    thread, _ = await chat(server, "one")
    git = {"sha": sha, "branch": "trunk", "originUrl": "https://example.com/r.git"}
    assert (await read(server, thread))["gitInfo"] == git
    await server("thread/name/set", {"threadId": thread, "name": " Café ☕ "})
    assert (await server.event("thread/name/updated"))["threadName"] == "Café ☕"
    edit = {"gitInfo": {"branch": " next ", "sha": None}, "daybreakEnabled": True}
    await server("thread/metadata/update", {"threadId": thread, **edit})
    for bad, error in (
        ({}, "at least one field"),
        ({"gitInfo": {"sha": " "}}, "empty"),
        ({"projectId": "x"}, "project"),
    ):
        with pytest.raises(RpcError, match=error):
            await server("thread/metadata/update", {"threadId": thread, **bad})
    await server.close()
    again = await rig.start()
    stored = await read(again, thread)
    assert (stored["name"], stored["daybreakEnabled"]) == ("Café ☕", True)
    assert stored["gitInfo"] == git | {"branch": "next", "sha": None}
    for params in ({"conversationId": thread}, {"rolloutPath": stored["path"]}):
        summary = (await again("getConversationSummary", params))["summary"]
        assert (summary["conversationId"], summary["preview"], summary["source"]) == (thread, "one", "vscode")


async def test_archive_unarchive_and_delete(rig, server):
    thread, _ = await chat(server, "one")
    path = await path_of(server, thread)
    await server("thread/archive", {"threadId": thread})
    await server.event("thread/archived", threadId=thread)
    assert (await listed(server), await listed(server, archived=True)) == ([], [thread])
    assert prompts(await read(server, thread)) == ["one"]
    with pytest.raises(RpcError, match="is archived"):
        await resume(server, thread)
    assert (await server("thread/unarchive", {"threadId": thread}))["thread"]["path"] == str(path)
    await server.event("thread/unarchived", threadId=thread)
    await resume(server, thread)
    await server("thread/name/set", {"threadId": thread, "name": "Private"})
    await server("thread/delete", {"threadId": thread})
    await server.event("thread/deleted", threadId=thread)
    assert await listed(server) == list(rig.home.rglob(f"*{thread}*.jsonl")) == []
    assert "Private" not in (rig.home / "session_index.jsonl").read_text()


@pytest.mark.differs("Codex refuses to delete a thread that has a fork")
@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.capped
async def test_a_deleted_thread_is_hidden_until_the_last_fork_that_points_into_it_goes(rig, server, is_long):
    thread, _ = await chat(server, "one")
    if is_long:
        with (await path_of(server, thread)).open("ab") as file:
            file.writelines([line("padding", "x" * (1 << 20))] * (MAX_COPIED_BYTES >> 20))
    child = (await fork(server, thread))["id"]
    grandchild = (await fork(server, child))["id"]
    for each in (thread, child):
        await server("thread/delete", {"threadId": each})
    assert len(list(rig.home.rglob("rollout-*"))) == (3 if is_long else 1)
    await server.turn(grandchild, "two")
    assert prompts(await read(server, grandchild)) == ["one", "two"]
    assert (await listed(server), await listed(server, archived=True)) == ([grandchild], [])
    with pytest.raises(RpcError, match="no archived rollout found"):
        await server("thread/unarchive", {"threadId": thread})
    await server("thread/delete", {"threadId": grandchild})
    assert list(rig.home.rglob("rollout-*")) == []
