"""Checks of a request against the types in its vendor's SDK, and against the rules that those types cannot state."""

import itertools
import re
from collections.abc import Iterator
from functools import cache

from pydantic import ConfigDict, TypeAdapter


@cache
def _request_type(api):
    if api == "block":
        from anthropic.types import ContentBlockParam as Params
    elif api == "responses":
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming as Params
    elif api == "chat":
        from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as Params
    else:
        from anthropic.types.message_create_params import MessageCreateParamsStreaming as Params
    return TypeAdapter(list[Params], config=ConfigDict(extra="forbid", arbitrary_types_allowed=True))


def _exhaust(value):
    """Pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict | list | Iterator):
        for each in value.values() if isinstance(value, dict) else value:
            _exhaust(each)


def _without(mapping, *keys):
    return {key: value for key, value in mapping.items() if key not in keys}


def check_request(api, body):
    if api == "responses":
        # The SDK's types want the ids of stored items. Codex sends none either, and adds `client_metadata`.
        said = [item for item in body["input"] if item["type"] != "reasoning" and item.get("role") != "assistant"]
        body = _without(body, "client_metadata") | {"input": [item for item in said if "input_image" not in str(item)]}
        # Nor do they know the ChatGPT backend's options for web search.
        body["tools"] = [tool for tool in body["tools"] if tool["type"] != "web_search"]
    elif api == "chat":
        _check_chat(body["messages"])
        body = body | {"messages": [_without(message, "reasoning_content") for message in body["messages"]]}
    else:
        _check_anthropic(body["messages"])
        # A message's own type also takes the blocks of a response, and those allow any field.
        _exhaust(_request_type("block").validate_python([b for each in body["messages"] for b in each["content"]]))
    _exhaust(_request_type(api).validate_python([body]))


def _check_chat(messages):
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
        else:
            assert not waiting
            waiting = [call["id"] for call in message.get("tool_calls", ())]
    assert not waiting and "system" not in [message["role"] for message in messages[1:]]


def _check_anthropic(messages):
    assert [message["role"] for message in messages] == ["user", "assistant"] * (len(messages) // 2) + ["user"]
    for asked, answer in itertools.pairwise(messages):
        calls = [block["id"] for block in asked["content"] if block["type"] == "tool_use"]
        assert sorted(block.get("tool_use_id") for block in answer["content"][: len(calls)]) == sorted(calls)
        assert all(re.fullmatch(r"[\w-]+", call_id) for call_id in calls)
    assert all(block.get("text", "none").strip() for message in messages for block in message["content"])
