"""The adapter for Chat Completions, as OpenAI, Ollama, vLLM, llama.cpp, LM Studio and OpenRouter serve it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import orjson

from appserver.providers import decoding, failures, plain
from appserver.providers.conversation import Item, ModelRequest, text_of
from appserver.providers.decoding import expect

if TYPE_CHECKING:
    from appserver.protocol.turns import TokenUsageBreakdown
    from appserver.providers.provider import Provider

PATH = "/chat/completions"
_STREAMED_DETAILS = {"reasoning.text": "text", "reasoning.summary": "summary"}


def encode(request: ModelRequest, provider: Provider) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": request.model,
        "messages": _messages(request, provider.model_info(request.model).images),
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if functions := plain.functions(request.tools):
        body["tools"] = [
            {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}
            for name, description, parameters, _, _ in functions
        ]
    if request.output_schema is not None:
        shape = {"name": "output", "strict": True, "schema": request.output_schema}
        body["response_format"] = {"type": "json_schema", "json_schema": shape}
    optional = {
        "reasoning_effort": provider.effort(request),
        "service_tier": "priority" if request.service_tier == "fast" else request.service_tier,
        "verbosity": provider.config.get("model_verbosity"),
        "max_completion_tokens": provider.table.get("max_output_tokens"),
    }
    return body | {name: value for name, value in optional.items() if value}


def _messages(request: ModelRequest, images: bool) -> list[Item]:
    """Many chat templates take one system message, at the start, and then only speakers that alternate."""
    exchanges = plain.exchanges(request.input)
    opening = exchanges[0].told
    system = [{"text": request.instructions}] if request.instructions else []
    while opening and opening[0]["role"] != "user":
        system += plain.parts(opening.pop(0)["content"], images=False)
    messages: list[Item] = [{"role": "system", "content": _content(system)}] if system else []
    # A tool's message cannot hold an image, so its images go into the user's next one.
    told: list[Item] = []
    for exchange in exchanges:
        told += (part for item in exchange.told for part in plain.parts(item["content"], images=images))
        if not (reply := _reply(exchange.said)):
            continue
        if told:
            messages.append({"role": "user", "content": _content(told)})
            told = []
        messages.append(reply)
        for call_id, output in exchange.results.items():
            parts = plain.parts(output, images=images)
            texts = [part.get("text", "[an image, which follows]") for part in parts]
            messages.append({"role": "tool", "tool_call_id": call_id, "content": "\n".join(texts)})
            told += (part for part in parts if "text" not in part)
    if told:
        messages.append({"role": "user", "content": _content(told)})
    return messages


def _content(parts: list[Item]) -> str | list[Item]:
    if all("text" in part for part in parts):
        return "\n\n".join(part["text"] for part in parts)
    return [{"type": "text", "text": part["text"]} if "text" in part else _image(part) for part in parts]


def _image(part: Item) -> Item:
    detail = {"detail": part["detail"]} if part.get("detail") in ("low", "high") else {}
    return {"type": "image_url", "image_url": {"url": part["image_url"], **detail}}


def _reply(said: list[Item]) -> Item | None:
    reply: Item = {"role": "assistant"}
    texts = []
    extras: Item = {}
    for item in said:
        if item["type"] == "message":
            texts.append(text_of(item))
        elif item["type"] == "reasoning" and "signature" in item:
            details, extras = orjson.loads(item["signature"])
            reply |= {"reasoning_details": details} if details else {}
        elif item["type"] == "reasoning":
            # It goes back under the name that this server gave it.
            field = item.get("field", "reasoning_content")
            reply[field] = reply.get(field, "") + plain.thought(item)
        else:
            name = plain.flat_name(item.get("namespace"), item["name"])
            function = {"name": name, "arguments": orjson.dumps(plain.arguments(item)).decode()}
            call = {"id": item["call_id"], "type": "function", "function": function}
            reply.setdefault("tool_calls", []).append(call | extras.get(item["call_id"], {}))
    reply["content"] = "\n\n".join(texts)
    return reply if reply["content"] or "tool_calls" in reply else None


class _Call:
    def __init__(self, call_id: str | None) -> None:
        self.id, self.name = call_id, ""
        self.arguments: list[str] = []
        self.extra: Item = {}


class Decoder(decoding.Decoder):
    def __init__(self, request: ModelRequest, source: str) -> None:
        super().__init__(source)
        self._request = request
        self._calls: list[_Call] = []
        self._by_index: dict[int | None, _Call] = {}
        self._finish: str | None = None
        self._id = ""
        self._usage: TokenUsageBreakdown | None = None
        self._reasoning_field = ""
        self._details: list[Item] = []

    def take(self, event: Any) -> None:
        if event.get("error"):
            raise failures.from_event(event["error"])
        if counts := event.get("usage"):
            self._usage = _usage(counts)
        if self._finish or not (choices := event.get("choices")):
            return
        choice = choices[0]
        if delta := choice.get("delta"):
            if thought := delta.get(field := "reasoning_content") or delta.get(field := "reasoning"):
                self._reasoning_field = field
                self.write("summary", thought)
            for detail in delta.get("reasoning_details") or ():
                self._take_detail(expect(detail, dict))
            if text := delta.get("content") or delta.get("refusal"):
                self.write("message", text)
            for piece in delta.get("tool_calls") or ():
                self._take_call(piece)
        if reason := choice.get("finish_reason"):
            self._finish, self._id = reason, str(event.get("id") or "")

    def _take_detail(self, detail: Item) -> None:
        """OpenRouter streams a block in pieces, and wants it back whole. Its signature comes last."""
        last = self._details[-1] if self._details else {}
        field = _STREAMED_DETAILS.get(detail["type"])
        if field and last.get("type") == detail["type"] and not last.get("signature"):
            text = (last.get(field) or "") + (detail.get(field) or "")
            last |= {key: value for key, value in detail.items() if value and not last.get(key)} | {field: text}
        else:
            self._details.append(detail)

    def _take_call(self, piece: Any) -> None:
        self.end_item()
        call_id, function = expect(piece.get("id") or "", str), piece.get("function") or {}
        call = self._by_index.get(piece.get("index"))
        # Some servers give every call the index 0, and tell them apart by id alone.
        if call is None or (call_id and call_id != call.id and function.get("name")):
            call = next((each for each in self._calls if call_id and each.id == call_id), None)
            if call is None:
                self._calls.append(call := _Call(call_id))
            self._by_index[piece.get("index")] = call
        call.name = call.name or expect(function.get("name") or "", str)
        if extra := piece.get("extra_content"):
            call.extra = {"extra_content": extra}
        given = function.get("arguments") or ""
        call.arguments.append(orjson.dumps(given).decode() if isinstance(given, dict) else expect(given, str))

    def done(self, item: Item) -> None:
        super().done(item | {"field": self._reasoning_field} if item["type"] == "reasoning" else item)

    def end(self) -> None:
        if self._finish in (None, "error"):
            raise failures.disconnected("stream closed before a finish_reason")
        if self._finish in ("length", "content_filter"):
            raise decoding.cut_short(self._finish)
        if not all(call.name for call in self._calls):
            raise failures.disconnected("a tool call has no name")
        self.end_item()
        items = [plain.call_item(self._request, call.id, call.name, "".join(call.arguments)) for call in self._calls]
        extras = {item["call_id"]: call.extra for item, call in zip(items, self._calls, strict=True) if call.extra}
        # OpenRouter and Gemini refuse the outputs of calls that come without these. As reasoning, only they get them.
        if items and (self._details or extras):
            self.begin("summary")
            self.end_item(signature=orjson.dumps([self._details, extras]).decode())
        for item in items:
            self.done(item)
        self.complete(self._id, self._usage)


def _usage(counts: Any) -> TokenUsageBreakdown:
    given, made = counts.get("prompt_tokens_details") or {}, counts.get("completion_tokens_details") or {}
    return decoding.usage(
        counts.get("prompt_tokens"),
        counts.get("completion_tokens"),
        cached=given.get("cached_tokens"),
        written=given.get("cache_write_tokens"),
        reasoning=made.get("reasoning_tokens"),
    )
