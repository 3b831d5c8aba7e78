"""What the scripted model can say, in the Responses API's events."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Iterable
from typing import Any

import orjson

from appserver.testing.model import HttpReply

Events = list[dict[str, Any]]
_ids = itertools.count(1)


def _stream(parts: Iterable[Events]) -> bytes:
    events = itertools.chain.from_iterable(parts)
    return b"".join(b"event: %s\ndata: %s\n\n" % (event["type"].encode(), orjson.dumps(event)) for event in events)


def _created() -> Events:
    return [{"type": "response.created", "response": {"id": f"resp_{next(_ids)}"}}]


def _completed(input_tokens: int = 10) -> Events:
    usage = {"input_tokens": input_tokens, "output_tokens": 5, "total_tokens": input_tokens + 5}
    return [{"type": "response.completed", "response": {"id": f"resp_{next(_ids)}", "usage": usage}}]


def respond(*parts: Events, input_tokens: int = 10) -> HttpReply:
    """A whole response."""
    return HttpReply(_stream([_created(), *parts, _completed(input_tokens)]))


def cut_off(*parts: Events) -> HttpReply:
    """A response that ends before it has completed."""
    return HttpReply(_stream([_created(), *parts]))


def stall(*parts: Events, until: asyncio.Event | None = None, then: Iterable[Events] = ()) -> HttpReply:
    """A response that falls silent: for good, or `until` the event is set, when it completes."""

    async def rest() -> bytes:
        await (until or asyncio.Event()).wait()
        return _stream([*then, _completed()])

    return HttpReply(cut_off(*parts).body, rest=rest)


def fail(status: int, message: str = "scripted failure", code: str | None = None, **headers: str) -> HttpReply:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return HttpReply.of_json({"error": {"message": message, "code": code}}, status, named)


def _item(begun: dict[str, Any], deltas: Events, finished: dict[str, Any]) -> Events:
    return [
        {"type": "response.output_item.added", "output_index": 0, "item": begun},
        *({**delta, "item_id": begun["id"], "output_index": 0} for delta in deltas),
        {"type": "response.output_item.done", "output_index": 0, "item": begun | finished},
    ]


def text(*deltas: str) -> Events:
    return _item(
        {"type": "message", "role": "assistant", "id": f"msg_{next(_ids)}", "content": []},
        [{"type": "response.output_text.delta", "delta": delta, "content_index": 0} for delta in deltas],
        {"content": [{"type": "output_text", "text": "".join(deltas)}]},
    )


def reasoning(*deltas: str, encrypted: str = "sealed") -> Events:
    return _item(
        {"type": "reasoning", "id": f"rs_{next(_ids)}", "summary": []},
        [
            {"type": "response.reasoning_summary_part.added", "summary_index": 0},
            *({"type": "response.reasoning_summary_text.delta", "delta": each, "summary_index": 0} for each in deltas),
        ],
        {"summary": [{"type": "summary_text", "text": "".join(deltas)}], "encrypted_content": encrypted},
    )


def call(name: str, arguments: dict[str, Any] | str, namespace: str | None = None) -> Events:
    """A call to a function, or with a string, to a custom tool."""
    item = {"call_id": f"call_{next(_ids)}", "name": name} | ({"namespace": namespace} if namespace else {})
    if isinstance(arguments, str):
        item |= {"type": "custom_tool_call", "input": arguments}
    else:
        item |= {"type": "function_call", "arguments": orjson.dumps(arguments).decode()}
    return [{"type": "response.output_item.done", "output_index": 0, "item": item}]


def shell(cmd: str, **arguments: Any) -> Events:
    return call("exec_command", {"cmd": cmd, "login": False, **arguments})


def patch(body: str) -> Events:
    """A patch, without its first and last lines, as the shell heredoc that every model may use."""
    return shell(f"apply_patch <<'EOF'\n*** Begin Patch\n{body.strip(chr(10))}\n*** End Patch\nEOF")
