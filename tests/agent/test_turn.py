import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import call, cut_off, fail, reasoning, respond, stall, text


async def test_a_turn_streams_its_answer(server, model):
    model.will(respond(text("Hello", ", wörld")))
    turn = await server.turn(await server.thread(), "hi")
    assert turn["status"] == "completed"
    assert [item["type"] for item in turn["items"]] == ["userMessage", "agentMessage"]
    assert turn["items"][1]["text"] == "Hello, wörld"
    assert [event["delta"] for event in server.events("item/agentMessage/delta")] == ["Hello", ", wörld"]
    assert server.events("thread/tokenUsage/updated")[-1]["tokenUsage"]["total"]["totalTokens"] == 15


async def test_each_request_extends_the_last_and_carries_reasoning(server, model):
    model.will(respond(reasoning("think", "ing", encrypted="opaque"), text("one")))
    thread = await server.thread()
    assert (await server.turn(thread))["items"][1]["summary"] == ["thinking"]
    await server.turn(thread)
    first, second = model.requests
    assert second["input"][: len(first["input"])] == first["input"]
    assert (second["tools"], second["prompt_cache_key"]) == (first["tools"], first["prompt_cache_key"])
    assert [item["encrypted_content"] for item in second["input"] if item["type"] == "reasoning"] == ["opaque"]


async def test_reasoning_streams_as_a_summary_and_as_text(server, model):
    added, *summary, done = reasoning("in short")
    done["item"]["content"] = [{"type": "reasoning_text", "text": "at length"}]
    whole = {"type": "response.reasoning_text.delta", "delta": "at length", "content_index": 0}
    model.will(respond([added, *summary, whole, done]))
    item = (await server.turn(await server.thread()))["items"][1]
    assert (item["summary"], item["content"]) == (["in short"], ["at length"])
    assert [event["summaryIndex"] for event in server.events("item/reasoning/summaryPartAdded")] == [0]
    assert [event["delta"] for event in server.events("item/reasoning/summaryTextDelta")] == ["in short"]
    assert [event["delta"] for event in server.events("item/reasoning/textDelta")] == ["at length"]


async def test_a_failure_is_typed_and_leaves_the_thread_usable(server, model):
    model.will(fail(500))
    thread = await server.thread()
    failed = await server.turn(thread)
    assert (failed["status"], failed["error"]["codexErrorInfo"]) == ("failed", "internalServerError")
    assert (await server.turn(thread))["status"] == "completed"
    assert len(server.events("turn/completed")) == 2


async def test_a_cut_stream_is_asked_for_again(rig, model):
    rig.configure(retries=1)
    server = await rig.start()
    model.will(cut_off(), respond(text("whole")))
    turn = await server.turn(await server.thread())
    assert turn["items"][-1]["text"] == "whole"
    assert [event["willRetry"] for event in server.events("error")] == [True]


async def test_an_interrupt_ends_a_silent_stream(server, model):
    model.will(stall(text("so far")[:2]))
    thread = await server.thread()
    turn = await server.begin(thread)
    await server.event("item/agentMessage/delta")
    await server("turn/interrupt", {"threadId": thread, "turnId": turn})
    assert (await server.event("turn/completed"))["turn"]["status"] == "interrupted"
    with pytest.raises(RpcError, match="no active turn to interrupt"):
        await server("turn/interrupt", {"threadId": thread, "turnId": turn})


async def test_an_unknown_tool_gets_an_output(server, model):
    model.will(respond(call("no_such_tool", {})))
    assert (await server.turn(await server.thread()))["status"] == "completed"
    assert model.tool_outputs() == ["unsupported call: no_such_tool"]


async def test_a_thread_resumes_after_a_kill(rig, server, model):
    thread = await server.thread()
    streamed = await server.turn(thread, "remember me")
    await server.kill()
    again = await rig.start()
    (stored,) = (await again("thread/resume", {"threadId": thread}))["thread"]["turns"]
    assert [item["id"] for item in stored["items"]] == [item["id"] for item in streamed["items"]]
    await again.turn(thread)
    assert "remember me" in str(model.requests[-1]["input"])


@pytest.mark.differs("Codex refuses to start such a thread")
async def test_a_turn_that_is_interrupted_before_it_begins_and_fails_at_once_still_completes(server):
    thread = await server.thread(config={"model_instructions_file": "missing.md"})
    server.send("turn/start", {"threadId": thread, "input": [{"type": "text", "text": "go"}]})
    server.send("turn/interrupt", {"threadId": thread, "turnId": ""})
    assert "model_instructions_file" in (await server.event("turn/completed"))["turn"]["error"]["message"]
