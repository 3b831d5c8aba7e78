import os
import sqlite3
from contextlib import closing

import orjson
import pytest

from appserver.protocol.errors import RpcError
from appserver.runtime.app import App
from appserver.testing import respond, text
from appserver.testing.rig import APPSERVER
from appserver.threads.rollout.shelf import Shelf
from appserver.threads.user_state import UserState
from support.history import chat, coding_turn, line, listed, pages, write_rollout
from support.programs import run

HOUR = 3_600_000
THEN = 1_700_000_000_000


async def found(server, term, **params):
    return [hit["thread"]["id"] for hit in await pages(server, "thread/search", searchTerm=term, **params)]


async def test_filters(rig):
    plain, _ = write_rollout(rig, "100% 'plain'", THEN + 5 * HOUR)
    elsewhere, _ = write_rollout(rig, "far", THEN + 4 * HOUR, cwd="/srv")
    scripted, _ = write_rollout(rig, "run", THEN + 3 * HOUR, source="exec")
    foreign, _ = write_rollout(rig, "other", THEN + 2 * HOUR, model_provider="other")
    server = await rig.start()
    assert await listed(server, limit=1) == [plain, elsewhere]
    assert await listed(server, modelProviders=[], sortDirection="asc") == [foreign, elsewhere, plain]
    assert await listed(server, modelProviders=["other"]) == [foreign]
    assert await listed(server, sourceKinds=["exec"]) == [scripted]
    assert await listed(server, cwd=".") == await listed(server, excludedThreadIds=[elsewhere]) == [plain]
    assert await listed(server, cwd=["/srv"]) == await listed(server, includedThreadIds=[elsewhere]) == [elsewhere]
    assert await listed(server, searchTerm="% '") == [plain]
    await server("thread/name/set", {"threadId": elsewhere, "name": "Renamed"})
    assert await listed(server, searchTerm="named") == [elsewhere]
    for bad in ({"cursor": "x"}, {"sortKey": "section_position"}, {"projectId": "x"}, {"originators": ["x"]}):
        with pytest.raises(RpcError):
            await server("thread/list", bad)


@pytest.mark.differs("Codex learns of sub-agents only as it spawns them")
async def test_sub_agents_are_listed_archived_and_deleted_with_their_parent(rig):
    def spawned(parent, hours):
        source = {"subagent": {"thread_spawn": {"parent_thread_id": parent, "depth": 1}}}
        return write_rollout(rig, ms=THEN + hours * HOUR, source=source)[0]

    root, _ = write_rollout(rig)
    grandchild = spawned(child := spawned(root, 1), 2)
    server = await rig.start()
    assert (await listed(server), await listed(server, parentThreadId=root)) == ([root], [child])
    assert await listed(server, ancestorThreadId=root) == [grandchild, child]
    await server("thread/archive", {"threadId": child})
    assert await listed(server, sourceKinds=["subAgent"], archived=True) == [grandchild, child]
    await server("thread/delete", {"threadId": root})
    assert list(rig.home.rglob("rollout-*")) == []


async def test_a_turn_moves_its_thread_up_and_another_process_sees_it(rig, server):
    other = await rig.start()
    assert await listed(other) == []
    (first, _), (second, _) = await chat(server, "one"), await chat(server, "two")
    assert await listed(other, sortKey="updated_at") == [second, first]
    await server.turn(first)
    assert await listed(other, sortKey="recency_at") == await listed(other, sortKey="updated_at") == [first, second]
    assert (await server("thread/list", {}))["data"][0]["status"] == {"type": "idle"}


@pytest.mark.differs("reads our own user state")
async def test_sections_and_projects_filter_and_order(rig):
    threads = [write_rollout(rig, ms=THEN + hours * HOUR)[0] for hours in range(3)]
    state = (app := App(str(rig.home))).get(UserState)
    await state.set("section:s", "definition", {"name": "Soon"})
    await state.set("project:p", "definition", {"name": "Project"})
    for thread, position in zip(threads, (1.5, -2), strict=False):
        await state.set(thread, "section", {"id": "s", "enteredAt": 7, "position": position})
    await app.aclose()
    server = await rig.start()
    assert await listed(server, sectionId="s", sortKey="section_position", limit=1) == [threads[1], threads[0]]
    assert await listed(server, sectionId=None) == [threads[2]]
    updated = await server("thread/metadata/update", {"threadId": threads[0], "projectId": "p"})
    assert (updated["thread"]["projectId"], updated["thread"]["section"]["name"]) == ("p", "Soon")
    assert (await server.event("thread/project/updated"))["projectId"] == "p"
    assert (await listed(server, projectId="p"), await listed(server, projectId=None)) == (threads[:1], threads[:0:-1])
    assert (await server("thread/start", {"projectId": "p"}))["thread"]["projectId"] == "p"


