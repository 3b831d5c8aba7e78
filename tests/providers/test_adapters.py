"""One script gives the same turn on every API, and each request is one that the vendor's SDK describes."""

import json

import pytest

from appserver.testing import HttpReply, call, fail, reasoning, respond, text
from support.vendor_types import check_request

APIS = ["responses", "chat", "anthropic"]
OURS = pytest.mark.differs("Codex speaks only the Responses API")
PNG = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
LOOKUP = {"type": "function", "name": "lookup", "description": "Finds things.", "inputSchema": {"type": "object"}}
TOOLS = [{"type": "namespace", "name": "tickets", "description": "The tracker.", "tools": [LOOKUP]}]


@pytest.fixture(params=["responses", *(pytest.param(api, marks=OURS) for api in APIS[1:])])
def api(request, rig):
    rig.configure(wire_api=request.param)
    yield request.param
    if not request.config.getoption("--reference"):
        for body in rig.model.requests:
            check_request(request.param, body)


def answer_with(*content):
    return lambda request: {"success": True, "contentItems": list(content)}


async def test_text_reasoning_and_usage(api, server, model):
    model.will(respond(reasoning("Let me ", "think."), text("Hé", "llo \u2028 🌍"), input_tokens=40))
    thread = await server.thread()
    turn = await server.turn(thread, effort="high")
    assert turn["status"] == "completed"
    assert [item["summary"] for item in turn["items"] if item["type"] == "reasoning"] == [["Let me think."]]
    assert turn["items"][-1]["text"] == "Héllo \u2028 🌍"
    assert [event["delta"] for event in server.events("item/agentMessage/delta")] == ["Hé", "llo \u2028 🌍"]
    usage = server.events("thread/tokenUsage/updated")[-1]["tokenUsage"]["last"]
    assert (usage["inputTokens"], usage["outputTokens"], usage["totalTokens"]) == (40, 5, 45)
    await server.turn(thread, "again")
    first, second = model.requests
    if api == "responses":
        assert first["reasoning"]["effort"] == "high"
        (carried,) = (item for item in second["input"] if item["type"] == "reasoning")
        assert carried["encrypted_content"] == "sealed" and "source" not in carried
    elif api == "chat":
        assert first["reasoning_effort"] == "high"
        assert [message["role"] for message in second["messages"]] == ["system", "user", "assistant", "user"]
        assert second["messages"][2]["reasoning_content"] == "Let me think."
    else:
        assert (first["thinking"]["type"], first["output_config"]) == ("adaptive", {"effort": "high"})
        thinking = {"type": "thinking", "thinking": "Let me think.", "signature": "sealed"}
        assert second["messages"][1]["content"][0] == thinking


async def test_parallel_calls_into_a_namespace_with_an_image_for_an_answer(api, server, model):
    model.will(respond(text("Looking."), call("lookup", {"id": 1}, "tickets"), call("lookup", {"id": "é"}, "tickets")))
    server.answer = answer_with({"type": "inputText", "text": "found"}, {"type": "inputImage", "imageUrl": PNG})
    turn = await server.turn(await server.thread(dynamicTools=TOOLS))
    assert turn["status"] == "completed"
    calls = [(each["namespace"], each["tool"], each["arguments"]) for each in server.events("item/tool/call")]
    assert calls == [("tickets", "lookup", {"id": 1}), ("tickets", "lookup", {"id": "é"})]
    assert ["found" in json.dumps(output) for output in model.tool_outputs()] == [True, True]
    assert json.dumps(model.requests[-1]).count("iVBORw0KGgo") == 2
    if api != "responses":
        assert json.dumps(model.requests[-1]).count('"tickets__lookup"') == 3


async def test_an_image_and_an_output_schema(api, server, model):
    title = {"type": "string", "maxLength": 30}
    schema = {"type": "object", "properties": {"title": title}, "required": ["title"], "additionalProperties": False}
    await server.turn(await server.thread(), input=[{"type": "image", "url": PNG}], outputSchema=schema)
    (body,) = model.requests
    assert "iVBORw0KGgo" in json.dumps(body)
    if api == "anthropic":
        sent = body["output_config"]["format"]["schema"]
        assert sent == schema | {"properties": {"title": {"type": "string", "description": "(maxLength: 30)"}}}
    else:
        assert (body["response_format"]["json_schema"] if api == "chat" else body["text"]["format"])["schema"] == schema


async def test_a_later_request_repeats_the_earlier_one_so_that_it_is_cached(api, server, model):
    model.will(respond(call("update_plan", {"plan": []})))
    thread = await server.thread()
    await server.turn(thread)
    await server.turn(thread, "more")
    sent = json.dumps(model.requests)
    assert sent.count("cache_control") == (2 + 3 + 3 if api == "anthropic" else 0)
    first, second, third = json.loads(sent.replace(', "cache_control": {"type": "ephemeral"}', ""))
    field = "input" if api == "responses" else "messages"
    for earlier, later in ((first, second), (second, third)):
        assert later[field][: len(earlier[field])] == earlier[field] and later["tools"] == earlier["tools"]


