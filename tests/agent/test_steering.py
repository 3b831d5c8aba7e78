import json

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import call, respond, shell
from support.turns import ended, held_turn, prompt, said


async def test_a_steer_cuts_short_the_response_that_is_streaming(server, model):
    thread = await server.thread()
    turn, _ = await held_turn(server, model, thread)
    await server("turn/steer", {"threadId": thread, "expectedTurnId": turn, "input": said("no, this")})
    assert (await ended(server, thread))[0]["status"] == "completed"
    assert prompt(model.requests[1]).index("working") < prompt(model.requests[1]).index("no, this")


async def test_a_steer_joins_the_running_turn(rig, model):
    server = await rig.start("--disable", "instant_interrupt")
    thread = await server.thread()
    turn, release = await held_turn(server, model, thread)
    params = {"threadId": thread, "expectedTurnId": turn, "input": said("also this"), "clientUserMessageId": "c1"}
    assert await server("turn/steer", params) == {"turnId": turn}
    assert await server.begin(thread, "and this") == turn
    release.set()
    assert (await ended(server, thread))[0]["status"] == "completed"
    assert prompt(model.requests[-1]).index("also this") < prompt(model.requests[-1]).index("and this")
    users = [event["item"] for event in server.events("item/completed") if event["item"]["type"] == "userMessage"]
    assert [item["clientId"] for item in users] == [None, "c1", None]
    assert len(server.events("turn/started")) == 1


async def test_a_steer_names_the_turn_that_it_expects(server, model):
    thread = await server.thread()
    params = {"threadId": thread, "expectedTurnId": "other", "input": said("x")}
    with pytest.raises(RpcError, match="no active turn to steer"):
        await server("turn/steer", params)
    turn, _ = await held_turn(server, model, thread)
    with pytest.raises(RpcError, match=f"expected active turn id `other` but found `{turn}`"):
        await server("turn/steer", params)
    with pytest.raises(RpcError, match="input must not be empty"):
        await server("turn/steer", params | {"expectedTurnId": turn, "input": []})


async def test_a_message_sent_right_behind_an_interrupt_gets_a_new_turn(server, model):
    thread = await server.thread()
    first, _ = await held_turn(server, model, thread)
    server.send("turn/interrupt", {"threadId": thread, "turnId": first})
    second = await server.begin(thread, "instead")
    assert [(turn["id"], turn["status"]) for turn in await ended(server, thread, 2)] == [
        (first, "interrupted"),
        (second, "completed"),
    ]
    assert "<turn_aborted>" in prompt(model.requests[-1])


async def test_thread_settings_apply_to_later_turns_and_are_announced_once(server, model):
    thread = await server.thread()
    for _ in range(2):
        await server("thread/settings/update", {"threadId": thread, "model": "other", "effort": "high"})
    await server.turn(thread, summary="concise")
    assert (model.requests[0]["model"], model.requests[0]["reasoning"]["effort"]) == ("other", "high")
    announced = [event["threadSettings"] for event in server.events("thread/settings/updated")]
    assert [(each["model"], each["summary"]) for each in announced] == [("other", None), ("other", "concise")]
    assert announced[0]["collaborationMode"]["settings"]["reasoning_effort"] == "high"


@pytest.mark.differs("needs no feature flag, and works for any model")
async def test_turn_settings_apply_from_the_next_step_to_the_end_of_the_turn(server, model):
    thread = await server.thread()
    turn, release = await held_turn(server, model, thread, then=[call("no_such_tool", {})])
    params = {"threadId": thread, "turnId": turn, "effort": "high"}
    assert await server("turn/settings/update", params) == {"status": "applied"}
    release.set()
    await ended(server, thread)
    assert await server("turn/settings/update", params) == {"status": "targetUnavailable"}
    await server.turn(thread)
    assert [request.get("reasoning", {}).get("effort") for request in model.requests] == [None, "high", None]


@pytest.mark.differs("it applies to calls of the response that is streaming too")
async def test_a_new_reviewer_judges_the_rest_of_the_turn(server, model):
    thread = await server.thread(approvalPolicy="on-request")
    escalated = shell("true", sandbox_permissions="require_escalated", justification="why")
    turn, release = await held_turn(server, model, thread, then=[escalated])
    await server("turn/settings/update", {"threadId": thread, "turnId": turn, "approvalsReviewer": "auto_review"})
    release.set()
    await ended(server, thread)
    assert server.events("item/autoApprovalReview/started")
    assert not server.events("item/commandExecution/requestApproval")


async def test_a_thread_without_an_environment_runs_no_commands(rig, server, model):
    thread = await server.thread()
    for name, params in (("with", {}), ("without", {"environments": []})):
        model.will(respond(shell(f"touch {rig.cwd}/{name}")))
        await server.turn(thread, **params)
    assert [path.name for path in rig.cwd.iterdir()] == ["with"]
    with pytest.raises(RpcError, match="unknown turn environment id `far`"):
        await server.begin(thread, environments=[{"environmentId": "far", "cwd": "/"}])


async def test_a_tier_and_metadata_belong_to_one_turn(server, model):
    thread = await server.thread()
    turn = await server.turn(
        thread,
        serviceTierForTurn="flex",
        rootTurnId="root",
        parentTurnId="parent",
        turnTrigger="timer",
        responsesapiClientMetadata={"a": "1", "thread_id": "forged"},
        responsesapiClientMetadataPatch={"b": "2"},
    )
    await server.turn(thread)
    assert turn["rootTurnId"] == "root"
    assert [request.get("service_tier") for request in model.requests] == ["flex", None]
    sent = json.loads(model.requests[0]["client_metadata"]["x-codex-turn-metadata"])
    expected = {"a": "1", "b": "2", "thread_id": thread, "parent_turn_id": "parent", "turn_trigger": "timer"}
    assert expected.items() <= sent.items()


async def test_elicitations_are_counted(server):
    params = {"threadId": await server.thread()}
    steps = [await server(f"thread/{step}crement_elicitation", params) for step in ("in", "in", "de", "de")]
    assert [(step["count"], step["paused"]) for step in steps] == [(1, True), (2, True), (1, True), (0, False)]
    with pytest.raises(RpcError, match="already zero"):
        await server("thread/decrement_elicitation", params)


async def test_an_open_elicitation_keeps_the_model_waiting_for_its_command(server, model):
    params = {"threadId": await server.thread()}
    await server("thread/increment_elicitation", params)
    model.will(respond(shell("sleep 1; echo answered", yield_time_ms=250)))
    await server.begin(params["threadId"])
    await server.event("item/commandExecution/outputDelta")
    await server("thread/decrement_elicitation", params)
    await ended(server, params["threadId"])
    assert "answered" in model.tool_outputs()[0]
