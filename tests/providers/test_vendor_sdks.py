"""The vendors' own SDKs read the scripted model as they read the real one."""

import json

import pydantic
import pytest

from appserver.testing import call, fail, reasoning, respond, text
from support.vendor_types import check_request

HELLO = [{"role": "user", "content": "hi"}]


@pytest.fixture(autouse=True)
def script(model):
    model.will(
        respond(reasoning("Hm", "m."), text("Hel", "lo"), call("find", {"q": "é"}, "web"), call("note", "free text")),
        fail(429, "slow down"),
    )


async def test_openai_reads_the_responses_stream(model):
    import openai

    async with openai.AsyncOpenAI(base_url=f"{model.url}/v1", api_key="test", max_retries=0) as client:
        events = [event async for event in await client.responses.create(model="m", input="hi", stream=True)]
    assert "".join(event.delta for event in events if event.type == "response.output_text.delta") == "Hello"
    items = [type(event.item).__name__ for event in events if event.type == "response.output_item.done"]
    assert items == [
        "ResponseReasoningItem",
        "ResponseOutputMessage",
        "ResponseFunctionToolCall",
        "ResponseCustomToolCall",
    ]
    assert events[-1].response.usage.total_tokens == 15


async def test_openai_reads_the_chat_stream(model):
    import openai

    options = {"api_key": "test", "max_retries": 0, "_strict_response_validation": True}
    async with openai.AsyncOpenAI(base_url=f"{model.url}/v1", **options) as client:
        async with client.chat.completions.stream(model="m", messages=HELLO) as stream:
            completion = await stream.get_final_completion()
        with pytest.raises(openai.RateLimitError, match="slow down"):
            await client.chat.completions.create(model="m", messages=HELLO)
    (choice,) = completion.choices
    assert (choice.message.content, choice.finish_reason, completion.usage.total_tokens) == ("Hello", "tool_calls", 15)
    calls = [(each.function.name, json.loads(each.function.arguments)) for each in choice.message.tool_calls]
    assert calls == [("web__find", {"q": "é"}), ("note", {"input": "free text"})]


async def test_anthropic_reads_the_messages_stream(model):
    import anthropic

    options = {"api_key": "test", "max_retries": 0, "_strict_response_validation": True}
    async with anthropic.AsyncAnthropic(base_url=model.url, **options) as client:
        async with client.messages.stream(model="m", messages=HELLO, max_tokens=10) as stream:
            message = await stream.get_final_message()
        with pytest.raises(anthropic.RateLimitError, match="slow down"):
            await client.messages.create(model="m", messages=HELLO, max_tokens=10)
    thinking, said, *calls = message.content
    assert (thinking.thinking, thinking.signature, said.text) == ("Hmm.", "sealed", "Hello")
    assert [(each.name, each.input) for each in calls] == [("web__find", {"q": "é"}), ("note", {"input": "free text"})]
    assert (message.stop_reason, message.usage.input_tokens, message.usage.output_tokens) == ("tool_use", 10, 5)


@pytest.mark.parametrize("api", ["chat", "anthropic"])
def test_the_check_of_requests_finds_a_wrong_field(api):
    def body(**more):
        content = [{"type": "text", "text": "hi", **more}]
        return {"model": "m", "max_tokens": 1, "stream": True, "messages": [{"role": "user", "content": content}]}

    check_request(api, body())
    with pytest.raises(pydantic.ValidationError):
        check_request(api, body(wrong=1))
