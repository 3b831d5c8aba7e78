import pytest

from appserver.protocol.errors import RpcError
from appserver.runtime.app import App
from appserver.testing import respond, shell, text
from appserver.threads.paging import items_page
from appserver.threads.registry import Threads
from appserver.threads.rollout.decode import Decoder
from support.history import chat, coding_turn, pages, read, resume


async def test_turns_and_items_come_in_stable_pages(server):
    thread, turns = await chat(server, "one", "two", "three")
    first = await server("thread/turns/list", {"threadId": thread, "limit": 2})
    joined = await resume(server, thread, excludeTurns=True, initialTurnsPage={"limit": 1, "itemsView": "notLoaded"})
    assert [(turn["id"], turn["items"]) for turn in joined["initialTurnsPage"]["data"]] == [(turns[2], [])]
    items = [item for turn in (await read(server, thread))["turns"] for item in turn["items"]]
    later = (await server.turn(thread, "four"))["id"]
    rest = await pages(server, "thread/turns/list", threadId=thread, cursor=first["nextCursor"])
    assert [turn["id"] for turn in first["data"] + rest] == turns[::-1]
    newer = await pages(
        server, "thread/turns/list", threadId=thread, cursor=first["backwardsCursor"], sortDirection="asc"
    )
    assert [turn["id"] for turn in newer] == [turns[2], later]
    forward = await pages(server, "thread/items/list", threadId=thread, limit=3)
    assert [entry["item"] for entry in forward[:-2]] == items
    backward = {"cursor": joined["itemsBackwardsCursor"], "sortDirection": "desc", "limit": 1}
    assert await pages(server, "thread/items/list", threadId=thread, **backward) == forward[:-2][::-1]
    with pytest.raises(RpcError, match="invalid cursor"):
        await server("thread/items/list", {"threadId": thread, "cursor": first["nextCursor"]})


async def test_pages_run_across_short_and_long_turns(server, model):
    thread = await server.thread()
    for length in (1, 3000, 3000, 40_000, 1, 1):
        model.will(respond(text("needle " + "x" * length)))
        await server.turn(thread)
    items = [item for turn in (await read(server, thread))["turns"] for item in turn["items"]]
    for direction, expected in (("asc", items), ("desc", items[::-1])):
        entries = await pages(server, "thread/items/list", threadId=thread, limit=5, sortDirection=direction)
        assert [entry["item"] for entry in entries] == expected
    timeline = (await server("thread/timeline/list", {"threadId": thread}))["data"]
    assert [entry["item"] for entry in timeline if "item" in entry] == items
    found = await pages(server, "thread/searchOccurrences", threadId=thread, searchTerm="needle", limit=4)
    assert [each["itemId"] for each in found] == [item["id"] for item in items[1::2]]


async def test_one_turn_can_be_read_in_parts(rig, server):
    thread = await server.thread()
    turn = await coding_turn(rig, server, thread)
    asked, _, command, edit, answer = turn["items"]
    within = {"threadId": thread, "turnId": turn["id"]}
    assert (await server("thread/turns/list", {"threadId": thread}))["data"][0]["items"] == [asked, answer]
    after = await pages(server, "thread/items/list", **within, cursor={"type": "item", "itemId": command["id"]})
    assert [entry["item"] for entry in after] == [edit, answer]
    deferred = (await pages(server, "thread/items/list", **within, deferOutput={"commandExecution": True}))[2]
    assert (deferred["outputDeferred"], deferred["item"]["aggregatedOutput"]) == (True, None)
    whole = await server("thread/items/read", {**within, "itemIds": [command["id"], "unknown"]})
    assert [entry["item"] for entry in whole["data"]] == [command]


async def test_occurrences_have_ranges_in_utf16_and_lead_to_their_turns(server, model):
    model.will(respond(text("a Needle."), text("no match")), respond(text("NEEDLE.")))
    thread, turns = await chat(server, "😀 needle. needle!", "plain")
    found = await pages(server, "thread/searchOccurrences", threadId=thread, searchTerm="needle.", limit=1)
    assert [(each["snippet"], each["snippetMatchRange"]) for each in found] == [
        ("😀 needle. needle!", {"start": 3, "end": 10}),
        ("NEEDLE.", {"start": 0, "end": 7}),
    ]
    page = await server("thread/turns/list", {"threadId": thread, "cursor": found[0]["turnCursor"]})
    assert [turn["id"] for turn in page["data"]] == turns[:1]


@pytest.mark.differs("Codex reads another server's thread as it was when it last resumed it")
async def test_a_page_that_was_read_before_follows_its_turn_in_any_server(rig, server, model):
    thread, _ = await chat(server, "one")
    other, on = await rig.start(), {"threadId": thread}

    async def shown(reader):
        items = [entry["item"] for entry in await pages(reader, "thread/items/list", **on)]
        assert items == [item for turn in (await read(reader, thread))["turns"] for item in turn["items"]]
        found = await reader("thread/searchOccurrences", on | {"searchTerm": "needle"})
        return [item.get("status", item["type"]) for item in items[2:]], len(found["data"])

    assert await shown(server) == await shown(other) == ([], 0)
    model.will(respond(shell("until test -e gate; do sleep 0.02; done")), respond(text("needle")))
    since = len(server.log)
    await server("thread/settings/update", on | {"sandboxPolicy": {"type": "dangerFullAccess"}})
    turn = await server.begin(thread, "needle")
    await server.wait(lambda each: each.get("params", {}).get("item", {}).get("type") == "commandExecution", since)
    assert await shown(server) == (["userMessage", "inProgress"], 1)
    assert (await shown(other))[1] == 1
    (rig.cwd / "gate").touch()
    await server.event("turn/completed", since)
    assert await shown(server) == await shown(other) == (["userMessage", "completed", "agentMessage"], 2)
    await server("thread/revert", on | {"beforeTurnId": turn})
    assert await shown(server) == await shown(other) == ([], 0)


@pytest.mark.differs("our own decoder")
async def test_a_long_turn_is_decoded_once_for_all_of_its_pages(rig, server, model, monkeypatch):
    model.will(respond(*(text(letter * 100_000) for letter in "abcdefg")))
    thread, _ = await chat(server, "go")
    await server.close()
    app, decoded, decode = App(str(rig.home)), [], Decoder.item
    monkeypatch.setattr(Decoder, "item", lambda *args: decoded.append(1) or decode(*args))
    params, shown = {"limit": 1}, []
    for _ in range(8):
        page = await app.get(Threads).read(thread, lambda stored: items_page(stored, params))
        shown += [entry["item"].get("text", "-")[0] for entry in page["data"]]
        params["cursor"] = page["nextCursor"]
    await app.aclose()
    assert ("".join(shown), len(decoded)) == ("-abcdefg", 8)
