async def test_the_timeline_pages_back_from_the_newest(server):
    thread = await server.thread()
    turns = [await server.turn(thread, prompt) for prompt in ("one", "two")]
    whole = (await server("thread/timeline/list", {"threadId": thread}))["data"]
    assert [entry["type"] for entry in whole] == ["turnStarted", "item", "item", "turnCompleted"] * 2
    assert [entry["item"] for entry in whole if "item" in entry] == turns[0]["items"] + turns[1]["items"]
    assert [entry["position"] for entry in whole] == sorted({entry["position"] for entry in whole})
    paged, cursor = [], None
    while not paged or cursor:
        page = await server("thread/timeline/list", {"threadId": thread, "limit": 3, "cursor": cursor})
        paged, cursor = page["data"] + paged, page["nextCursor"]
    assert paged == whole
