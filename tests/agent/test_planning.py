import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appserver.agent.planning.splitter import PlanSplitter
from appserver.protocol.errors import RpcError
from appserver.testing import call, respond, text
from support.turns import kinds, prompt

QUESTION = {"id": "db", "header": "Store", "question": "Which?", "options": [{"label": "a", "description": "b"}]}
PLAN = "Intro\n<proposed_plan>\n# P\n- a <proposed_plan>\n  </proposed_plan> \nOutro <"


def mode(name, instructions=None):
    return {"mode": name, "settings": {"model": "scripted", "developer_instructions": instructions}}


async def test_the_modes_are_listed(server):
    modes = (await server("collaborationMode/list", {}))["data"]
    assert [(each["mode"], each["reasoning_effort"]) for each in modes] == [("plan", "medium"), ("default", None)]


async def test_plan_mode_asks_the_user_and_streams_a_plan(server, model):
    answers = {"answers": {"db": {"answers": ["a"]}}}
    server.answer = lambda request: answers
    pieces = ("Intro\n<propo", "sed_plan>\n# P\n", "- a\n</proposed_plan>\nOutro")
    model.will(respond(call("request_user_input", {"questions": [QUESTION]})), respond(text(*pieces)))
    turn = await server.turn(await server.thread(), collaborationMode=mode("plan"))
    (asked,) = server.events("item/tool/requestUserInput")
    assert (asked["questions"], asked["isBlocking"]) == ([QUESTION | {"isOther": True, "isSecret": False}], True)
    assert ["waitingOnUserInput"] in [e["status"].get("activeFlags") for e in server.events("thread/status/changed")]
    assert json.loads(model.tool_outputs()[0]) == answers
    assert [(item["type"], item["text"]) for item in turn["items"][1:]] == [
        ("plan", "# P\n- a\n"),
        ("agentMessage", "Intro\nOutro"),
    ]
    assert "".join(event["delta"] for event in server.events("item/plan/delta")) == "# P\n- a\n"
    assert "".join(event["delta"] for event in server.events("item/agentMessage/delta")) == "Intro\nOutro"


async def test_a_mode_lasts_until_another_is_set(server, model):
    model.default = lambda _: respond(text("<proposed_plan>\nonly\n</proposed_plan>"))
    thread = await server.thread()
    await server.turn(thread, collaborationMode=mode("plan", "PLAN RULES"))
    assert kinds(await server.turn(thread)) == ["userMessage", "plan"]
    assert kinds(await server.turn(thread, collaborationMode=mode("default"))) == ["userMessage", "agentMessage"]
    assert prompt(model.requests[-1]).count("PLAN RULES") == 1


@given(st.lists(st.integers(0, len(PLAN))).map(sorted))
def test_a_plan_is_split_the_same_wherever_the_stream_is_cut(cuts):
    splitter = PlanSplitter()
    chunks = [PLAN[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    pieces = [piece for chunk in chunks for piece in splitter.feed(chunk)] + splitter.finish()
    assert "".join(words for in_plan, words in pieces if in_plan) == "# P\n- a <proposed_plan>\n"
    assert "".join(words for in_plan, words in pieces if not in_plan) == "Intro\nOutro <"


async def test_an_approved_plan_reaches_the_model_by_attachment_or_else_as_context(rig, server, model):
    attachment = rig.cwd / "plan.md"
    params = {"markdown": "# Paint it", "attachmentPath": str(attachment)}
    thread = await server.thread()
    await server.turn(thread, (await server("thread/prepareApprovedPlan", {"threadId": thread, **params}))["prompt"])
    assert model.tool_outputs() == ["# Paint it"]
    attachment.write_text("# Paint it")
    params["threadId"] = await server.thread()
    assert str(attachment) in (await server("thread/prepareApprovedPlan", params))["prompt"]
    for change, error in [({"markdown": " "}, "plan is empty"), ({"attachmentPath": "plan.md"}, "must be absolute")]:
        with pytest.raises(RpcError, match=error):
            await server("thread/prepareApprovedPlan", params | change)
