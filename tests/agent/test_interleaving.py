"""What must hold however requests and the model's answers interleave."""

import asyncio
import contextlib
import random

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import call, cut_off, fail, reasoning, respond, stall, text
from support.effort import seeds
from support.reference import REFERENCE
from support.turns import ended, prompt, said

TOOL = {"type": "function", "name": "ask", "description": "d", "inputSchema": {"type": "object"}}
ANSWER = {"contentItems": [{"type": "inputText", "text": "answer"}], "success": True}


def assert_calls_are_answered(request):
    waiting = []
    for item in request["input"]:
        if item["type"] == "function_call":
            waiting.append(item["call_id"])
        elif item["type"] == "function_call_output":
            waiting.remove(item["call_id"])
        elif item.get("role") == "user":
            assert not waiting
    assert not waiting


@pytest.mark.differs("Codex leaves turns and items open")
@pytest.mark.parametrize("seed", seeds(3))
@pytest.mark.random
async def test_every_turn_and_item_ends_once_and_no_message_is_lost(server, model, seed):
    chance = random.Random(seed)
    replies = [
        lambda: respond(reasoning("hm"), text("a", "b")),
        lambda: respond(call("ask", {}), call("ask", {}), call("unknown", {})),
        lambda: respond(call("spawn_agent", {"message": "task", "fork_context": True}, "multi_agent_v1")),
        lambda: respond(text("full"), input_tokens=900_000),
        lambda: stall(text("so far")[:2]),
        lambda: cut_off(call("ask", {}), text("cut")[:2]),
        lambda: fail(400, "too long", "context_length_exceeded"),
    ]
    model.default = lambda _: chance.choices(replies, [6, 3, 1, 1, 1, 1, 1])[0]()
    server.answer = lambda request: ANSWER if chance.random() < 0.8 else None
    thread, accepted = await server.thread(dynamicTools=[TOOL]), []

    async def act(number):
        message = {"input": said(f"m{number}"), "clientUserMessageId": f"m{number}"}
        latest = [event["turn"]["id"] for event in server.events("turn/started") if event["threadId"] == thread]
        method, params = chance.choice(
            [
                *[("turn/start", message)] * 3,
                ("turn/steer", {**message, "expectedTurnId": latest[-1] if latest else "none"}),
                ("thread/queue/add", message),
                *[("turn/interrupt", {"turnId": ""})] * 2,
                ("thread/compact/start", {}),
                ("review/start", {"target": {"type": "uncommittedChanges"}}),
                ("thread/goal/set", {"objective": "x", "status": chance.choice(["active", "paused"])}),
            ]
        )
        with contextlib.suppress(RpcError):
            await server(method, {"threadId": thread, **params})
            accepted.extend([f"m{number}"] * ("input" in params))

    acts = []
    for number in range(120):
        acts.append(asyncio.create_task(act(number)))
        for _ in range(chance.randrange(8)):
            await server("thread/loaded/list", {})
    await server("thread/goal/clear", {"threadId": thread})
    while not all(each.done() for each in acts):
        with contextlib.suppress(RpcError):
            await server("turn/interrupt", {"threadId": thread, "turnId": ""})
    await asyncio.gather(*acts)
    with contextlib.suppress(RpcError):
        await server("turn/interrupt", {"threadId": thread, "turnId": ""})
    queued = (await server("thread/queue/list", {"threadId": thread}))["data"]
    assert await server.close() == 0

    for kind in ("turn", "item"):
        started, completed = (
            [e[kind]["id"] for e in server.events(f"{kind}/{end}")] for end in ("started", "completed")
        )
        assert sorted(started) == sorted(completed) == sorted(set(started))
    taken = [event["item"]["clientId"] for event in server.events("item/completed") if event["item"].get("clientId")]
    assert len(taken) == len(set(taken))
    assert {*taken, *(each["clientUserMessageId"] for each in queued)} == set(accepted)
    for request in model.requests:
        assert_calls_are_answered(request)


@pytest.mark.differs("needs both servers")
async def test_each_kind_of_item_is_stored_as_it_was_streamed_and_codex_goes_on_from_it(rig, server, model):
    search = {"type": "web_search_call", "id": "ws", "status": "completed", "action": {"type": "search", "query": "q"}}
    server.answer = lambda request: ANSWER
    thread = await server.thread(dynamicTools=[TOOL])
    model.will(
        respond(
            [{"type": "response.output_item.done", "item": search}],
            call("ask", {}),
            call("wait_agent", {"targets": [thread]}, "multi_agent_v1"),
        ),
        respond(text("Here.\n<proposed_plan>\nthe plan\n</proposed_plan>")),
    )
    await server.turn(thread, collaborationMode={"mode": "plan", "settings": {"model": "scripted"}})
    for count, (method, params) in enumerate(
        [
            ("thread/compact/start", {}),
            ("review/start", {"target": {"type": "uncommittedChanges"}}),
            ("turn/start", {"input": [], "toolOutput": {"name": "mail", "output": "a letter"}}),
        ],
        start=2,
    ):
        await server(method, {"threadId": thread, **params})
        await ended(server, thread, count)
    await server.close()
    streamed = {event["item"]["id"]: event["item"] for event in server.events("item/completed")}
    assert len({item["type"] for item in streamed.values()}) == 10

    async def stored_by(reader):
        turns = (await reader("thread/resume", {"threadId": thread}))["thread"]["turns"]
        await reader.turn(thread)
        assert "a letter" in prompt(model.requests[-1])
        await reader.close()
        return {item["id"]: item for turn in turns[:4] for item in turn["items"]}

    assert await stored_by(await rig.start()) == streamed
    by_codex = await stored_by(await rig.start(command=REFERENCE))
    assert {key: item["type"] for key, item in by_codex.items()} == {
        key: item["type"] for key, item in streamed.items()
    }
