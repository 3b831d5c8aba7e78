"""A home that an earlier release wrote opens whole."""

import pytest

from appserver.protocol.errors import RpcError
from support.events import Mirror, events, history, reaches, subscribe
from support.history import heard, listed, read, resume
from support.released_home import answer, unpack
from support.turns import ended, offered, prompt

pytestmark = pytest.mark.differs("the stored formats are our own")


async def test_every_answer_is_the_one_that_the_release_gave(rig):
    threads, questions = unpack(rig, "0.1.0")
    assert list(rig.home.glob("appserver/index-v1-*"))
    server = await rig.start()
    for each in questions:
        assert await answer(server, each["method"], each["params"]) == each["answer"], each["method"]
    with pytest.raises(RpcError, match="not loaded"):
        await read(server, threads["deleted"])
    assert not list(rig.home.glob("appserver/index-v1-*"))


async def test_its_threads_go_on(rig, model):
    threads, _ = unpack(rig, "0.1.0")
    server = await rig.start()
    await server("thread/unarchive", {"threadId": threads["archived"]})
    assert len(await listed(server)) == 5
    await resume(server, threads["killed"])
    await ended(server, threads["killed"])
    assert heard(model) == ["cut short", "queued"]
    earlier = {
        "archived": ["put away"],
        "compacted": ["before the notes"],
        "forked": ["edit it", "in the fork"],
        "coded": ["edit it"],
    }
    for role, words in earlier.items():
        await resume(server, thread := threads[role])
        since = len(server.log)
        await subscribe(server, thread, 0)
        turn = await server.turn(thread, "today")
        await reaches(server, "turn/completed", since, turn["id"])
        assert heard(model) == [*words, "today"]
        assert Mirror().take(*events(server, since)).history() == await history(server, thread)
    last = model.requests[-1]
    assert (last["model"], "lookup" in offered(last), "marker-42" in prompt(last)) == ("chosen", True, True)
