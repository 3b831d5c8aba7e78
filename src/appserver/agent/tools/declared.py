"""Dynamic tools: a client declares them when it starts a thread, and runs them when the model calls."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from appserver.agent.capability import Capability
from appserver.agent.inputs import fitted_output, is_remote
from appserver.agent.tool import Tool, ToolCall, ToolOutput
from appserver.protocol.errors import RpcError
from appserver.runtime.clock import now_ms

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.threads import DynamicToolSpec

_IDENTIFIER = "^[a-zA-Z0-9_-]+$"
_PROVIDERS_NAMESPACES = re.compile(
    "api_tool|browser|computer|container|file_search|functions|image_gen|multi_tool_use|python|python_user_visible"
    "|submodel_delegator|terminal|tool_search|web"
)
_PARTS = {
    "inputText": ("input_text", "text", "text"),
    "inputImage": ("input_image", "image_url", "imageUrl"),
    "inputAudio": ("input_audio", "audio_url", "audioUrl"),
}


class DeclaredTools(Capability):
    async def tools(self, turn: TurnRun) -> Sequence[Tool]:
        return self._tools

    @cached_property
    def _tools(self) -> list[Tool]:
        tools = []
        for declared in self.thread.origin.dynamic_tools or ():
            if declared["type"] == "namespace":
                tools += [
                    Tool(
                        _spec(each),
                        _call,
                        True,
                        declared["name"],
                        declared["description"],
                        bool(each.get("deferLoading")),
                    )
                    for each in declared["tools"]
                ]
            else:
                tools.append(Tool(_spec(declared), _call, parallel=True))
        return tools


def checked(given: Sequence[Any]) -> list[DynamicToolSpec]:
    """Refuses now what a provider would refuse on every turn of the thread."""
    declared = _grouped(given)
    _check_functions([each for each in declared if each["type"] == "function"], None)
    seen: set[str] = set()
    for group in declared:
        if group["type"] == "namespace":
            name = group["name"]
            _check_name("dynamic tool namespace", name, 64, seen)
            if _PROVIDERS_NAMESPACES.fullmatch(name):
                raise RpcError(f"dynamic tool namespace collides with a reserved Responses API namespace: {name}")
            if len(group["description"]) > 1024:
                raise RpcError("dynamic tool namespace description must be at most 1024 characters")
            if not group["tools"]:
                raise RpcError(f"dynamic tool namespace must contain at least one tool: {name}")
            _check_functions(group["tools"], name)
    return declared


def _grouped(given: Sequence[Any]) -> list[DynamicToolSpec]:
    """Older clients list functions flat, each naming its namespace."""
    declared: list[Any] = []
    groups: dict[str, Any] = {}
    for each in given:
        name = each.pop("namespace", None)
        if name is None:
            declared.append({"type": "function", **each})
            continue
        if name not in groups:
            groups[name] = {"type": "namespace", "name": name, "description": f"The tools of {name}.", "tools": []}
            declared.append(groups[name])
        groups[name]["tools"].append({"type": "function", **each})
    return declared


def _check_functions(functions: Sequence[Any], namespace: str | None) -> None:
    seen: set[str] = set()
    for function in functions:
        name, schema = function["name"], function["inputSchema"]
        _check_name("dynamic tool name", name, 128, seen)
        if function.get("deferLoading") and namespace is None:
            raise RpcError(f"deferred dynamic tool must include a namespace: {name}")
        if not isinstance(schema, dict) or schema.get("type") == "null":
            raise RpcError(f"dynamic tool input schema is not supported for {name}: it must describe an object")


def _check_name(label: str, name: str, longest: int, seen: set[str]) -> None:
    if not name.strip():
        raise RpcError(f"{label} must not be empty")
    if not re.fullmatch(_IDENTIFIER, name):
        raise RpcError(f"{label} must match {_IDENTIFIER} to match Responses API: {name}")
    if len(name) > longest:
        raise RpcError(f"{label} must be at most {longest} characters to match Responses API: {name}")
    if name == "mcp" or name.startswith("mcp__"):
        raise RpcError(f"{label} is reserved: {name}")
    if name in seen:
        raise RpcError(f"duplicate {label}: {name}")
    seen.add(name)


def _spec(declared: Any) -> dict[str, Any]:
    return {
        "type": "function",
        "name": declared["name"],
        "description": declared["description"],
        "strict": False,
        "parameters": {"type": "object", "properties": {}, **declared["inputSchema"]},
    }


async def _call(turn: TurnRun, call: ToolCall) -> ToolOutput:
    asked = {"namespace": call.namespace, "tool": call.name, "arguments": call.arguments()}
    item: Any = {"type": "dynamicToolCall", "id": call.id, **asked, "status": "inProgress"}
    turn.start_item(item := item | {"contentItems": None, "success": None, "durationMs": None})
    answer = _failure("the turn ended before the client answered")
    try:
        given = await turn.ask("item/tool/call", {"callId": call.id, **asked})
        answer = given or _failure("dynamic tool response was invalid")
        if any(is_remote(each.get("imageUrl") or each.get("audioUrl", "")) for each in answer["contentItems"]):
            answer = _failure("remote image URLs are not supported; use an inline data URL instead")
    finally:
        status = "completed" if answer["success"] else "failed"
        turn.complete_item(item | answer | {"status": status, "durationMs": now_ms() - item["startedAtMs"]})
    parts = []
    for each in answer["contentItems"]:
        kind, key, given_key = _PARTS[each["type"]]
        parts.append({"type": kind, key: each[given_key]})
    if all("text" in part for part in parts):
        return "\n".join(part["text"] for part in parts)
    return await asyncio.to_thread(fitted_output, parts)


def _failure(reason: str) -> dict[str, Any]:
    return {"contentItems": [{"type": "inputText", "text": reason}], "success": False}
