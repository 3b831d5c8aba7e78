"""Offers the tools of a thread's MCP servers to its model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from appserver.agent.capability import Capability
from appserver.agent.tool import Tool
from appserver.extensions.mcp.approval import hint
from appserver.extensions.mcp.calls import RESOURCE_TOOLS, call_tool, has_resources
from appserver.extensions.mcp.naming import namespaces, tool_names
from appserver.extensions.mcp.pool import Servers, await_required

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.extensions.mcp.server import Server
    from appserver.extensions.mcp.spec import Json

MAX_INSTRUCTIONS_CHARS = 8000


class McpTools(Capability):
    _checked_turn: str | None = None

    def on_open(self, source: str) -> None:
        self.thread.get(Servers).sync()

    async def tools(self, turn: TurnRun) -> Sequence[Tool]:
        pool = self.thread.get(Servers)
        if self._checked_turn != turn.id:
            self._checked_turn = turn.id
            await await_required(pool.sync().values())
        servers = await pool.settle(turn.config)
        names = namespaces(server.spec.name for server in servers)
        offered = [tool for server in servers for tool in _offer(server, names[server.spec.name])]
        return [*RESOURCE_TOOLS, *offered] if any(map(has_resources, servers)) else offered


def is_for_model(tool: Json) -> bool:
    """MCP Apps marks the tools that only a client's own interface may call."""
    match tool:
        case {"_meta": {"ui": {"visibility": list(audiences)}}}:
            return "model" in audiences
    return True


def function_of(name: str, tool: Json) -> Json:
    schema = tool["inputSchema"] if isinstance(tool.get("inputSchema"), dict) else {}
    return {
        "type": "function",
        "name": name,
        "description": str(tool.get("description") or ""),
        "strict": False,
        # Providers refuse a whole request for one schema without these two.
        "parameters": schema | {"type": "object", "properties": schema.get("properties") or {}},
    }


def _offer(server: Server, namespace: str) -> Iterator[Tool]:
    spec = server.spec
    if "direct" in spec.table.get("omit_tools_from", ()):
        return
    tools = [tool for tool in server.tools if spec.allows(tool["name"]) and is_for_model(tool)]
    names = tool_names(namespace, (tool["name"] for tool in tools))
    about = server.instructions[:MAX_INSTRUCTIONS_CHARS] or f"Tools of the {spec.name} MCP server."
    for tool in tools:
        parallel = bool(spec.table.get("supports_parallel_tool_calls") or hint(tool, "readOnlyHint"))
        yield Tool(function_of(names[tool["name"]], tool), partial(call_tool, server, tool), parallel, namespace, about)
