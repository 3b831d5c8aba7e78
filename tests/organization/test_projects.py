import pytest

from appserver.protocol.errors import RpcError


async def create(server, name, method="project/create", **params):
    return (await server(method, {"name": name, "roots": [], "idempotencyKey": name} | params))["project"]


async def names(server, **params):
    found, cursor = [], None
    while True:
        page = await server("project/list", params | {"limit": 2, "cursor": cursor})
        found += (project["name"] for project in page["data"])
        if not (cursor := page["nextCursor"]):
            return found


async def test_a_project_is_made_once_changed_and_deleted(rig, server):
    made = await create(server, "A", roots=[{"path": f"{rig.cwd}/x/.."}], metadata={"team": "é"})
    assert (made["roots"], made["metadata"]) == ([{"path": str(rig.cwd)}], {"team": "é"})
    assert await create(server, "Other", idempotencyKey="A") == made
    await server("project/update", {"projectId": made["id"], "name": "B"})
    read = (await server("project/read", {"projectId": made["id"]}))["project"]
    assert (read["name"], read["roots"]) == ("B", made["roots"])
    await server("project/delete", {"projectId": made["id"]})
    await server.event("project/changed", changeType="deleted")
    assert [event["changeType"] for event in server.events("project/changed")] == ["created", "updated", "deleted"]
    for params, cause in [
        ({}, "refers to deleted project"),
        ({"idempotencyKey": ""}, "must not be empty"),
        ({"idempotencyKey": "new", "roots": [{"path": "/a"}, {"path": "/a/"}]}, "duplicate project root"),
    ]:
        with pytest.raises(RpcError, match=cause):
            await create(server, "A", **params)


async def test_projects_list_by_position_or_by_latest_turn(rig, server, threads):
    empty = await create(server, "Empty")
    old = await create(server, "Old", "project/import", threads=threads[:2])
    new = await create(server, "New", "project/import", threads=threads[2:])
    await server.event("thread/project/updated", threadId=threads[2], projectId=new["id"])
    await server("project/move", {"projectId": old["id"], "beforeProjectId": empty["id"]})
    assert await names(server) == ["Old", "Empty", "New"]
    assert await names(server, sortKey="recencyAt") == ["New", "Old", "Empty"]
    assert await names(server, sortKey="recencyAt", sortDirection="asc") == ["Old", "New", "Empty"]
    assert {each["id"] for each in (await server("thread/list", {"projectId": old["id"]}))["data"]} == {*threads[:2]}
    with pytest.raises(RpcError, match="thread not found"):
        await create(server, "X", "project/import", threads=[await server.thread(ephemeral=True)])
    await server("project/delete", {"projectId": new["id"]})
    await server.event("thread/project/updated", threadId=threads[2], projectId=None)
    await server.kill()
    again = await rig.start()
    assert await names(again) == ["Old", "Empty"]
    assert (await again("thread/read", {"threadId": threads[2]}))["thread"]["projectId"] is None