@pytest.mark.differs("watches our index")
async def test_a_large_home_is_listed_in_order_while_it_is_indexed(rig):
    made = [write_rollout(rig, ms=THEN + index // 2 * HOUR) for index in range(1200)]
    for age, (_, path) in enumerate(made):
        os.utime(path, (THEN / 1000 + 10**7 - age,) * 2)
    by_age = sorted(made, key=lambda each: each[1].name, reverse=True)
    server = await rig.start()
    assert [thread["id"] for thread in (await server("thread/list", {}))["data"]] == [each for each, _ in by_age[:25]]
    assert await listed(server, sortKey="updated_at", limit=100) == [thread for thread, _ in made]
    with closing(sqlite3.connect(next(rig.home.glob("appserver/index-v2-*.sqlite")))) as db:
        assert db.execute("SELECT count(*) FROM rollouts").fetchone() == (1200,)
    writer, (oldest, _) = await rig.start(), made[-1]
    await writer("thread/resume", {"threadId": oldest})
    await writer.turn(oldest)
    assert (await server("thread/list", {"sortKey": "updated_at"}))["data"][0]["id"] == oldest


async def test_search_takes_the_term_as_text(rig, server, model):
    model.will(respond(text('Try "NEAR" OR a*b, in the CAFÉ')))
    (first, _), (second, _) = await chat(server, "alpha needle"), await chat(server, "beta needle")
    assert sorted(await found(server, "EEDL")) == [first, second]
    for term in ('"near" OR a*b', "café", "*b"):
        assert await found(server, term) == [first]
    assert await found(server, "alpha OR beta") == await found(server, "%%%") == []
    assert (await server("thread/search", {"searchTerm": "beta"}))["data"][0]["snippet"] == "beta needle"
    await server.turn(second, "something new")
    assert await found(server, "thing new") == [second]
    with pytest.raises(RpcError, match="non-empty searchTerm"):
        await found(server, " ")


@pytest.mark.differs("Codex searches reverted turns too, and may send no partial results")
async def test_search_streams_and_forgets_what_was_reverted(server):
    thread, turns = await chat(server, "kept", "regretted", "after")
    request = server.send("thread/search/stream", {"searchTerm": "regret"})
    assert (await server.result(request))["data"] == (await server.event("thread/search/partial", requestId=request))[
        "data"
    ]
    later, _ = await chat(server, "no regrets")
    assert await found(server, "regret", limit=1) == [later, thread]
    await server("thread/revert", {"threadId": thread, "beforeTurnId": turns[1]})
    assert (await found(server, "regret"), await found(server, "kept")) == ([later], [thread])


@pytest.mark.parametrize("method", ["thread/search", "thread/search/stream"])
async def test_a_search_can_be_cancelled(rig, method):
    for index in range(300):
        write_rollout(rig, ms=THEN + index * HOUR)
    server = await rig.start()
    request = server.send(method, {"searchTerm": "nowhere"})
    assert await server(f"{method}/cancel", {"requestId": request}) == {}
    with pytest.raises(RpcError, match="thread search cancelled"):
        await server.result(request)
    assert len((await server(method, {"searchTerm": "hello", "limit": 2}))["data"]) == 2


@pytest.mark.differs("our own commands")
async def test_the_command_line_lists_shows_and_searches(rig, server):
    old, path = write_rollout(rig, "clear \x1b[2J screen")
    with path.open("ab") as file:
        file.write(line("event_msg", {"type": "user_message", "message": "again"}))
    thread = await server.thread()
    await coding_turn(rig, server, thread)
    listing = await run(rig, *APPSERVER, "threads", "list")
    assert [row.split()[0] for row in listing.stdout.splitlines()] == [thread, old]
    assert "\x1b" not in listing.stdout
    shown = (await run(rig, *APPSERVER, "threads", "show", thread)).stdout
    assert all(part in shown for part in ("> edit it", "marker-42", "b.txt", "édité"))
    hits = orjson.loads((await run(rig, *APPSERVER, "threads", "search", "AGAIN", "--json")).stdout)
    assert [(hit["thread"]["id"], hit["snippet"]) for hit in hits] == [(old, "again")]
    missing = await run(rig, *APPSERVER, "threads", "show", "nope")
    assert (missing.code, "invalid thread id" in missing.stderr) == (1, True)


@pytest.mark.differs("our own index")
@pytest.mark.parametrize("fraction_ns", [0, 1])
def test_a_folder_is_trusted_only_once_its_time_could_not_hide_a_change(scratch, monkeypatch, fraction_ns):
    shelf, changed = Shelf(App(str(scratch))), 1_700_000_000 * 10**9 + fraction_ns
    os.mkdir(shelf.archive)
    os.utime(shelf.archive, ns=(changed, changed))
    for later_ms, is_trusted in ((10, False), (1900, bool(fraction_ns)), (2100, True)):
        monkeypatch.setattr("time.time_ns", lambda later_ms=later_ms: changed + later_ms * 10**6)
        assert shelf.folders() == {shelf.archive: changed if is_trusted else 0}
