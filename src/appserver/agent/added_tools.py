"""Tools that an embedding program has added."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NotRequired, get_type_hints

import pydantic
from pydantic_core import to_json
from typing_extensions import TypedDict

from appserver.agent.capability import Capability
from appserver.agent.tool import Tool, ToolCall, ToolError
from appserver.agent.turn import TurnRun
from appserver.runtime import log
from appserver.runtime.clock import now_ms

if TYPE_CHECKING:
    from appserver.protocol.items import DynamicToolCallThreadItem


class AddedTools(Capability):
    async def tools(self, turn: TurnRun) -> Sequence[Tool]:
        return list(turn.app.additions.tools.values())


def tool_of(function: Callable[..., Any]) -> Tool:
    """A parameter that is annotated `TurnRun` gets the turn; the model gives the others."""
    hints, parameters = get_type_hints(function, include_extras=True), inspect.signature(function).parameters
    wants_turn = [name for name in parameters if hints.get(name) is TurnRun]
    fields: dict[str, Any] = {
        name: hints.get(name, Any) if parameter.default is parameter.empty else NotRequired[hints.get(name, Any)]
        for name, parameter in parameters.items()
        if name not in wants_turn
    }
    typed_dict: Any = TypedDict
    adapter = pydantic.TypeAdapter[Any](pydantic.with_config(extra="forbid")(typed_dict(function.__name__, fields)))

    async def invoke(turn: TurnRun, call: ToolCall) -> str:
        try:
            arguments = adapter.validate_python(call.arguments()) | dict.fromkeys(wants_turn, turn)
        except pydantic.ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise ToolError(f"invalid arguments: {'; '.join(problems)}") from None
        try:
            is_async = inspect.iscoroutinefunction(function)
            result = await (function(**arguments) if is_async else asyncio.to_thread(function, **arguments))
            return result if isinstance(result, str) else to_json(result).decode()
        except ToolError:
            raise
        except Exception as error:
            log.error("an added tool failed", tool=call.name, exc_info=error)
            # Its message was not written for the model, and may hold anything.
            raise ToolError(f"{call.name} failed with {type(error).__name__}") from None

    async def run(turn: TurnRun, call: ToolCall) -> str:
        item, output, began = turn.start_item(_item(call)), "aborted", now_ms()
        try:
            output = await invoke(turn, call)
            item["success"] = True
        except ToolError as error:
            output = str(error)
            raise
        finally:
            item["success"] = bool(item["success"])
            item["status"] = "completed" if item["success"] else "failed"
            item["contentItems"], item["durationMs"] = [{"type": "inputText", "text": output}], now_ms() - began
            turn.complete_item(item)
        return output

    spec = {"type": "function", "name": function.__name__, "description": inspect.getdoc(function) or ""}
    return Tool(spec | {"strict": False, "parameters": adapter.json_schema()}, run)


def _item(call: ToolCall) -> DynamicToolCallThreadItem:
    return {
        "type": "dynamicToolCall",
        "id": call.id,
        "namespace": None,
        "tool": call.name,
        "arguments": call.arguments(),
        "status": "inProgress",
        "contentItems": None,
        "success": None,
        "durationMs": None,
    }
