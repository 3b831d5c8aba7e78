import pytest

from appserver.protocol.errors import RpcError

PR = {"attachmentType": "pr", "identityKey": "7"}


async def payloads(server, thread):
    return [each["payload"] for each in (await server("thread/attachment/list", {"threadId": thread}))["data"]]


async def test_an_attachment_is_added_once_and_removed(server, threads):
    pinned = PR | {"threadId": threads[0]}
    first = await server("thread/attachment/add", pinned | {"payload": {"open": True}})
    assert first["outcome"] == "created"
    assert await server("thread/attachment/add", pinned | {"payload": 2}) == first | {"outcome": "existing"}
    with pytest.raises(RpcError, match="must not exceed 65536 bytes"):
        await server("thread/attachment/add", pinned | {"identityKey": "8", "payload": "x" * 70_000})
    assert await payloads(server, threads[0]) == [{"open": True}]
    for _ in range(2):
        await server("thread/attachment/remove", pinned)
    assert await payloads(server, threads[0]) == []
    assert [event["operation"] for event in server.events("thread/attachment/updated")] == ["created", "deleted"]


async def test_owners_follow_forks_archiving_and_deletion(server, threads):
    for thread in threads:
        await server("thread/attachment/add", PR | {"threadId": thread, "payload": 1})
    fork = (await server("thread/fork", {"threadId": threads[0]}))["thread"]["id"]
    await server("thread/archive", {"threadId": threads[1]})
    await server("thread/delete", {"threadId": threads[2]})
    owners = (await server("thread/attachmentOwner/list", PR))["data"]
    assert {each["threadId"]: each["archived"] for each in owners} == {threads[0]: False, threads[1]: True, fork: False}
    archived = await server("thread/attachmentOwner/list", PR | {"archived": True})
    assert [each["threadId"] for each in archived["data"]] == [threads[1]]
