"""Runs the tool calls of one response. Every call gets an output, however the turn goes."""

from __future__ import annotations

import asyncio
from itertools import groupby
from typing import TYPE_CHECKING

from appserver.agent.tool import Tool, ToolCall, ToolError, ToolOutput

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun


async def run_calls(turn: TurnRun, tools: list[Tool], calls: list[ToolCall]) -> None:
    by_name = {(tool.namespace, tool.spec.get("name")): tool for tool in tools}
    outputs: dict[str, ToolOutput] = {}

    async def run(call: ToolCall) -> None:
        outputs[call.id] = await _call(turn, by_name.get((call.namespace, call.name)), call)

    def is_parallel(call: ToolCall) -> bool:
        tool = by_name.get((call.namespace, call.name))
        return bool(tool and tool.parallel)

    try:
        for parallel, neighbours in groupby(calls, is_parallel):
            batch = list(neighbours)
            if parallel and len(batch) > 1:
                try:
                    async with asyncio.TaskGroup() as group:
                        for call in batch:
                            group.create_task(run(call))
                except ExceptionGroup as failures:
                    raise failures.exceptions[0] from None
            else:
                for call in batch:
                    await run(call)
    finally:
        for call in calls:
            turn.add_context(call.result(outputs.get(call.id, "aborted: the turn ended before this call finished")))


async def _call(turn: TurnRun, tool: Tool | None, call: ToolCall) -> ToolOutput:
    if tool is None or tool.run is None:
        return f"unsupported call: {call.name}"
    try:
        for capability in turn.capabilities:
            call = await capability.before_tool(turn, call)
        output = await tool.run(turn, call)
    except ToolError as error:
        return str(error)
    for capability in turn.capabilities:
        output = await capability.after_tool(turn, call, output)
    return output
