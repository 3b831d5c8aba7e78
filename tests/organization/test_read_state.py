import pytest

from appserver.protocol.errors import RpcError


async def state(server, thread):
    return (await server("thread/read", {"threadId": thread}))["readState"]


async def mark(server, thread, how, seen):
    params = {"threadId": thread, "operation": {"type": how}, "expectedRevision": seen["revision"]}
    return (await server("thread/readState/update", params))["readState"]


async def test_a_thread_is_unread_from_its_first_unseen_turn(rig, server):
    thread = await server.thread()
    first = await server.turn(thread)
    stale = (await server.event("thread/readState/changed"))["readState"]
    await server.turn(thread)
    seen = await state(server, thread)
    assert seen["firstUnread"] == {"type": "turn", "turnId": first["id"]}
    with pytest.raises(RpcError, match="read state changed") as conflict:
        await mark(server, thread, "read", stale)
    assert conflict.value.data == {"reason": "readStateConflict", "readState": seen}
    unread = await mark(server, thread, "unread", seen)
    assert unread["firstUnread"] == {"type": "threadStart"}
    assert (await mark(server, thread, "read", unread))["firstUnread"] is None

    undone = await server.turn(thread)
    await server("thread/revert", {"threadId": thread, "beforeTurnId": undone["id"]})
    assert (await state(server, thread))["firstUnread"] is None
    last = await server.turn(thread)
    await server.close()
    listed = await (await rig.start())("thread/list", {})
    assert listed["readStates"][thread]["firstUnread"] == {"type": "turn", "turnId": last["id"]}
