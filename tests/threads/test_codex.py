"""History moves both ways between us and the real Codex."""

import asyncio
import os

import orjson
import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import call, fail, respond, text
from appserver.threads.forking import MAX_COPIED_BYTES
from appserver.threads.rollout.encode import aside
from support.history import chat, codex_129, coding_turn, fork, heard, listed, path_of, prompts, read, resume
from support.reference import REFERENCE
from support.turns import ended, kinds, prompt

pytestmark = pytest.mark.differs("runs both servers itself")
TOOLS = [{"type": "function", "name": "lookup", "description": "Looks up.", "inputSchema": {"type": "object"}}]


async def start(rig, version):
    server = await rig.start(command=REFERENCE if version == "0.173" else codex_129())
    # What Codex sends is not ours to check.
    rig.servers.remove(server)
    return server


async def varied_thread(rig, server, **params):
    thread = await server.thread(dynamicTools=TOOLS, model="chosen", **params)
    await coding_turn(rig, server, thread)
    server.answer = lambda _: {"contentItems": [{"type": "inputText", "text": "found"}], "success": True}
    rig.model.will(respond(call("lookup", {"q": 1})), fail(500))
    await server.turn(thread, "look it up")
    await server("thread/name/set", {"threadId": thread, "name": "Named"})
    return thread


async def compact(rig, server, thread):
    rig.model.will(respond(text("the summary")))
    since = len(server.log)
    await server("thread/compact/start", {"threadId": thread})
    await server.event("turn/completed", since)


async def go_on(server, thread, words):
    await resume(server, thread)
    assert (await server.turn(thread, words))["status"] == "completed"
    await server.close()


def outline(turns):
    return [(turn["id"], turn["status"], [(item["type"], item["id"]) for item in turn["items"]]) for turn in turns]


@pytest.mark.parametrize(("version", "mode"), [("0.173", "paginated"), ("0.173", "legacy"), ("0.129", "legacy")])
async def test_we_list_read_and_resume_what_codex_wrote(rig, model, version, mode):
    codex = await start(rig, version)
    thread = await varied_thread(rig, codex, historyMode=mode)
    await compact(rig, codex, thread)
    theirs = await read(codex, thread)
    ours = await rig.start()
    if version == "0.173":
        with pytest.raises(RpcError, match="already has an active writer"):
            await resume(ours, thread)
    await codex.close()
    seen = await read(ours, thread)
    assert outline(seen["turns"]) == outline(theirs["turns"])
    if mode == "paginated":
        assert seen["turns"] == theirs["turns"]
    assert (await listed(ours), seen["name"], seen["preview"], seen["historyMode"]) == (
        [thread],
        "Named",
        "edit it",
        mode,
    )
    resumed = await resume(ours, thread)
    assert (resumed["model"], resumed["approvalPolicy"], resumed["sandbox"]["type"]) == (
        "chosen",
        "never",
        "workspaceWrite",
    )
    await go_on(ours, thread, "from us")
    request = model.requests[-1]
    assert ("the summary" in str(request["input"]), "marker-42" in str(request["input"])) == (True, False)
    assert "lookup" in [tool.get("name") for tool in request["tools"]]
    codex = await start(rig, version)
    assert prompts((await resume(codex, thread))["thread"]) == ["edit it", "look it up", "from us"]
    await go_on(codex, thread, "from Codex")
    assert heard(model)[-2:] == ["from us", "from Codex"]


