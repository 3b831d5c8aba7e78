"""Deferred tools stay out of requests until the model finds them."""

import json

import pytest

from appserver.testing import call, respond
from support.reference import REFERENCE
from support.turns import ended, kinds, offered

NATIVE = "gpt-5.5"


def tool(name, description, **more):
    return {"type": "function", "name": name, "description": description, "inputSchema": {"type": "object"}, **more}


SHOP = {
    "type": "namespace",
    "name": "shop",
    "description": "The shop.",
    "tools": [
        tool("opening_hours", "When it opens."),
        tool("quote_price", "What a product costs.", deferLoading=True),
        tool("trackParcel", "Where a delivery is. \u67e5\u8be2\u5305\u88f9", deferLoading=True),
    ],
}


def search(query):
    item = {"type": "tool_search_call", "call_id": "search-1", "execution": "client", "arguments": {"query": query}}
    return [{"type": "response.output_item.done", "output_index": 0, "item": item}]


def in_tools(model):
    sent = json.dumps(model.requests[-1]["tools"])
    return [each["name"] for each in SHOP["tools"] if each["name"] in sent]


def found(model):
    (output,) = [item for item in model.requests[-1]["input"] if item["type"] == "tool_search_output"]
    assert output["status"] == "completed"
    return [
        (group["name"], each["name"], each["defer_loading"]) for group in output["tools"] for each in group["tools"]
    ]


async def started(rig, **options):
    server = await rig.start(**options)
    server.answer = lambda _: {"success": True, "contentItems": [{"type": "inputText", "text": "5 euros"}]}
    return server


async def test_openais_models_get_a_deferred_tool_from_their_search(rig, model):
    server = await started(rig)
    thread = await server.thread(dynamicTools=[SHOP], model=NATIVE)
    model.will(respond(search("product price")), respond(call("quote_price", {}, "shop")))
    assert "dynamicToolCall" in kinds(await server.turn(thread))
    assert "tool_search" in offered(model.requests[0])
    assert "quote_price" not in json.dumps(model.requests[0])
    await server.close()
    server = await started(rig)
    await server("thread/resume", {"threadId": thread})
    await server.turn(thread)
    assert (in_tools(model), found(model)) == (["opening_hours"], [("shop", "quote_price", True)])
    assert model.tool_outputs() == ["5 euros"]


@pytest.mark.differs("Codex gives other models no way to find a deferred tool")
@pytest.mark.parametrize("wire_api", ["responses", "chat", "anthropic"])
async def test_other_models_search_with_a_function(rig, model, wire_api):
    rig.configure(wire_api=wire_api)
    server = await started(rig)
    await server.turn(thread := await server.thread(dynamicTools=[SHOP]))
    assert in_tools(model) == ["opening_hours"]
    model.will(respond(call("tool_search", {"query": "prices"})), respond(call("quote_price", {}, "shop")))
    await server.turn(thread)
    name = "shop.quote_price" if wire_api == "responses" else "shop__quote_price"
    assert model.tool_outputs() == [f"You can now call: {name}", "5 euros"]
    await server.close()
    server = await started(rig)
    await server("thread/resume", {"threadId": thread})
    await server.turn(thread)
    assert in_tools(model) == ["opening_hours", "quote_price"]
    await server("thread/compact/start", {"threadId": thread})
    await ended(server, thread, 2)
    assert "tool_search_" not in json.dumps(model.requests)
    await server.turn(thread)
    assert in_tools(model) == ["opening_hours"]


@pytest.mark.differs("Codex gives other models no way to find a deferred tool")
async def test_a_query_is_words_and_never_syntax(rig, model):
    server = await started(rig)
    queries = ['"parcel* NEAR(', "\u5305\u88f9", "zebra", "*"]
    model.will(respond(*(call("tool_search", {"query": query}) for query in queries)))
    await server.turn(await server.thread(dynamicTools=[SHOP]))
    assert model.tool_outputs() == ["You can now call: shop.trackParcel"] * 2 + ["No tool matches."] * 2


@pytest.mark.differs("Codex gives other models no way to find a deferred tool")
async def test_a_malformed_search_is_told_its_fault(rig, model):
    server = await started(rig)
    malformed = [{"query": 7}, {"words": "parcel"}, {"query": "parcel", "limit": "few"}]
    model.will(respond(*(call("tool_search", each) for each in [*malformed, {"query": "parcel", "limit": "1"}])))
    await server.turn(await server.thread(dynamicTools=[SHOP]))
    *faults, found = model.tool_outputs()
    assert [fault.split("`")[1] for fault in faults] == ["query", "query", "limit"]
    assert found == "You can now call: shop.trackParcel"


@pytest.mark.differs("Codex has no such fallback")
async def test_nothing_is_deferred_when_a_client_has_taken_the_name_of_the_search(rig, model):
    server = await started(rig)
    model.will(respond(call("tool_search", {})))
    await server.turn(await server.thread(dynamicTools=[SHOP, tool("tool_search", "The client's own.")]))
    assert (len(in_tools(model)), model.tool_outputs()) == (3, ["5 euros"])


@pytest.mark.differs("runs both servers itself")
async def test_what_was_found_moves_to_codex_and_back(rig, model):
    server = await started(rig)
    model.will(respond(call("tool_search", {"query": "price"})))
    await server.turn(thread := await server.thread(dynamicTools=[SHOP]))
    await server.close()
    codex = await started(rig, command=REFERENCE)
    rig.servers.remove(codex)
    await codex("thread/resume", {"threadId": thread, "model": NATIVE})
    await codex.turn(thread)
    assert (in_tools(model), found(model)) == (["opening_hours"], [("shop", "quote_price", True)])
    model.will(respond(search("delivery")))
    await codex.turn(thread)
    await codex.close()
    server = await started(rig)
    await server("thread/resume", {"threadId": thread, "model": "scripted"})
    await server.turn(thread)
    assert len(in_tools(model)) == 3
