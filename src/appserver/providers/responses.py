"""The adapter for OpenAI's Responses API."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import orjson

from appserver.account.presence import signed_in
from appserver.providers import decoding, failures
from appserver.providers.conversation import EncodedPrefix, Item, ItemAdded, ModelError, ModelRequest
from appserver.providers.decoding import TextKind, expect

if TYPE_CHECKING:
    from appserver.providers.provider import Provider

PATH = "/responses"

_DELTAS: dict[str, tuple[TextKind, str]] = {
    "response.output_text.delta": ("message", "content_index"),
    "response.refusal.delta": ("message", "content_index"),
    "response.reasoning_summary_text.delta": ("summary", "summary_index"),
    "response.reasoning_text.delta": ("reasoning", "content_index"),
}
_CYBER_PROGRAMS = {"standard": "standard", "daybreakBlue": "daybreak_blue", "daybreakRed": "daybreak_red"}
# The items that we keep, with the text fields that each must have.
_ITEMS = {
    "message": (),
    "reasoning": (),
    "function_call": ("call_id", "name", "arguments"),
    "custom_tool_call": ("call_id", "name", "input"),
    "tool_search_call": ("call_id",),
    "web_search_call": (),
    "image_generation_call": (),
    "compaction": (),
}


def encode(request: ModelRequest, provider: Provider) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": request.model,
        "instructions": request.instructions,
        "input": (request.encoded or EncodedPrefix()).array(request.input, _without_source),
        "tools": request.tools,
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "store": False,
        "stream": True,
        "include": ["reasoning.encrypted_content"],
    }
    effort = provider.effort(request)
    summary = None if request.summary == "none" else request.summary
    if reasoning := {key: value for key, value in (("effort", effort), ("summary", summary)) if value}:
        body["reasoning"] = reasoning
    if verbosity := provider.config.get("model_verbosity"):
        body["text"] = {"verbosity": verbosity}
    if request.output_schema is not None:
        shape = {"type": "json_schema", "name": "output", "strict": True, "schema": request.output_schema}
        body.setdefault("text", {})["format"] = shape
    if request.cache_key:
        body["prompt_cache_key"] = request.cache_key
    if request.service_tier:
        body["service_tier"] = "priority" if request.service_tier == "fast" else request.service_tier
    if request.cyber_program and provider.id == "openai":
        body["access_programs"] = {"cyber": _cyber_program(request.cyber_program, provider)}
    if request.metadata:
        body["client_metadata"] = {"x-codex-turn-metadata": orjson.dumps(request.metadata).decode()}
    return body


def _cyber_program(name: str, provider: Provider) -> str:
    session = signed_in(provider.app)
    if not (session and session.is_chatgpt) and not provider.config.feature("api_key_cyber_access_programs", True):
        raise ModelError("Cyber access programs are disabled for this API-key session.")
    return _CYBER_PROGRAMS[name]


def _without_source(item: Item) -> Item:
    return {key: value for key, value in item.items() if key != "source"} if "source" in item else item


class Decoder(decoding.Decoder):
    def __init__(self, _request: ModelRequest, source: str) -> None:
        super().__init__(source)

    def take(self, event: Any) -> None:
        name = event.get("type")
        if delta := _DELTAS.get(name):
            self.delta(delta[0], event.get(delta[1]) or 0, event["delta"])
            return
        match name:
            case "response.output_item.added" if event["item"]["type"] in _ITEMS:
                self.emit(ItemAdded(checked(event["item"], is_whole=False)))
            case "response.output_item.done" if event["item"]["type"] in _ITEMS:
                self.done(checked(event["item"]))
            case "response.completed":
                self._complete(event["response"])
            case "response.failed":
                raise failures.from_event(event["response"].get("error"))
            case "response.incomplete":
                reason = (event["response"].get("incomplete_details") or {}).get("reason")
                raise failures.disconnected(f"Incomplete response returned, reason: {reason}")
            case "error":
                raise failures.from_event(event.get("error") or event)

    def _complete(self, response: Any) -> None:
        usage = None
        if counts := response.get("usage"):
            given, made = counts.get("input_tokens_details") or {}, counts.get("output_tokens_details") or {}
            usage = decoding.usage(
                counts["input_tokens"],
                counts["output_tokens"],
                cached=given.get("cached_tokens"),
                written=given.get("cache_write_tokens"),
                reasoning=made.get("reasoning_tokens"),
            )
        self.complete(str(response.get("id") or ""), usage)


def checked(item: Item, *, is_whole: bool = True) -> Item:
    """An item goes back in every later request, so a damaged one would spoil the thread for good."""
    for field in _ITEMS[item["type"]] if is_whole else ():
        expect(item[field], str)
    for field in ("id", "namespace", "phase"):
        expect(item.get(field) or "", str)
    expect(item.get("action") or {}, dict)
    if item["type"] == "message":
        item["role"] = "assistant"
        item["content"] = [_part(part, "output_text") for part in item.get("content") or ()]
        if item.get("phase") not in (None, "commentary", "final_answer"):
            del item["phase"]
    elif item["type"] == "reasoning":
        item["summary"] = [_part(part, "summary_text") for part in item.get("summary") or ()]
        if item.get("content"):
            item["content"] = [_part(part, "reasoning_text") for part in item["content"]]
    return item


def _part(part: Item, kind: str) -> Item:
    return {"type": kind, "text": expect(part["refusal" if "refusal" in part and "text" not in part else "text"], str)}