@pytest.mark.parametrize(("version", "mode"), [("0.173", "paginated"), ("0.173", "legacy"), ("0.129", "paginated")])
async def test_codex_lists_and_resumes_ours_with_its_commands_and_patches(rig, server, model, version, mode):
    thread = await varied_thread(rig, server, historyMode=mode, baseInstructions="Be brief.")
    await server.turn(thread, "regretted")
    await server("thread/rollback", {"threadId": thread, "numTurns": 1})
    ours = await read(server, thread)
    codex = await start(rig, version)
    if version == "0.173":
        with pytest.raises(RpcError, match="already has an active writer"):
            await resume(codex, thread)
    await server.close()
    assert await listed(codex) == [thread]
    turns = (await resume(codex, thread))["thread"]["turns"]
    if (version, mode) == ("0.173", "paginated"):
        assert turns[:2] == ours["turns"]
    # Codex shows commands only in paginated threads, whoever ran them.
    *_, edit, answer = turns[0]["items"]
    assert answer["text"] == "édité"
    assert edit["changes"] == ours["turns"][0]["items"][3]["changes"]
    await go_on(codex, thread, "from Codex")
    assert heard(model) == ["edit it", "look it up", "from Codex"]
    assert all(part in str(model.requests[-1]) for part in ("marker-42", "Add File: b.txt", "Be brief."))
    again = await rig.start()
    assert prompts(await read(again, thread)) == ["edit it", "look it up", "from Codex"]
    await go_on(again, thread, "from us")
    assert heard(model) == ["edit it", "look it up", "from Codex", "from us"]


async def test_codex_s_model_sees_our_compaction_and_our_revert_of_one(rig, server, model):
    (kept, _), (undone, _) = await chat(server, "one"), await chat(server, "one", "two")
    for thread in (kept, undone):
        await compact(rig, server, thread)
    await server("thread/rollback", {"threadId": undone, "numTurns": 1})
    await server.close()
    await go_on(await start(rig, "0.173"), undone, "three")
    assert heard(model) == ["one", "two", "three"]
    await go_on(await start(rig, "0.173"), kept, "three")
    assert "the summary" in str(model.requests[-1]["input"])


async def test_codex_s_forks_reverts_sections_and_archive_show_here(rig, model):
    codex = await start(rig, "0.173")
    thread, turns = await chat(codex, "one", "two", "three")
    early = (await fork(codex, thread, lastTurnId=turns[1]))["id"]
    await codex("thread/revert", {"threadId": thread, "beforeTurnId": turns[1]})
    await codex.turn(thread, "instead")
    late = (await fork(codex, thread))["id"]
    await codex.turn(late, "later")
    section = (await codex("threadSection/create", {"name": "Soon"}))["section"]
    await codex("thread/section/move", {"threadId": late, "sectionId": section["id"]})
    await codex("thread/metadata/update", {"threadId": late, "gitInfo": {"branch": "theirs"}})
    await codex("thread/archive", {"threadId": early})
    await codex.close()
    ours = await rig.start()
    assert (await listed(ours), await listed(ours, archived=True)) == ([late, thread], [early])
    assert (prompts(await read(ours, thread)), prompts(await read(ours, early))) == (["one", "instead"], ["one", "two"])
    seen = await read(ours, late)
    assert (seen["section"], seen["gitInfo"]["branch"]) == (section, "theirs")
    assert await listed(ours, sectionId=section["id"]) == [late]
    ours_of_theirs = (await fork(ours, thread))["id"]
    await ours("thread/delete", {"threadId": thread})
    await go_on(ours, late, "from us")
    for each, said in ((late, ["one", "instead", "later", "from us"]), (ours_of_theirs, ["one", "instead"])):
        codex = await start(rig, "0.173")
        assert thread not in await listed(codex)
        assert prompts((await resume(codex, each))["thread"]) == said
        await go_on(codex, each, "from Codex")
        assert heard(model) == [*said, "from Codex"]


@pytest.mark.parametrize("version", ["0.173", "0.129"])
async def test_codex_resumes_our_fork(rig, server, model, version):
    thread, turns = await chat(server, "one", "two")
    forked = (await fork(server, thread, lastTurnId=turns[0]))["id"]
    await server.turn(forked, "aside")
    await server.close()
    codex = await start(rig, version)
    assert prompts((await resume(codex, forked))["thread"]) == ["one", "aside"]
    await go_on(codex, forked, "from Codex")
    assert heard(model) == ["one", "aside", "from Codex"]


