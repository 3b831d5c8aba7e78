"""The adapter for OpenAI's Responses API."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import orjson

from appserver.providers import failures
from appserver.providers.conversation import Completed, ItemAdded, ItemDone, ModelEvent, ModelRequest, TextDeltas

if TYPE_CHECKING:
    from appserver.protocol.turns import TokenUsageBreakdown

PATH = "/responses"

_DELTAS: dict[str, tuple[Any, str]] = {
    "response.output_text.delta": ("message", "content_index"),
    "response.refusal.delta": ("message", "content_index"),
    "response.reasoning_summary_text.delta": ("summary", "summary_index"),
    "response.reasoning_text.delta": ("reasoning", "content_index"),
}


def encode(request: ModelRequest) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": request.model,
        "instructions": request.instructions,
        "input": request.input,
        "tools": request.tools,
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "store": False,
        "stream": True,
        "include": ["reasoning.encrypted_content"],
    }
    summary = None if request.summary == "none" else request.summary
    if reasoning := {key: value for key, value in (("effort", request.effort), ("summary", summary)) if value}:
        body["reasoning"] = reasoning
    if request.output_schema is not None:
        shape = {"type": "json_schema", "name": "output", "strict": True, "schema": request.output_schema}
        body["text"] = {"format": shape}
    if request.cache_key:
        body["prompt_cache_key"] = request.cache_key
    if request.service_tier:
        body["service_tier"] = request.service_tier
    return body


class Decoder:
    def feed(self, payloads: list[bytes]) -> list[ModelEvent]:
        events: list[ModelEvent] = []
        run: TextDeltas | None = None
        for payload in payloads:
            if payload == b"[DONE]":
                continue
            event = orjson.loads(payload)
            name = event.get("type")
            if delta := _DELTAS.get(name):
                part = event.get(delta[1]) or 0
                if run is None or run.kind != delta[0] or run.part != part:
                    events.append(run := TextDeltas(delta[0], part, []))
                run.texts.append(event["delta"])
                continue
            run = None
            match name:
                case "response.output_item.added":
                    events.append(ItemAdded(event["item"]))
                case "response.output_item.done":
                    events.append(ItemDone(event["item"]))
                case "response.completed":
                    response = event["response"]
                    events.append(Completed(response.get("id") or "", _usage(response.get("usage"))))
                case "response.failed":
                    raise failures.from_event(event["response"].get("error") or {})
                case "response.incomplete":
                    reason = (event["response"].get("incomplete_details") or {}).get("reason")
                    raise failures.disconnected(f"the response is incomplete: {reason}")
                case "error":
                    raise failures.from_event(event.get("error") or event)
        return events


def _usage(usage: dict[str, Any] | None) -> TokenUsageBreakdown | None:
    if not usage:
        return None
    given, made = usage.get("input_tokens_details") or {}, usage.get("output_tokens_details") or {}
    return {
        "totalTokens": usage["total_tokens"],
        "inputTokens": usage["input_tokens"],
        "cachedInputTokens": given.get("cached_tokens") or 0,
        "cacheWriteInputTokens": given.get("cache_write_tokens") or 0,
        "outputTokens": usage["output_tokens"],
        "reasoningOutputTokens": made.get("reasoning_tokens") or 0,
    }
