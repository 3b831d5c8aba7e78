import json

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import call, fail, respond, text
from appserver.testing.model import HttpReply
from support.turns import ended, held_turn, prompt

DONE = respond(call("update_goal", {"status": "complete"}))


async def set_goal(server, thread, **params):
    return (await server("thread/goal/set", {"threadId": thread, **params}))["goal"]


async def goal_of(server, thread):
    return (await server("thread/goal/get", {"threadId": thread}))["goal"]


async def test_a_goal_starts_turns_until_the_model_completes_it(server, model):
    model.will(respond(text("a first step")), DONE)
    thread = await server.thread()
    await set_goal(server, thread, objective="  make it green ")
    await ended(server, thread, 2)
    goal = await goal_of(server, thread)
    assert (goal["objective"], goal["status"], goal["tokensUsed"]) == ("make it green", "complete", 30)
    assert "make it green" in prompt(model.requests[0])
    assert len(server.events("turn/started")) == 2


async def test_a_spent_budget_stops_the_goal_until_it_is_raised(server, model):
    thread = await server.thread()
    await set_goal(server, thread, objective="x", tokenBudget=25)
    await ended(server, thread, 2)
    goal = await set_goal(server, thread, status="active")
    assert (goal["status"], goal["tokensUsed"], len(model.requests)) == ("budgetLimited", 30, 2)
    model.will(DONE)
    assert (await set_goal(server, thread, status="active", tokenBudget=None))["tokenBudget"] is None
    await ended(server, thread, 3)
    assert (await goal_of(server, thread))["status"] == "complete"


async def test_the_model_creates_and_reads_a_goal(server, model):
    create = ("create_goal", {"objective": "ship", "token_budget": 1000})
    model.will(respond(call(*create)), respond(call(*create), call("get_goal", {})), DONE)
    thread = await server.thread()
    await server.turn(thread)
    _, refused, read, completed = model.tool_outputs()[-4:]
    assert "unfinished goal" in refused
    assert json.loads(read)["goal"]["tokenBudget"] == 1000
    assert json.loads(completed)["goal"]["status"] == "complete"


async def test_a_budget_that_runs_out_inside_a_turn_tells_the_model(server, model):
    model.will(respond(call("get_goal", {}), input_tokens=500))
    thread = await server.thread()
    await set_goal(server, thread, objective="x", tokenBudget=100)
    await ended(server, thread)
    assert (await goal_of(server, thread))["status"] == "budgetLimited"
    last = model.requests[1]["input"][-1]
    assert (last["role"], "budget" in last["content"][0]["text"]) == ("user", True)


async def test_a_failed_turn_blocks_the_goal(server, model):
    model.will(fail(500))
    thread = await server.thread()
    await set_goal(server, thread, objective="x")
    await ended(server, thread)
    assert (await goal_of(server, thread))["status"] == "blocked"


async def test_a_goal_set_during_a_turn_goes_on_after_it(server, model):
    thread = await server.thread()
    _, release = await held_turn(server, model, thread)
    await set_goal(server, thread, objective="afterwards")
    model.will(DONE)
    release.set()
    await ended(server, thread, 2)
    assert "afterwards" in prompt(model.requests[1])


async def test_an_interrupted_goal_waits_and_goes_on_when_the_thread_resumes(rig, server, model):
    thread = await server.thread()
    turn, _ = await held_turn(server, model, thread)
    await set_goal(server, thread, objective="lasting")
    await server("turn/interrupt", {"threadId": thread, "turnId": turn})
    await ended(server, thread)
    await server.close()
    assert len(model.requests) == 1
    again = await rig.start()
    assert (await goal_of(again, thread))["status"] == "active"
    model.will(DONE)
    await again("thread/resume", {"threadId": thread})
    await ended(again, thread)
    assert (await goal_of(again, thread))["status"] == "complete"


@pytest.mark.differs("a model that only talks is stopped")
@pytest.mark.capped
async def test_a_goal_that_uses_no_tool_for_five_turns_is_blocked(server, model):
    thread = await server.thread()
    await set_goal(server, thread, objective="x")
    await ended(server, thread, 5)
    assert ((await goal_of(server, thread))["status"], len(model.requests)) == ("blocked", 5)


@pytest.mark.differs("the wording is ours")
async def test_the_model_is_told_when_its_goal_is_cleared(server, model):
    model.will(fail(500))
    thread = await server.thread()
    await set_goal(server, thread, objective="x")
    await ended(server, thread)
    await server("thread/goal/clear", {"threadId": thread})
    await server.turn(thread)
    assert "<thread_goal>\\nThe earlier text under this tag no longer applies" in prompt(model.requests[-1])


async def test_a_goal_is_checked_and_cleared(server):
    thread = await server.thread()
    for params, error in [
        ({"status": "paused"}, "no goal exists"),
        ({"objective": " "}, "must not be empty"),
        ({"objective": "x" * 4001}, "at most 4000"),
        ({"objective": "x", "tokenBudget": 0}, "must be positive"),
    ]:
        with pytest.raises(RpcError, match=error):
            await set_goal(server, thread, **params)
    goal = await set_goal(server, thread, objective="x", status="paused")
    assert (await server.event("thread/goal/updated"))["goal"] == goal
    for cleared in (True, False):
        assert await server("thread/goal/clear", {"threadId": thread}) == {"cleared": cleared}
    await server.event("thread/goal/cleared", threadId=thread)
    assert await goal_of(server, thread) is None
    with pytest.raises(RpcError, match="thread not found"):
        await goal_of(server, "01890000-0000-7000-8000-000000000000")


async def test_a_usage_limit_stops_the_goal(server, model):
    model.will(HttpReply.of_json({"error": {"type": "usage_limit_reached", "message": "spent"}}, 429))
    thread = await server.thread()
    await set_goal(server, thread, objective="x")
    await ended(server, thread)
    assert ((await goal_of(server, thread))["status"], len(model.requests)) == ("usageLimited", 1)