@pytest.mark.differs("Codex gives most refusals no type")
@pytest.mark.parametrize("api", APIS, indirect=True)
async def test_refusals_are_typed_and_leave_the_thread_usable(api, server, model):
    thread = await server.thread()
    for reply, expected in [
        (fail(400, "bad field"), "badRequest"),
        (fail(401, "bad key"), "unauthorized"),
        (fail(404, "no such model"), "modelNotFound"),
        (fail(429, "slow"), {"responseTooManyFailedAttempts": {"httpStatusCode": 429}}),
        (fail(500, "oops"), "internalServerError"),
        (fail(529, "busy"), "serverOverloaded"),
    ]:
        model.will(reply)
        error = (await server.turn(thread))["error"]
        assert error["codexErrorInfo"] == expected
        assert error["message"].endswith(json.loads(reply.body)["error"]["message"])
    assert (await server.turn(thread))["status"] == "completed"
    model.default = fail(400, "too much", "context_length_exceeded")
    assert (await server.turn(thread))["error"]["codexErrorInfo"] == "contextWindowExceeded"


@OURS
async def test_a_thread_changes_provider_between_turns(rig, model):
    others = "".join(f'[model_providers.{api}]\nbase_url = "{model.url}/v1"\nwire_api = "{api}"\n' for api in APIS)
    rig.configure(tables=others)
    server = await rig.start()
    server.answer = answer_with({"type": "inputText", "text": "found"})
    thread = await server.thread(dynamicTools=TOOLS)
    for step, api in enumerate(["anthropic", "chat", "responses", "anthropic"]):
        await server("thread/unsubscribe", {"threadId": thread})
        resumed = await server("thread/resume", {"threadId": thread, "modelProvider": api, "model": f"{api}-model"})
        assert resumed["modelProvider"] == api
        thought = reasoning(f"thought-{api}", encrypted=f"seal-{api}")
        model.will(respond(thought, call("lookup", {}, "tickets")), respond(text(f"answer-{step}")))
        assert (await server.turn(thread))["status"] == "completed"
        check_request(api, body := model.requests[-1])
        assert body["model"] == f"{api}-model" and len(model.tool_outputs()) == step + 1
        sent = json.dumps(body)
        assert all(f"answer-{earlier}" in sent for earlier in range(step))
        assert [each for each in APIS if f"thought-{each}" in sent or f"seal-{each}" in sent] == [api]
        if step == 2:
            await server.close()
            server = await rig.start()
            server.answer = answer_with({"type": "inputText", "text": "found"})
    assert sent.count("seal-anthropic") == 2


@OURS
async def test_thinking_that_anthropic_refuses_is_withdrawn_for_good(rig, model):
    rig.configure(wire_api="anthropic")
    server = await rig.start()
    thread = await server.thread()
    model.will(
        respond(reasoning("old", encrypted="seal-old"), text("a")),
        fail(400, "Invalid `signature` in `thinking` block. The block is bound to a different conversation."),
        respond(reasoning("new", encrypted="seal-new"), text("b")),
    )
    assert [(await server.turn(thread))["status"] for _ in range(3)] == ["completed"] * 3
    seals = [[seal for seal in ("seal-old", "seal-new") if seal in json.dumps(body)] for body in model.requests]
    assert seals == [[], ["seal-old"], [], ["seal-new"]]


@OURS
async def test_older_claude_models_think_on_a_budget(rig, model):
    rig.configure(wire_api="anthropic")
    server = await rig.start()
    thread = await server.thread()
    for name in ("claude-haiku-4-5", "claude-sonnet-4-20250514", "claude-opus-4-6", "claude-opus-5"):
        await server.turn(thread, model=name, effort="xhigh")
    await server.turn(thread, effort="none")
    kinds = [body.get("thinking", {}).get("type") for body in model.requests]
    assert kinds == ["enabled", "enabled", "adaptive", "adaptive", None]
    assert 1024 <= model.requests[0]["thinking"]["budget_tokens"] < model.requests[0]["max_tokens"]


def chat_stream(*deltas):
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": "tool_calls"}]
    return HttpReply(b"".join(b"data: %s\n\n" % json.dumps({"choices": [each]}).encode() for each in choices))


@OURS
async def test_signed_reasoning_of_a_chat_server_goes_back_with_its_calls_until_it_is_refused(rig, model):
    rig.configure(wire_api="chat")
    server = await rig.start()
    block, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "opaque"}
    extra = {"google": {"thought_signature": "signed-call"}}
    function = {"name": "update_plan", "arguments": '{"plan": []}'}
    model.will(
        chat_stream(
            {"reasoning": "Let me ", "reasoning_details": [block | {"text": "Let me ", "signature": None}]},
            {"reasoning": "plan.", "reasoning_details": [block | {"text": "plan."}]},
            {"content": "Planning.", "reasoning_details": [block | {"signature": "signed-text"}]},
            {"tool_calls": [{"id": "a", "function": function, "extra_content": extra}], "reasoning_details": [sealed]},
            {"tool_calls": [{"id": "b", "function": function}]},
        )
    )
    thread = await server.thread()
    await server.turn(thread)
    await server.close()
    server = await rig.start()
    await server("thread/resume", {"threadId": thread})
    cause = {"message": "Provider returned error", "metadata": {"raw": "Corrupted thought signature."}}
    model.will(HttpReply.of_json({"error": cause}, 400))
    assert (await server.turn(thread))["status"] == "completed"
    live, resumed, withdrawn = (body["messages"][2] for body in model.requests[1:])
    assert live == resumed and live["reasoning"] == "Let me plan."
    assert live["reasoning_details"] == [block | {"text": "Let me plan.", "signature": "signed-text"}, sealed]
    assert [each.get("extra_content") for each in live["tool_calls"]] == [extra, None]
    assert "signed" not in json.dumps(withdrawn) and len(withdrawn["tool_calls"]) == 2