async def test_codex_resumes_our_fork_of_a_long_thread(rig, server, model):
    thread, _ = await chat(server, "one")
    path = await path_of(server, thread)
    await server.close()
    last = orjson.loads(path.read_bytes().splitlines()[-1])
    with path.open("ab") as file:
        for step in range(1, (MAX_COPIED_BYTES >> 20) + 1):
            head = {"timestamp": last["timestamp"], "ordinal": last["ordinal"] + step}
            file.write(orjson.dumps(head | aside({"padding": "x" * (1 << 20)})) + b"\n")
    ours = await rig.start()
    forked = await fork(ours, thread)
    assert os.path.getsize(forked["path"]) < 1 << 20
    await ours.close()
    codex = await start(rig, "0.173")
    await resume(codex, thread)
    assert prompts((await resume(codex, forked["id"]))["thread"]) == ["one"]
    await go_on(codex, forked["id"], "two")
    assert heard(model) == ["one", "two"]


async def test_a_rollback_by_codex_129_holds_here(rig, model):
    codex = await start(rig, "0.129")
    thread, _ = await chat(codex, "one", "two")
    # It reports a turn's end a moment before it allows a rollback.
    await codex.close()
    await resume(codex := await start(rig, "0.129"), thread)
    await codex("thread/rollback", {"threadId": thread, "numTurns": 1})
    await codex.close()
    ours = await rig.start()
    assert prompts(await read(ours, thread)) == ["one"]
    await go_on(ours, thread, "three")
    assert heard(model) == ["one", "three"]


@pytest.mark.parametrize("by_us", [True, False])
async def test_compressed_rollouts_travel_both_ways(rig, model, by_us):
    first = await (rig.start() if by_us else start(rig, "0.173"))
    thread, _ = await chat(first, "one")
    forked, path = (await fork(first, thread))["id"], await path_of(first, thread)
    await first.close()
    os.utime(path, (1_700_000_000, 1_700_000_000))
    first = await (rig.start() if by_us else start(rig, "0.173"))
    await first("rollout/compress")
    async with asyncio.timeout(30):
        while path.exists():
            await first("thread/loaded/list", {})
    await first.close()
    assert os.path.getmtime(f"{path}.zst") == 1_700_000_000
    for each in (forked, thread):
        second = await (start(rig, "0.173") if by_us else rig.start())
        assert thread in await listed(second)
        assert prompts((await resume(second, each))["thread"]) == ["one"]
        await go_on(second, each, "two")
        assert heard(model) == ["one", "two"]


async def test_a_goal_set_in_codex_holds_here_until_either_changes_it(rig, model):
    async def goal(server, method, **params):
        return (await server(f"thread/goal/{method}", {"threadId": thread, **params})).get("goal")

    codex, ours = await start(rig, "0.173"), await rig.start()
    thread, _ = await chat(codex, "one")
    theirs = await goal(codex, "set", objective="first", status="paused", tokenBudget=500)
    assert await goal(ours, "get") == theirs
    await goal(codex, "clear")
    assert await goal(ours, "get") is None
    await goal(codex, "set", objective="second", status="paused")
    await goal(ours, "clear")
    assert await goal(ours, "get") is None
    await goal(codex, "set", objective="third", status="usageLimited")
    await codex.close()
    since = len(ours.log)
    await resume(ours, thread)
    seen = (await ours.event("thread/goal/updated", since))["goal"]
    assert (seen["objective"], seen["status"]) == ("third", "usageLimited")


@pytest.mark.parametrize("mode", ["paginated", "legacy"])
async def test_archiving_and_unarchiving_here_lock_codex_out_of_nothing(rig, model, mode):
    codex = await start(rig, "0.173")
    (shelved, _), (revived, _) = [await chat(codex, words, historyMode=mode) for words in ("one", "two")]
    await codex("thread/archive", {"threadId": revived})
    await codex.close()
    ours, other = await rig.start(), await rig.start()
    assert await listed(other) == [shelved]
    await ours("thread/archive", {"threadId": shelved})
    await ours("thread/unarchive", {"threadId": revived})
    assert (await listed(other), await listed(other, archived=True)) == ([revived], [shelved])
    with pytest.raises(RpcError, match="is archived"):
        await resume(ours, shelved)
    await go_on(ours, revived, "from us")
    codex = await start(rig, "0.173")
    await codex("thread/unarchive", {"threadId": revived})
    assert prompts((await resume(codex, revived))["thread"]) == ["two", "from us"]
    if mode == "legacy":
        await codex("thread/unarchive", {"threadId": shelved})
    await go_on(codex, shelved, "from Codex")
    if mode == "paginated":
        await other("thread/unarchive", {"threadId": shelved})
    assert await listed(other) == [revived, shelved]
    await other("thread/delete", {"threadId": revived})
    assert not os.listdir(rig.home / "appserver/archive-v1")


