import asyncio

import pytest

from appserver.testing import call, fail, respond, stall, text
from support.turns import ended, kinds, prompt

OVERFLOW = fail(400, "too long", "context_length_exceeded")
NOTES = respond(text("THE NOTES"))


async def test_compaction_keeps_the_users_words_and_a_summary(rig, server, model):
    model.will(respond(text("a long answer")), NOTES)
    thread = await server.thread()
    await server.turn(thread, "my request")
    await server("thread/compact/start", {"threadId": thread})
    assert (await ended(server, thread, 2))[1]["status"] == "completed"
    assert server.events("item/completed")[-1]["item"]["type"] == "contextCompaction"
    await server.turn(thread, "next")
    sent = prompt(model.requests[-1])
    assert sent.index("my request") < sent.index("THE NOTES")
    assert "a long answer" not in sent
    assert sent.count("<environment_context>") == 1
    await server.kill()
    again = await rig.start()
    await again("thread/resume", {"threadId": thread})
    await again.turn(thread)
    assert "THE NOTES" in prompt(model.requests[-1])
    assert "a long answer" not in prompt(model.requests[-1])


async def test_a_full_context_is_compacted_before_the_next_message(server, model):
    model.will(respond(text("big"), input_tokens=900_000), NOTES)
    thread = await server.thread()
    await server.turn(thread)
    assert kinds(await server.turn(thread, "later")) == ["contextCompaction", "userMessage", "agentMessage"]
    assert kinds(await server.turn(thread)) == ["userMessage", "agentMessage"]


async def test_a_full_context_is_compacted_inside_a_turn(rig, model):
    rig.configure('model_auto_compact_token_limit = 50000\ncompact_prompt = "SUM IT UP"')
    server = await rig.start()
    model.will(respond(call("no_such_tool", {}), input_tokens=60_000), NOTES)
    assert kinds(await server.turn(await server.thread())) == ["userMessage", "contextCompaction", "agentMessage"]
    assert "SUM IT UP" in prompt(model.requests[1])
    assert "no_such_tool" not in prompt(model.requests[2])


async def test_a_failed_compaction_changes_nothing(server, model):
    model.will(respond(text("kept answer")), fail(500))
    thread = await server.thread()
    await server.turn(thread)
    await server("thread/compact/start", {"threadId": thread})
    assert (await ended(server, thread, 2))[1]["status"] == "failed"
    await server.turn(thread)
    assert "kept answer" in prompt(model.requests[-1])


@pytest.mark.differs("an overflow is recovered from")
async def test_an_overflow_is_compacted_away_even_when_the_summary_overflows_too(server, model):
    model.default = lambda request: OVERFLOW if len(request.body) > 100_000 else respond(text("fits"))
    model.will(respond(text("wordy " * 40_000)))
    thread = await server.thread()
    await server.turn(thread, "first request")
    turn = await server.turn(thread, "second request")
    assert (turn["status"], kinds(turn)) == ("completed", ["userMessage", "contextCompaction", "agentMessage"])
    assert "first request" in prompt(model.requests[-2])
    assert "second request" in prompt(model.requests[-1])


@pytest.mark.differs("an overflow is recovered from")
@pytest.mark.parametrize("script", [(), (OVERFLOW, NOTES)])
async def test_an_overflow_that_compaction_cannot_cure_fails_the_turn(server, model, script):
    model.default = OVERFLOW
    model.will(*script)
    assert (await server.turn(await server.thread()))["error"]["codexErrorInfo"] == "contextWindowExceeded"
    assert len(model.requests) < 8


@pytest.mark.differs("a message sent during a compaction waits for it")
async def test_a_message_waits_for_a_compaction_that_can_still_be_interrupted(server, model):
    thread = await server.thread()
    asked = asyncio.Event()
    model.will(lambda _: asked.set() or stall())
    await server("thread/compact/start", {"threadId": thread})
    await asked.wait()
    waiting = server.send("turn/start", {"threadId": thread, "input": [{"type": "text", "text": "after"}]})
    await server("turn/interrupt", {"threadId": thread, "turnId": (await server.event("turn/started"))["turn"]["id"]})
    await server.result(waiting)
    assert [turn["status"] for turn in await ended(server, thread, 2)] == ["interrupted", "completed"]
