"""Runs the tool calls of one response. Every call gets an output, however the turn goes."""

from __future__ import annotations

import asyncio
from itertools import groupby
from typing import TYPE_CHECKING

from appserver.agent.tool import RunningCall, Tool, ToolCall, ToolError, ToolOutput, running_call
from appserver.agent.transcript import ABORTED

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun

Toolbox = dict[tuple[str | None, str], Tool]


async def toolbox(turn: TurnRun) -> Toolbox:
    """Providers refuse two tools of one name, so the later in the roster replaces the earlier."""
    offered = [tool for capability in turn.capabilities for tool in await capability.tools(turn)]
    tools = {(tool.namespace, tool.spec.get("name") or tool.spec["type"]): tool for tool in offered}
    if not (deferred := [tool for tool in tools.values() if tool.deferred]):
        return tools
    from appserver.agent.tools import search

    if (None, "tool_search") in tools:
        return {key: tool._replace(deferred=False) for key, tool in tools.items()}
    if not turn.provider.has_tool_search(turn.settings.model):
        found = search.found_so_far(turn)
        tools |= {key: tool._replace(deferred=False) for key, tool in tools.items() if (key[0] or "", key[1]) in found}
    return tools | {(None, "tool_search"): search.search_tool(deferred)}


async def run_calls(turn: TurnRun, tools: Toolbox, calls: list[ToolCall]) -> None:
    unanswered = {call.id: call for call in calls}

    async def run(call: ToolCall) -> None:
        output = await _call(turn, tools.get((call.namespace, call.name)), call)
        # Stored at once, so that a crash during a later call does not hide that this one ran.
        turn.add_context(unanswered.pop(call.id).result(output))

    def is_parallel(call: ToolCall) -> bool:
        tool = tools.get((call.namespace, call.name))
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
        for call in unanswered.values():
            turn.add_context(call.result(ABORTED))


async def _call(turn: TurnRun, tool: Tool | None, call: ToolCall) -> ToolOutput:
    if tool is None or tool.run is None or call.is_search != (tool.spec["type"] == "tool_search"):
        return f"unsupported call: {call.name}"
    turn.enlist_newcomers()
    running_call.set(running := RunningCall(call))
    try:
        if call.is_search:
            # It acts on nothing, so there is nothing for a hook to judge.
            return await tool.run(turn, call)
        for capability in turn.capabilities:
            call = running.call = await capability.before_tool(turn, call)
        output = await tool.run(turn, call)
    except ToolError as error:
        return running.refusal or str(error)
    if running.refusal:
        return running.refusal
    for capability in turn.capabilities:
        output = await capability.after_tool(turn, call, output)
    return output
