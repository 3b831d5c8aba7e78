import pytest

from support.history import chat, fork, resume


async def set_goal(server, thread):
    await server("thread/goal/set", {"threadId": thread, "objective": "tidy", "status": "paused", "origin": "user"})


async def clear_goal(server, thread):
    await server("thread/goal/clear", {"threadId": thread, "origin": "user"})


async def notes(server, model, thread):
    await server.turn(thread)
    texts = [part["text"] for item in model.requests[-1]["input"] if "role" in item for part in item["content"]]
    return ["set" if "tidy" in text else "cleared" for text in texts if "user_goal" in text]


async def test_a_fork_has_the_notes_that_wait_for_its_source(rig, server, model):
    thread, _ = await chat(server, "one")
    await set_goal(server, thread)
    await server.close()
    await clear_goal(server := await rig.start(), thread)
    assert await notes(server, model, (await fork(server, thread))["id"]) == ["set", "cleared"]
    await resume(server, thread)
    assert await notes(server, model, thread) == ["set", "cleared"]


@pytest.mark.differs("Codex drops the note with the turn before it")
async def test_a_revert_does_not_bring_back_a_cleared_goal(rig, server, model):
    await set_goal(server, thread := await server.thread())
    turns = [(await server.turn(thread))["id"] for _ in range(2)]
    await clear_goal(server, thread)
    for turn in reversed(turns):
        await server("thread/revert", {"threadId": thread, "beforeTurnId": turn})
        assert await notes(server, model, thread) == ["set", "cleared"]
    await server.close()
    await resume(server := await rig.start(), thread)
    assert await notes(server, model, thread) == ["set", "cleared"]
