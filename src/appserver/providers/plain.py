"""Our conversation for APIs that have only two speakers and one flat list of functions. No I/O."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from appserver.providers.conversation import Item, ModelRequest

MAX_NAME_CHARS = 64
_FREE_TEXT = {
    "type": "object",
    "properties": {"input": {"type": "string"}},
    "required": ["input"],
    "additionalProperties": False,
}


class Function(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]
    spec: Item
    namespace: str | None


class Exchange:
    """What the model was told, what it said to that, and what its calls gave."""

    __slots__ = ("results", "said", "told")

    def __init__(self) -> None:
        self.told: list[Item] = []
        self.said: list[Item] = []
        # By call id.
        self.results: dict[str, str | list[Item]] = {}


def exchanges(items: Iterable[Item]) -> list[Exchange]:
    """Takes calls that are followed by their outputs. Items that only the Responses API knows are left out."""
    found = [last := Exchange()]
    for item in items:
        kind = item["type"]
        if kind in ("function_call_output", "custom_tool_call_output"):
            last.results[item["call_id"]] = item["output"]
        elif kind in ("message", "reasoning", "function_call", "custom_tool_call"):
            told = item.get("role", "assistant") != "assistant"
            if last.results or (told and last.said):
                found.append(last := Exchange())
            (last.told if told else last.said).append(item)
    return found


def parts(content: str | Sequence[Item], *, images: bool) -> list[Item]:
    """Each has a `text` or an `image_url`."""
    if isinstance(content, str):
        return [{"text": content}]
    return [
        part
        if "text" in part or (images and part.get("image_url"))
        else {"text": part.get("refusal") or f"[{part['type']} left out: this model cannot take it]"}
        for part in content
    ]


def functions(tools: Iterable[Item], namespace: Item | None = None) -> list[Function]:
    """Tools that a provider would host are left out."""
    found: list[Function] = []
    for tool in tools:
        if tool["type"] == "namespace":
            found += functions(tool["tools"], tool)
        elif tool["type"] in ("function", "custom"):
            group = namespace["name"] if namespace else None
            parameters = _FREE_TEXT if tool["type"] == "custom" else tool.get("parameters") or {"properties": {}}
            # The namespace's own description is said once, with its first tool.
            about = namespace.get("description") if namespace and not found else None
            description = "\n\n".join(filter(None, (tool.get("description"), about)))
            found.append(
                Function(flat_name(group, tool["name"]), description, {"type": "object", **parameters}, tool, group)
            )
    return found


@lru_cache(maxsize=4096)
def flat_name(namespace: str | None, name: str) -> str:
    joined = f"{namespace}__{name}" if namespace else name
    # With `__` in the name or `_` at its start, another namespace and name could join to the same text.
    return identifier(joined, unique_by=f"{namespace}/{name}" if namespace and "__" in f"_{name}" else None)


def identifier(text: str, unique_by: str | None = None) -> str:
    """`text` if both APIs take it as a name or an id; otherwise something like it that stays unique."""
    safe = re.sub(r"[^a-zA-Z0-9_-]", "_", text)
    if safe == text and 0 < len(text) <= MAX_NAME_CHARS and not unique_by:
        return text
    return f"{safe[: MAX_NAME_CHARS - 9]}_{zlib.crc32((unique_by or text).encode()):08x}"


def arguments(call: Item) -> dict[str, Any]:
    """Servers refuse a history that holds anything but an object here, so a model's mistake is wrapped in one."""
    if call["type"] == "custom_tool_call":
        return {"input": call["input"]}
    parsed = _object(call["arguments"] or "{}")
    return {"invalid_arguments": call["arguments"]} if parsed is None else parsed


def call_item(request: ModelRequest, call_id: str | None, name: str, text: str) -> Item:
    """The model's call to a flat function, as a call to the tool behind it."""
    # Some servers give no id, and some count from 0 in every response.
    if not call_id or any(item.get("call_id") == call_id for item in request.input):
        call_id = f"call_{os.urandom(12).hex()}"
    item = {"type": "function_call", "call_id": call_id, "name": name, "arguments": text or "{}"}
    if function := next((each for each in functions(request.tools) if each.name == name), None):
        item |= {"name": function.spec["name"]} | ({"namespace": function.namespace} if function.namespace else {})
        if function.spec["type"] == "custom":
            given = (_object(item.pop("arguments")) or {}).get("input")
            item |= {"type": "custom_tool_call", "input": given if isinstance(given, str) else text}
    return item


def thought(reasoning: Item) -> str:
    return "".join(part["text"] for part in reasoning.get("summary") or ())


def _object(text: str) -> dict[str, Any] | None:
    try:
        parsed = orjson.loads(text)
        # Deeper nesting can be read than written.
        orjson.dumps([[[[[[parsed]]]]]])
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    return parsed if isinstance(parsed, dict) else None
