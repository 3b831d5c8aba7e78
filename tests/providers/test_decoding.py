"""Streams as real servers vary them, without I/O."""

import json
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from appserver.providers import anthropic, chat, plain, responses, sse
from appserver.providers.conversation import ItemDone, ModelError, ModelRequest
from appserver.testing import call, reasoning, respond, text, vendors

REQUEST = ModelRequest("m", "", [])
PIECES = st.sampled_from(
    [b"data:", b"data: ", b"data", b"\n", b"\n\n", b"\r", b"\r\n", b":", b" ", b"event: x", b"\xef\xbb\xbf"]
)


def events_by_the_standard(stream):
    events, data = [], []
    for line in re.split(rb"\r\n|\r|\n", stream.removeprefix(b"\xef\xbb\xbf"))[:-1]:
        field, _, value = line.partition(b":")
        if field == b"data":
            data.append(value.removeprefix(b" "))
        elif not line and data:
            events.append(b"\n".join(data))
            data = []
    return events


@given(st.lists(PIECES | st.binary(max_size=4), max_size=60).map(b"".join), st.integers(1, 9) | st.just(999))
@pytest.mark.confined
def test_the_parser_follows_the_standard_however_the_bytes_are_split(stream, size):
    stream += b"data: last\n\n"
    parser = sse.EventParser()
    found = [event for start in range(0, len(stream), size) for event in parser.feed(stream[start : start + size])]
    assert found == events_by_the_standard(stream)


def test_an_endless_event_is_refused():
    parser = sse.EventParser()
    with pytest.raises(ModelError, match="more than 64 MiB"):
        for _ in range(65):
            parser.feed(b"x" * (1 << 20))


def decoded(adapter, events, request=REQUEST):
    decoder = adapter.Decoder(request, "here")
    decoder.feed([event if isinstance(event, bytes) else json.dumps(event).encode() for event in events])
    if not decoder.completed:
        decoder.end()
    return decoder.drain()


def items(events):
    return [event.item for event in events if isinstance(event, ItemDone)]


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(each, (*path, key))


@pytest.mark.parametrize("adapter", [responses, chat, anthropic])
def test_a_wrong_value_anywhere_gives_a_model_error_or_sound_items(adapter):
    reply = vendors.render(respond(reasoning("r"), text("t"), call("f", {"a": 1})), adapter.PATH)
    whole = json.dumps([json.loads(each) for each in sse.EventParser().feed(reply.body) if each != b"[DONE]"])
    for *parents, last in list(places(json.loads(whole)))[1:]:
        for wrong in (None, 7, -1.5, "x", [], [1], {}, {"a": 1}, True):
            holder = events = json.loads(whole)
            for key in parents:
                holder = holder[key]
            holder[last] = wrong
            try:
                found = items(decoded(adapter, events))
            except ModelError:
                continue
            for item in found:
                texts = [part["text"] for field in ("content", "summary") for part in item.get(field) or ()]
                names = [item[field] for field in ("call_id", "name", "arguments") if item["type"] == "function_call"]
                assert all(isinstance(each, str) for each in texts + names)


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def test_chat_calls_that_share_an_index_lack_an_id_or_reuse_one():
    earlier = ModelRequest("m", "", [{"type": "function_call", "call_id": "call_0"}])
    pieces = [
        {"index": 0, "id": "call_0", "function": {"name": "a", "arguments": '{"x"'}},
        {"index": 0, "id": "call_0", "function": {"name": "a", "arguments": ":1}"}},
        {"index": 0, "id": "call_1", "function": {"name": "b", "arguments": {"y": 2}}},
        {"index": 1, "function": {"name": "c"}},
    ]
    calls = items(decoded(chat, [*(chunk(tool_calls=[piece]) for piece in pieces), chunk("stop")], earlier))
    assert [(each["name"], each["arguments"]) for each in calls] == [("a", '{"x":1}'), ("b", '{"y":2}'), ("c", "{}")]
    assert len({"call_0", *(each["call_id"] for each in calls)}) == 4


def test_chat_reasoning_keeps_the_name_that_the_server_gave_it():
    thought, _ = items(decoded(chat, [chunk(reasoning="hm"), chunk(content="hi"), chunk("stop"), b"[DONE]"]))
    assert (thought["field"], plain.thought(thought)) == ("reasoning", "hm")


def test_an_answer_that_hit_the_length_limit_fails_for_good():
    stop = [{"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}, {"type": "message_stop"}]
    for adapter, events in ((chat, [chunk("length", content="half")]), (anthropic, stop)):
        with pytest.raises(ModelError, match="cut short") as raised:
            decoded(adapter, events)
        assert not raised.value.retryable


def test_anthropic_redacted_thinking_and_cache_counts():
    counts = {"input_tokens": 3, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20, "output_tokens": 1}
    events = [
        {"type": "message_start", "message": {"id": "m", "usage": counts}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "redacted_thinking", "data": "opaque"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}},
        {"type": "message_stop"},
    ]
    *_, done, completed = decoded(anthropic, events)
    assert (done.item["signature"], done.item["redacted"]) == ("opaque", True)
    expected = {"inputTokens": 123, "cachedInputTokens": 100, "cacheWriteInputTokens": 20, "totalTokens": 132}
    assert expected.items() <= completed.usage.items()


@given(st.lists(st.tuples(*[st.text("a_.é", min_size=1, max_size=50)] * 2), unique=True, min_size=1))
@example([("a_", "b"), ("a", "_b")])
def test_flat_names_are_valid_and_lead_back_to_their_tool(names):
    tools = [
        {"type": "namespace", "name": group, "tools": [{"type": "function", "name": name}]} for group, name in names
    ]
    for (group, name), function in zip(names, plain.functions(tools), strict=True):
        assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", function.name)
        item = plain.call_item(REQUEST._replace(tools=tools), "id", function.name, "{}")
        assert (item["namespace"], item["name"]) == (group, name)
