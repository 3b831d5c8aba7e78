"""The adapter for Anthropic's Messages API."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import orjson

from appserver.providers import decoding, failures, plain
from appserver.providers.conversation import Item, ModelError, ModelRequest, text_of
from appserver.providers.decoding import expect

if TYPE_CHECKING:
    from appserver.providers.provider import Provider

PATH = "/messages"
DEFAULT_MAX_TOKENS = 32_000

_CACHED = {"type": "ephemeral"}
# Claude 4.5 and earlier take a budget for thinking. Later models take an effort, and refuse a budget.
_TAKES_A_BUDGET = r"claude-3|claude-[a-z]+-4(?![-.][6-9])"
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384}
_SCHEMA_MAPS = ("properties", "$defs", "definitions")
_SCHEMA_LISTS = {"anyOf": "anyOf", "oneOf": "anyOf", "allOf": "allOf"}
_SCHEMA_KEPT = ("type", "title", "description", "required", "enum", "const", "$ref")


def encode(request: ModelRequest, provider: Provider) -> dict[str, Any]:
    known = provider.model_info(request.model)
    limit = provider.table.get("max_output_tokens") or min(known.max_output_tokens or DEFAULT_MAX_TOKENS, 64_000)
    body: dict[str, Any] = {
        "model": request.model,
        "max_tokens": limit,
        "messages": _messages(request, known.images),
        "stream": True,
    }
    if request.instructions.strip():
        body["system"] = [{"type": "text", "text": request.instructions, "cache_control": _CACHED}]
    if functions := plain.functions(request.tools):
        body["tools"] = [
            {
                "name": name,
                "description": description,
                # The API refuses alternatives at the top of a tool's schema.
                "input_schema": {key: value for key, value in parameters.items() if key not in _SCHEMA_LISTS},
            }
            for name, description, parameters, _, _ in functions
        ]
    if (effort := provider.effort(request)) and effort != "none":
        if not re.search(_TAKES_A_BUDGET, request.model):
            effort = "low" if effort == "minimal" else effort
            body["thinking"] = {"type": "adaptive", "display": "omitted" if request.summary == "none" else "summarized"}
            body["output_config"] = {"effort": effort if effort in (known.efforts or (effort,)) else "high"}
        elif (budget := min(_BUDGETS.get(effort, limit), limit * 3 // 4)) >= _BUDGETS["minimal"]:
            body["thinking"] = {"type": "enabled", "budget_tokens": budget}
    if request.output_schema is not None:
        body.setdefault("output_config", {})["format"] = {
            "type": "json_schema",
            "schema": _schema(request.output_schema),
        }
    return body


def _messages(request: ModelRequest, images: bool) -> list[Item]:
    """The developer speaks as the user, so that what was sent before never changes and stays cached."""
    messages: list[Item] = []

    def add(role: str, blocks: list[Item]) -> None:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})

    for exchange in plain.exchanges(request.input):
        add("user", [block for item in exchange.told for block in _blocks(item["content"], images)])
        said = [block for item in exchange.said if (block := _said(item))]
        # A message cannot end in thinking.
        while said and said[-1]["type"].endswith("thinking"):
            said.pop()
        add("assistant", said)
        add("user", [_result(call_id, output, images) for call_id, output in exchange.results.items()])
    if not messages or messages[-1]["role"] != "user":
        add("user", [{"type": "text", "text": "Continue."}])
    # The last mark writes the cache. The one before it finds the previous request's entry, however far back that is.
    for message in messages[-1:-4:-2]:
        message["content"][-1]["cache_control"] = _CACHED
    return messages


def _blocks(content: str | list[Item], images: bool) -> list[Item]:
    return [
        {"type": "text", "text": part["text"]} if "text" in part else _image(part["image_url"])
        for part in plain.parts(content, images=images)
        # The API refuses blank text.
        if part.get("text", "image").strip()
    ]


def _image(url: str) -> Item:
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    head, _, data = url.partition(",")
    media_type = head.removeprefix("data:").partition(";")[0]
    if media_type not in ("image/jpeg", "image/png", "image/gif", "image/webp"):
        return {"type": "text", "text": f"[an image left out: this model cannot take {media_type[:80]}]"}
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def _said(item: Item) -> Item | None:
    if item["type"] == "message":
        return {"type": "text", "text": text} if (text := text_of(item)).strip() else None
    if item["type"] != "reasoning":
        name = plain.flat_name(item.get("namespace"), item["name"])
        call_id = plain.identifier(item["call_id"])
        return {"type": "tool_use", "id": call_id, "name": name, "input": plain.arguments(item)}
    if item.get("redacted"):
        return {"type": "redacted_thinking", "data": item["signature"]}
    return {"type": "thinking", "thinking": plain.thought(item), "signature": item.get("signature", "")}


def _result(call_id: str, output: str | list[Item], images: bool) -> Item:
    content = output if isinstance(output, str) else _blocks(output, images)
    return {"type": "tool_result", "tool_use_id": plain.identifier(call_id), "content": content}


def _schema(schema: Any) -> Any:
    """Structured outputs refuse most constraints, so those become words in the description."""
    if not isinstance(schema, dict):
        return schema
    strict: dict[str, Any] = {}
    notes = []
    for key, value in schema.items():
        if key in _SCHEMA_MAPS and isinstance(value, dict):
            strict[key] = {name: _schema(each) for name, each in value.items()}
        elif key in _SCHEMA_LISTS and isinstance(value, list):
            strict[_SCHEMA_LISTS[key]] = [_schema(each) for each in value]
        elif key in _SCHEMA_KEPT or key == "items":
            strict[key] = _schema(value) if key == "items" else value
        elif key not in ("additionalProperties", "$schema"):
            notes.append(f"{key}: {value}")
    if "properties" in strict or strict.get("type") == "object":
        strict["additionalProperties"] = False
    if notes:
        strict["description"] = f"{strict.get('description', '')} ({', '.join(notes)})".lstrip()
    return strict


class Decoder(decoding.Decoder):
    def __init__(self, request: ModelRequest, source: str) -> None:
        super().__init__(source)
        self._request = request
        self._id = ""
        self._counts: dict[str, Any] = {}
        self._stop_reason: str | None = None
        self._index = -1
        self._block: Any = None
        # The arguments of a call, or the signature of thinking.
        self._pieces: list[str] = []

    def take(self, event: Any) -> None:
        match event["type"]:
            case "content_block_delta":
                if self._block is None or event["index"] != self._index:
                    raise ValueError("a delta is outside its block")
                self._take_delta(event["delta"])
            case "content_block_start":
                if self._block is not None or event["index"] <= self._index:
                    raise ValueError("a block is out of order")
                self._index, self._block, self._pieces = event["index"], event["content_block"], []
                if self._block["type"] in ("thinking", "redacted_thinking"):
                    self.begin("summary")
                if self._block.get(kind := self._block["type"]):
                    self._take_delta(self._block | {"type": f"{kind}_delta"})
            case "content_block_stop":
                self._end_block()
            case "message_start":
                self._id = str(event["message"].get("id") or "")
                self._counts |= event["message"].get("usage") or {}
            case "message_delta":
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                self._counts |= {name: n for name, n in (event.get("usage") or {}).items() if n is not None}
            case "message_stop":
                self._complete()
            case "error":
                raise failures.from_event(event.get("error"))

    def _take_delta(self, delta: Any) -> None:
        match delta["type"]:
            case "text_delta":
                self.write("message", delta["text"])
            case "thinking_delta" if delta["thinking"]:
                self.write("summary", delta["thinking"])
            case "input_json_delta":
                self._pieces.append(delta["partial_json"])
            case "signature_delta":
                self._pieces.append(delta["signature"])

    def _end_block(self) -> None:
        block, self._block, joined = self._block, None, "".join(self._pieces)
        match block["type"]:
            case "thinking":
                self.end_item(signature=joined or expect(block.get("signature") or "", str))
            case "redacted_thinking":
                self.end_item(signature=expect(block["data"], str), redacted=True)
            case "tool_use":
                text = joined or orjson.dumps(block.get("input") or {}).decode()
                self.done(plain.call_item(self._request, expect(block["id"], str), expect(block["name"], str), text))
            case _:
                self.end_item()

    def _complete(self) -> None:
        if self._stop_reason == "model_context_window_exceeded":
            raise ModelError("the conversation has filled the model's context window", "contextWindowExceeded")
        if self._stop_reason in ("max_tokens", "refusal", "schema_enforcement_failed"):
            raise decoding.cut_short(self._stop_reason)
        if self._block is not None:
            raise ValueError("a block never ended")
        counts = self._counts
        cached, written = (counts.get(f"cache_{use}_input_tokens") or 0 for use in ("read", "creation"))
        usage = decoding.usage(
            (counts.get("input_tokens") or 0) + cached + written,
            counts.get("output_tokens"),
            cached=cached,
            written=written,
            reasoning=(counts.get("output_tokens_details") or {}).get("thinking_tokens"),
        )
        self.complete(self._id, usage)
