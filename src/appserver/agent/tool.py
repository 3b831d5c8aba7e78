"""What a tool is, and what a call to one gives back."""

from __future__ import annotations

import importlib
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.providers.conversation import Item

# Text, or Responses content parts such as `input_text` and `input_image`. A tool search gives specs.
ToolOutput = str | list[dict[str, Any]]


class ToolError(Exception):
    """The call failed in a way that the model should read and may put right. The turn goes on."""


class ToolCall(NamedTuple):
    id: str
    name: str
    namespace: str | None
    # JSON for a function; free text for a custom tool.
    text: str
    custom: bool
    is_search: bool = False

    @classmethod
    def of(cls, item: Item) -> ToolCall:
        if item["type"] == "tool_search_call":
            return cls(item["call_id"], "tool_search", None, orjson.dumps(item.get("arguments")).decode(), False, True)
        custom = item["type"] == "custom_tool_call"
        return cls(
            item["call_id"], item["name"], item.get("namespace"), item["input" if custom else "arguments"], custom
        )

    def arguments(self) -> dict[str, Any]:
        try:
            parsed = orjson.loads(self.text or "{}")
        except orjson.JSONDecodeError as error:
            raise ToolError(f"failed to parse function arguments: {error}") from None
        if not isinstance(parsed, dict):
            raise ToolError("failed to parse function arguments: expected an object")
        return parsed

    def result(self, output: ToolOutput) -> Item:
        if self.is_search:
            return search_output(self.id, output if isinstance(output, list) else [])
        kind = "custom_tool_call_output" if self.custom else "function_call_output"
        return {"type": kind, "call_id": self.id, "output": output}


def search_output(call_id: str, found: list[Item]) -> Item:
    ending = {"status": "completed", "execution": "client"}
    return {"type": "tool_search_output", "call_id": call_id, **ending, "tools": found}


class RunningCall:
    """What a tool and those that judge or watch its call tell each other."""

    def __init__(self, call: ToolCall) -> None:
        self.call = call
        # Why a hook or a reviewer, and not the user, said no. It replaces the output.
        self.refusal: str | None = None
        # The tool's own result, where the output is only a rendering of it.
        self.result: Any = None


running_call: ContextVar[RunningCall] = ContextVar("running_call")


class Tool(NamedTuple):
    # As the Responses API takes it. A tool that the provider hosts has no `run`.
    spec: Item
    run: Callable[[TurnRun, ToolCall], Awaitable[ToolOutput]] | None = None
    # Whether it may run at the same time as its neighbours in a response.
    parallel: bool = False
    namespace: str | None = None
    namespace_description: str = ""
    # It stays out of requests until the model has found it with `tool_search`.
    deferred: bool = False


def lazy(name: str) -> Callable[[TurnRun, ToolCall], Awaitable[ToolOutput]]:
    """The tool function `module:attribute`, imported when the model first calls it."""
    return lambda turn, call: load(name)(turn, call)


@cache
def load(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return getattr(importlib.import_module(module), attribute)


def function(name: str, description: str, properties: dict[str, Any], required: Iterable[str] = ()) -> Item:
    parameters = {"type": "object", "properties": properties, "required": [*required], "additionalProperties": False}
    return {"type": "function", "name": name, "description": description, "strict": False, "parameters": parameters}


def specs(tools: Iterable[Tool]) -> list[Item]:
    """Of those that are not deferred."""
    listed: list[Item] = []
    groups: dict[str, Item] = {}
    for tool in tools:
        if tool.deferred:
            continue
        if tool.namespace is None:
            listed.append(tool.spec)
            continue
        if tool.namespace not in groups:
            group = {
                "type": "namespace",
                "name": tool.namespace,
                "description": tool.namespace_description,
                "tools": [],
            }
            listed.append(groups.setdefault(tool.namespace, group))
        groups[tool.namespace]["tools"].append(tool.spec)
    return listed