@pytest.mark.parametrize("version", ["0.173", "0.129"])
async def test_codex_sees_a_legacy_thread_archived_here_and_an_archiving_undone(rig, model, version):
    codex = await start(rig, version)
    mode = {"historyMode": "legacy"} if version == "0.173" else {}
    (shelved, _), (undone, _) = [await chat(codex, words, **mode) for words in ("one", "two")]
    await codex.close()
    ours = await rig.start()
    for method, thread in (("archive", shelved), ("archive", undone), ("unarchive", undone)):
        await ours(f"thread/{method}", {"threadId": thread})
    codex = await start(rig, version)
    assert (await listed(codex), await listed(codex, archived=True)) == ([undone], [shelved])
    await codex("thread/unarchive", {"threadId": shelved})
    for thread, said in ((shelved, "one"), (undone, "two")):
        assert prompts((await resume(codex, thread))["thread"]) == [said]
    assert sorted(await listed(ours)) == [shelved, undone]


@pytest.mark.parametrize(("version", "mode"), [("0.173", "paginated"), ("0.173", "legacy"), ("0.129", "legacy")])
async def test_codex_s_review_shows_here_and_forks_with_its_findings(rig, model, version, mode):
    codex = await start(rig, version)
    thread, _ = await chat(codex, "one", historyMode=mode)
    model.will(respond(text("a finding")))
    await codex("review/start", {"threadId": thread, "target": {"type": "custom", "instructions": "look"}})
    await ended(codex, thread, 2)
    await codex.close()
    await resume(codex := await start(rig, version), thread)
    await codex.turn(thread, "two")
    await codex.close()
    theirs = (await read(codex := await start(rig, version), thread))["turns"]
    await codex.close()
    ours = await rig.start()
    turns = (await read(ours, thread))["turns"]
    assert sorted((kinds(turn), turn["status"]) for turn in turns) == sorted((kinds(t), t["status"]) for t in theirs)
    review = next(turn for turn in turns if "exitedReviewMode" in kinds(turn))
    await ours.turn((await fork(ours, thread, lastTurnId=review["id"]))["id"], "fix it")
    assert (heard(model), "a finding" in prompt(model.requests[-1])) == (["one", "fix it"], True)


async def test_codex_migrates_a_legacy_thread_that_went_on_here(rig, model):
    codex = await start(rig, "0.129")
    thread, _ = await chat(codex, "one")
    await codex.close()
    ours = await rig.start()
    await resume(ours, thread)
    turn = await coding_turn(rig, ours, thread)
    await ours.close()
    migration = await asyncio.create_subprocess_exec(REFERENCE[0], "migrate-rollouts", "--apply", env=rig.env)
    assert await migration.wait() == 0
    for server in (await rig.start(), await start(rig, "0.173")):
        seen = await read(server, thread)
        assert (seen["historyMode"], prompts(seen)) == ("paginated", ["one", "edit it"])
        assert kinds(seen["turns"][1]) == kinds(turn)


async def test_reverting_a_shell_command_takes_no_other_turn_from_codex_s_model(rig, server, model):
    thread, _ = await chat(server, "one", "two")
    await server("thread/shellCommand", {"threadId": thread, "command": "echo regretted"})
    await ended(server, thread, 3)
    await server("thread/rollback", {"threadId": thread, "numTurns": 1})
    await server.close()
    await go_on(await start(rig, "0.173"), thread, "three")
    assert (heard(model), "regretted" in prompt(model.requests[-1])) == (["one", "two", "three"], False)


async def test_a_turn_of_ours_that_codex_reverts_stays_gone(rig, server, model):
    thread, turns = await chat(server, "one", "regretted")
    await server.close()
    await resume(codex := await start(rig, "0.173"), thread)
    await codex("thread/revert", {"threadId": thread, "beforeTurnId": turns[1]})
    await codex.close()
    await go_on(await rig.start(), thread, "two")
    assert heard(model) == ["one", "two"]
