import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import call, respond
from support.turns import PNG, ended, offered


def declared(name, **more):
    return {"type": "function", "name": name, "description": "d", "inputSchema": {"type": "object"}, **more}


def group(name, *tools):
    return {"type": "namespace", "name": name, "description": "d", "tools": list(tools)}


def answer(words):
    return {"contentItems": [{"type": "inputText", "text": words}], "success": True}


async def test_a_clients_tools_run_in_parallel_and_answer_in_order(server, model):
    thread = await server.thread(dynamicTools=[declared("first"), group("app", declared("second"))])
    model.will(respond(call("first", {"n": 1}), call("second", {}, "app")))
    await server.begin(thread)
    first = await server.message("item/tool/call", tool="first", arguments={"n": 1})
    server.reply(await server.message("item/tool/call", tool="second", namespace="app"), answer("two"))
    await server.wait(lambda message: message.get("params", {}).get("item", {}).get("success"))
    server.reply(first, answer("one"))
    await ended(server, thread)
    assert {"first", "app"} <= offered(model.requests[0])
    assert model.tool_outputs() == ["one", "two"]


async def test_a_clients_tool_may_give_an_image_or_fail(server, model):
    picture = {"contentItems": [{"type": "inputImage", "imageUrl": PNG}], "success": True}
    server.answer = lambda request: picture if request["params"]["arguments"] else {"nonsense": 1}
    model.will(respond(call("look", {"at": "it"}), call("look", {})))
    turn = await server.turn(await server.thread(dynamicTools=[declared("look")]))
    seen, failed = model.tool_outputs()
    assert (seen[0]["type"], failed) == ("input_image", "dynamic tool response was invalid")
    assert sorted(item["status"] for item in turn["items"] if "status" in item) == ["completed", "failed"]


@pytest.mark.parametrize("stop", ["interrupt", "kill"])
async def test_a_call_that_never_finished_has_an_output_in_the_next_request(rig, server, model, stop):
    thread = await server.thread(dynamicTools=[declared("slow")])
    model.will(respond(call("slow", {})))
    turn = await server.begin(thread)
    await server.message("item/tool/call")
    if stop == "kill":
        await server.kill()
        server = await rig.start()
        await server("thread/resume", {"threadId": thread})
    else:
        await server("turn/interrupt", {"threadId": thread, "turnId": turn})
        await ended(server, thread)
    await server.turn(thread)
    items = model.requests[-1]["input"]
    at = [item["type"] for item in items].index("function_call")
    assert items[at + 1]["call_id"] == items[at]["call_id"]
    assert items[at + 1]["type"] == "function_call_output"
    assert "slow" in offered(model.requests[-1])


async def test_tools_may_be_declared_flat_as_older_clients_do(server, model):
    flat = {"description": "d", "inputSchema": {"type": "object"}}
    server.answer = lambda request: answer(request["params"]["namespace"])
    model.will(respond(call("b", {}, "app")))
    await server.turn(
        await server.thread(dynamicTools=[flat | {"name": "a"}, flat | {"name": "b", "namespace": "app"}])
    )
    assert {"a", "app"} <= offered(model.requests[0])
    assert model.tool_outputs() == ["app"]


async def test_tools_that_a_provider_would_refuse_are_refused_at_the_start(server):
    for tools, error in [
        ([declared("a b")], "must match"),
        ([declared("a"), declared("a")], "duplicate dynamic tool name"),
        ([declared("mcp__x")], "is reserved"),
        ([declared("a", deferLoading=True)], "must include a namespace"),
        ([declared("a", inputSchema={"type": "null"})], "schema is not supported"),
        ([group("web", declared("a"))], "collides with a reserved"),
    ]:
        with pytest.raises(RpcError, match=error):
            await server.thread(dynamicTools=tools)


async def test_update_plan_shows_a_checklist(rig, model):
    rig.configure(tables="[tools.update_plan]\nenabled = true")
    server = await rig.start()
    steps = [{"step": "read", "status": "in_progress"}]
    model.will(respond(call("update_plan", {"plan": steps, "explanation": "why"}), call("update_plan", {"plan": 1})))
    await server.turn(await server.thread())
    (update,) = server.events("turn/plan/updated")
    assert (update["explanation"], update["plan"]) == ("why", [{"step": "read", "status": "inProgress"}])
    assert [output == "Plan updated" for output in model.tool_outputs()] == [True, False]


async def test_a_hosted_search_is_shown_and_stays_in_context(server, model):
    search = {"type": "web_search_call", "id": "ws_1", "status": "in_progress"}
    done = search | {"status": "completed", "action": {"type": "open_page", "url": "https://example.com"}}
    events = [
        {"type": "response.output_item.added", "item": search},
        {"type": "response.output_item.done", "item": done},
    ]
    model.will(respond(events))
    thread = await server.thread()
    shown = (await server.turn(thread))["items"][1]
    assert (shown["type"], shown["query"], shown["action"]["type"]) == ("webSearch", "https://example.com", "openPage")
    await server.turn(thread)
    assert "web_search_call" in [item["type"] for item in model.requests[-1]["input"]]


async def test_search_is_live_only_with_full_access_or_when_configured(server, model):
    live = {"web_search": "live", "tools.web_search.allowed_domains": ["example.com"]}
    for params in ({}, {"sandbox": "danger-full-access"}, {"config": live}, {"config": {"web_search": "disabled"}}):
        await server.turn(await server.thread(**params))
    searches = [[tool for tool in request["tools"] if tool["type"] == "web_search"] for request in model.requests]
    assert [[tool["external_web_access"] for tool in tools] for tools in searches] == [[False], [True], [True], []]
    assert searches[2][0]["filters"] == {"allowed_domains": ["example.com"]}
