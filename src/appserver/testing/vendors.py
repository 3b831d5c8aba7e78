"""A scripted reply as Chat Completions or Anthropic's Messages would send it, so one script serves every API."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import orjson

from appserver.providers import plain

if TYPE_CHECKING:
    from appserver.testing.model import HttpReply

Json = dict[str, Any]
_TEXT, _THOUGHT = "response.output_text.delta", "response.reasoning_summary_text.delta"
_ANTHROPIC_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def render(reply: HttpReply, path: str) -> HttpReply:
    """`reply` for the API at `path`. One that was not scripted in the Responses API's events stays as it is."""
    if path.endswith("/messages") and reply.body.startswith(b'{"error":{"message"'):
        return dataclasses.replace(reply, body=_anthropic_error(reply))
    vendor = _Chat() if path.endswith("/chat/completions") else _Anthropic() if path.endswith("/messages") else None
    if vendor is None or not reply.body.startswith(b"event: response."):
        return reply

    def translate(stream: bytes) -> bytes:
        events = (orjson.loads(line[6:]) for line in stream.split(b"\n") if line.startswith(b"data: "))
        return b"".join(sent for event in events for sent in vendor.take(event))

    async def rest() -> bytes:
        assert reply.rest
        return translate(await reply.rest())

    return dataclasses.replace(reply, body=translate(reply.body), rest=rest if reply.rest else None)


def tool_outputs(request: Json) -> list[Any]:
    """What the tools gave back, from the body of a request to any of the APIs."""
    if "input" in request:
        return [item["output"] for item in request["input"] if item["type"].endswith("call_output")]
    messages = request["messages"]
    blocks = [block for message in messages if isinstance(message["content"], list) for block in message["content"]]
    return [each["content"] for each in messages + blocks if "tool_call_id" in each or "tool_use_id" in each]


def _anthropic_error(reply: HttpReply) -> bytes:
    error = orjson.loads(reply.body)["error"]
    too_long = error.get("code") == "context_length_exceeded"
    message = "prompt is too long: 200001 tokens > 200000 maximum" if too_long else error["message"]
    kind = _ANTHROPIC_ERRORS.get(reply.status, "api_error")
    return orjson.dumps({"type": "error", "error": {"type": kind, "message": message}})


def _call(item: Json) -> tuple[str, list[str]]:
    """The flat name, and the arguments in two pieces, as a real model streams them."""
    text = item["arguments"] if "arguments" in item else orjson.dumps(plain.arguments(item)).decode()
    return plain.flat_name(item.get("namespace"), item["name"]), [text[: len(text) // 2], text[len(text) // 2 :]]


class _Chat:
    def __init__(self) -> None:
        self._id = ""
        self._calls = 0

    def take(self, event: Json) -> Iterator[bytes]:
        kind, item = event["type"], event.get("item", {})
        if kind == "response.created":
            self._id = event["response"]["id"]
            yield self._delta({"role": "assistant", "content": ""})
        elif kind in (_TEXT, _THOUGHT):
            yield self._delta({"content" if kind == _TEXT else "reasoning_content": event["delta"]})
        elif kind == "response.output_item.done" and "call_id" in item:
            name, pieces = _call(item)
            opening = {"id": item["call_id"], "type": "function", "function": {"name": name, "arguments": ""}}
            for piece in (opening, *({"function": {"arguments": text}} for text in pieces)):
                yield self._delta({"tool_calls": [{"index": self._calls, **piece}]})
            self._calls += 1
        elif kind == "response.completed":
            given, made = (event["response"]["usage"][name] for name in ("input_tokens", "output_tokens"))
            yield self._delta({}, "tool_calls" if self._calls else "stop")
            yield self._chunk(
                [], usage={"prompt_tokens": given, "completion_tokens": made, "total_tokens": given + made}
            )
            yield b"data: [DONE]\n\n"

    def _delta(self, delta: Json, finish: str | None = None) -> bytes:
        return self._chunk([{"index": 0, "delta": delta, "finish_reason": finish}])

    def _chunk(self, choices: list[Json], **more: Any) -> bytes:
        chunk = {"id": self._id, "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
        return b"data: %s\n\n" % orjson.dumps(chunk | {"choices": choices} | more)


class _Anthropic:
    def __init__(self) -> None:
        self._index = -1
        self._stop_reason = "end_turn"

    def take(self, event: Json) -> Iterator[bytes]:
        kind, item = event["type"], event.get("item", {})
        if kind == "response.created":
            message = {"id": event["response"]["id"], "type": "message", "role": "assistant", "model": "scripted"}
            empty: Json = {"content": [], "stop_reason": None, "usage": {"input_tokens": 0, "output_tokens": 0}}
            yield _event("message_start", message=message | empty)
            yield _event("ping")
        elif kind == "response.output_item.added" and item["type"] == "message":
            yield self._start(type="text", text="")
        elif kind == "response.output_item.added" and item["type"] == "reasoning":
            yield self._start(type="thinking", thinking="", signature="")
        elif kind == _TEXT:
            yield self._delta(type="text_delta", text=event["delta"])
        elif kind == _THOUGHT:
            yield self._delta(type="thinking_delta", thinking=event["delta"])
        elif kind == "response.output_item.done" and ("call_id" in item or item["type"] in ("message", "reasoning")):
            if "call_id" in item:
                name, pieces = _call(item)
                self._stop_reason = "tool_use"
                yield self._start(type="tool_use", id=item["call_id"], name=name, input={})
                yield from (self._delta(type="input_json_delta", partial_json=piece) for piece in pieces)
            elif item["type"] == "reasoning":
                yield self._delta(type="signature_delta", signature=item["encrypted_content"])
            yield _event("content_block_stop", index=self._index)
        elif kind == "response.completed":
            usage = {name: event["response"]["usage"][name] for name in ("input_tokens", "output_tokens")}
            yield _event("message_delta", delta={"stop_reason": self._stop_reason, "stop_sequence": None}, usage=usage)
            yield _event("message_stop")

    def _start(self, **block: Any) -> bytes:
        self._index += 1
        return _event("content_block_start", index=self._index, content_block=block)

    def _delta(self, **delta: Any) -> bytes:
        return _event("content_block_delta", index=self._index, delta=delta)


def _event(name: str, **fields: Any) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), orjson.dumps({"type": name, **fields}))
