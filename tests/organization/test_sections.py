import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appserver.protocol.errors import RpcError
from appserver.threads.organization.rules import placed
from support.reference import REFERENCE

NOBODY = "01a2e09e-5ed6-7d32-91bb-d2472b8f26ea"


async def members(server, section):
    page = await server("thread/list", {"sectionId": section, "sortKey": "section_position"})
    return [thread["id"] for thread in page["data"]]


async def test_sections_are_made_changed_paged_and_deleted(server):
    look = {"icon": "star", "color": "red"}
    made = (await server("threadSection/create", {"name": " Später ", "appearance": look}))["section"]
    first = await server("threadSection/list", {"limit": 1})
    assert [section["name"] for section in first["data"]] == ["Pinned"]
    rest = await server("threadSection/list", {"cursor": first["nextCursor"]})
    assert rest == {"data": [{"id": made["id"], "name": "Später", "appearance": look}], "nextCursor": None}
    change = {"sectionId": made["id"], "name": "Now"}
    assert (await server("threadSection/update", change))["section"] == made | {"name": "Now"}
    assert (await server("threadSection/update", change | {"appearance": None}))["section"]["appearance"] is None
    await server("threadSection/delete", {"sectionId": made["id"]})
    for method, params, cause in [
        ("create", {"name": " "}, "must not be empty"),
        ("update", change, "thread section not found"),
        ("delete", {"sectionId": first["data"][0]["id"]}, "pinned section cannot be deleted"),
    ]:
        with pytest.raises(RpcError, match=cause):
            await server(f"threadSection/{method}", params)


async def test_threads_keep_the_order_that_the_user_gives(rig, server, threads):
    a, b, c = threads
    section = (await server("threadSection/list", {}))["data"][0]["id"]
    for thread, before in [(a, None), (b, None), (c, a), (b, a)]:
        await server("thread/section/move", {"threadId": thread, "sectionId": section, "beforeThreadId": before})
    await server.event("thread/section/changed", threadId=c, sectionId=section)
    await server("thread/section/move", {"threadId": a, "sectionId": None})
    for params, cause in [
        ({"sectionId": NOBODY}, "does not exist"),
        ({"beforeThreadId": a}, "is not in section"),
        ({"beforeThreadId": b}, "before itself"),
        ({"threadId": NOBODY}, "thread not found"),
    ]:
        with pytest.raises(RpcError, match=cause):
            await server("thread/section/move", {"threadId": b, "sectionId": section} | params)
    await server.close()
    assert await members(await rig.start(), section) == [c, b]


@pytest.mark.differs("runs the reference itself")
async def test_what_a_user_arranged_in_codex_shows_here_and_can_be_changed(rig):
    codex = await rig.start(command=REFERENCE)
    a, b = await codex.thread(), await codex.thread()
    section = (await codex("threadSection/create", {"name": "Theirs"}))["section"]["id"]
    for thread in (a, b):
        await codex.turn(thread)
        await codex("thread/section/move", {"threadId": thread, "sectionId": section})
    project = {"name": "P", "roots": [{"path": str(rig.cwd)}], "idempotencyKey": "k"}
    await codex("project/import", project | {"threads": [a]})
    pinned = {"threadId": a, "attachmentType": "pr", "identityKey": "7"}
    await codex("thread/attachment/add", pinned | {"payload": {"open": True}})
    questions = [("threadSection/list", {}), ("project/list", {}), ("thread/attachment/list", {"threadId": a})]
    answers = [await codex(*question) for question in questions]
    unread = (await codex("thread/read", {"threadId": a}))["readState"]
    await codex.close()

    with closing(sqlite3.connect(rig.home / "state_5.sqlite")) as theirs, theirs:
        # As when a second ends between the turn's first line and Codex's note of it.
        theirs.execute("UPDATE threads SET recency_at_ms = recency_at_ms + 1000")
    answers[1]["data"][0]["recencyAt"] += 1

    ours = await rig.start()
    assert [await ours(*question) for question in questions] == answers
    assert (await ours("thread/read", {"threadId": a}))["readState"] == unread
    assert (await ours("project/create", project))["project"] == answers[1]["data"][0]
    await ours("thread/section/move", {"threadId": b, "sectionId": section, "beforeThreadId": a})
    assert await members(ours, section) == [b, a]
    await ours("thread/attachment/remove", pinned)
    await ours("threadSection/delete", {"sectionId": section})
    await ours("project/delete", {"projectId": answers[1]["data"][0]["id"]})
    assert [len((await ours(*question))["data"]) for question in questions] == [1, 0, 0]


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from([*"abcd", None])), max_size=60), st.booleans())
def test_positions_follow_a_list(moves, crowded):
    order = list("abcd")
    positions = {name: index * (1 if crowded else 1000) for index, name in enumerate(order)}
    for moved, before in moves:
        if moved != before:
            order.remove(moved)
            order.insert(order.index(before) if before else len(order), moved)
            positions |= placed(positions, moved, before)
            assert sorted(positions, key=positions.get) == order


@pytest.mark.differs("it reads the reference's database")
async def test_each_change_in_codex_shows_at_once_whatever_becomes_of_its_database(rig, server):
    async def names():
        return [each["name"] for each in (await server("threadSection/list", {}))["data"]][1:]

    path = rig.home / "state_5.sqlite"
    for first in "ab":
        codex = await rig.start(command=REFERENCE)
        for count in (1, 2):
            await codex("threadSection/create", {"name": f"{first}{count}"})
            assert await names() == [f"{first}1", f"{first}2"][:count]
        await codex.close()
        assert await names() == [f"{first}1", f"{first}2"]
        with closing(sqlite3.connect(path)) as theirs, theirs:
            theirs.execute("DELETE FROM thread_sections WHERE name = ?", [f"{first}1"])
        assert await names() == [f"{first}2"]
        for each in rig.home.glob("state_5.sqlite*"):
            each.unlink()
    # Without a log, as when its last user has closed it.
    for name in "cd":
        with closing(sqlite3.connect(path)) as theirs:
            theirs.executescript(
                "PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS thread_sections (id PRIMARY KEY, name);"
                f"REPLACE INTO thread_sections VALUES ('z', '{name}')"
            )
        assert await names() == [name]
