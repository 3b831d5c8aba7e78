"""thread/sample and thread/prediction/request."""

import asyncio
import json

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import fail, respond, shell, stall, text


async def source(server, **params):
    thread = await server.thread(**params)
    return {"threadId": thread, "expectedTurnId": (await server.turn(thread, "first"))["id"], "prompt": "aside"}


@pytest.mark.parametrize("ephemeral", [False, pytest.param(True, marks=pytest.mark.differs("Codex refuses these"))])
async def test_a_sample_sees_the_thread_and_leaves_no_trace(rig, server, model, ephemeral):
    params = await source(server, ephemeral=ephemeral)
    since = len(server.log)
    model.will(respond(text("sampled"), input_tokens=33), respond(text("said"), shell("touch ran")))
    sample = await server("thread/sample", params | {"model": "other"})
    assert (sample["text"], sample["inputTokens"], sample["sourceTurnId"]) == ("sampled", 33, params["expectedTurnId"])
    assert (await server("thread/sample", params))["text"] is None
    turn, other, same = model.requests
    assert other["model"] == "other" and same["tools"] == turn["tools"]
    before, after = ([item.get("content") for item in body["input"]] for body in (turn, same))
    assert after[: len(before)] == before and "aside" in json.dumps(after[-1])
    assert not server.events("item/completed", since) and not (rig.cwd / "ran").exists()
    await server.turn(params["threadId"])
    assert "sampled" not in json.dumps(model.requests[-1])
    with pytest.raises(RpcError, match="must be the latest finished turn"):
        await server("thread/sample", params)


async def test_a_sample_fails_or_is_cancelled(server, model):
    params, asked = await source(server), asyncio.Event()
    model.will(fail(400, "refused"), lambda request: asked.set() or stall())
    with pytest.raises(RpcError, match="refused"):
        await server("thread/sample", params)
    with pytest.raises(RpcError, match="nonblank"):
        await server("thread/sample", params | {"prompt": " "})
    request = server.send("thread/sample", params)
    await asyncio.wait_for(asked.wait(), 20)
    await server("thread/sample/cancel", {"requestId": request})
    with pytest.raises(RpcError, match="sample canceled"):
        await server.result(request)


async def test_a_running_turn_is_sampled_only_on_request(server, model):
    params = await source(server)
    model.will(stall(text("busy")))
    params["expectedTurnId"] = await server.begin(params["threadId"])
    await server.event("item/agentMessage/delta", delta="busy")
    with pytest.raises(RpcError, match="must be idle"):
        await server("thread/sample", params)
    assert (await server("thread/sample", params | {"allowInProgressTurn": True}))["text"] == "ok"


@pytest.mark.differs("Codex answers that predictions are not implemented")
async def test_predictions(server, model):
    params = await source(server)
    for reply, result in [
        (respond(text(" run the tests\n")), {"type": "completed", "text": "run the tests"}),
        (respond(text("NONE")), {"type": "completed", "text": None}),
        (fail(400), {"type": "failed"}),
    ]:
        model.will(reply)
        since = len(server.log)
        await server(
            "thread/prediction/request", {"threadId": params["threadId"], "sourceTurnId": params["expectedTurnId"]}
        )
        assert (await server.event("thread/prediction/updated", since))["result"] == result
