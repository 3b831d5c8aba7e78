"""The model's calls to MCP tools and resources, each shown as an `mcpToolCall` item."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from appserver.agent.inputs import fitted_output
from appserver.agent.tool import Tool, ToolCall, ToolError, ToolOutput, function, running_call
from appserver.config.tables import lookup
from appserver.extensions.mcp.approval import Approvals, Terms, hint
from appserver.extensions.mcp.pool import Servers
from appserver.extensions.mcp.results import as_text, model_output
from appserver.extensions.mcp.spec import Json, McpError, ServerSpec
from appserver.runtime.text import abridge

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.extensions.mcp.connection import Progress
    from appserver.extensions.mcp.server import Server

# A larger result reaches the model, cut to its limit, but is not copied whole into history.
MAX_STORED_RESULT_BYTES = 1 << 20
# Where a tool's `_meta` may name the resource that shows its result.
_INTERFACE_PATHS = (("ui", "resourceUri"), ("ui/resourceUri",), ("openai/outputTemplate",))


async def shown(
    turn: TurnRun, call: ToolCall, fields: Json, work: Callable[[], Awaitable[Json]], tokens: int | None = None
) -> ToolOutput:
    item: Any = {
        "type": "mcpToolCall",
        "id": call.id,
        "server": None,
        "environmentId": None,
        "tool": call.name,
        "status": "inProgress",
        "arguments": call.arguments(),
        **dict.fromkeys(("appContext", "mcpAppUi", "pluginId", "readOnlyHint", "result", "error", "durationMs")),
        **fields,
    }
    turn.start_item(item)
    started = time.monotonic()
    item["status"], item["error"] = "failed", {"message": "the turn ended before the call did"}
    try:
        result = running_call.get().result = await work()
        item["status"], item["error"] = "failed" if result.get("isError") else "completed", None
        item["result"] = {key: result.get(key) for key in ("content", "structuredContent", "_meta")}
        if len(whole := as_text(item["result"])) > MAX_STORED_RESULT_BYTES:
            content = [{"type": "text", "text": abridge(whole, MAX_STORED_RESULT_BYTES)}]
            item["result"] = {"content": content, "structuredContent": None, "_meta": None}
        output = model_output(result, 4 * (tokens or turn.config.get("tool_output_token_limit", default=10_000)))
        return output if isinstance(output, str) else await asyncio.to_thread(fitted_output, output)
    except McpError as error:
        item["error"] = {"message": error.message}
        raise ToolError(error.message) from None
    finally:
        item["durationMs"] = int((time.monotonic() - started) * 1000)
        turn.complete_item(item)


def progress_of(turn: TurnRun, call: ToolCall) -> Progress:
    async def report(progress: float, total: float | None, message: str | None) -> None:
        text = message or (f"{progress:g}" if total is None else f"{progress:g}/{total:g}")
        turn.notify("item/mcpToolCall/progress", {"itemId": call.id, "message": text})

    return report


def item_fields(spec: ServerSpec, tool: Json) -> Json:
    fields: Json = {"server": spec.name, "tool": tool["name"], "pluginId": spec.plugin_id}
    interfaces = (lookup(tool, ("_meta", *path)) for path in _INTERFACE_PATHS)
    if interface := next((uri for uri in interfaces if isinstance(uri, str)), None):
        fields["mcpAppResourceUri"] = interface
        if (mode := lookup(tool, ("_meta", "openai/ui", "preferredModelDisplayMode"))) in ("inline", "fullscreen"):
            fields["mcpAppUi"] = {"resourceUri": interface, "preferredModelDisplayMode": mode}
    return fields | {"readOnlyHint": hint(tool, "readOnlyHint")}


async def call_tool(server: Server, tool: Json, turn: TurnRun, call: ToolCall) -> ToolOutput:
    spec, name = server.spec, tool["name"]

    async def work() -> Json:
        await turn.thread.get(Approvals).check(turn, Terms.of(spec, name), tool, call.arguments())
        return await server.call_tool(name, call.arguments(), {"threadId": turn.thread.id}, progress_of(turn, call))

    tokens = lookup(spec.table, ("tools", name, "output_token_limit"))
    return await shown(turn, call, item_fields(spec, tool), work, tokens)


def _for_model(pool: Servers, name: str) -> Server:
    if (server := pool.named(name)).spec.hosted:
        raise McpError(f"the resources of '{name}' are for clients only")
    return server


def _lister(name: str, what: str, method: str, key: str) -> Tool:
    async def run(turn: TurnRun, call: ToolCall) -> ToolOutput:
        pool, wanted = turn.thread.get(Servers), str(call.arguments().get("server") or "")

        async def listed(server: Server) -> list[Json]:
            try:
                return [{"server": server.spec.name, **each} for each in await server.listing(method, key)]
            except McpError as error:
                return [{"server": server.spec.name, "error": error.message}]

        async def work() -> Json:
            servers = [_for_model(pool, wanted)] if wanted else [s for s in pool.running.values() if has_resources(s)]
            found = [each for part in await asyncio.gather(*map(listed, servers)) for each in part]
            return {"content": [{"type": "text", "text": as_text({key: found})}]}

        return await shown(turn, call, {"server": wanted or "codex"}, work)

    server = {"type": "string", "description": "Ask only this server."}
    return Tool(function(name, f"List the {what} that MCP servers offer.", {"server": server}), run, parallel=True)


async def _read_resource(turn: TurnRun, call: ToolCall) -> ToolOutput:
    server, uri = (call.arguments().get(name) for name in ("server", "uri"))
    if not isinstance(server, str) or not isinstance(uri, str):
        raise ToolError("`server` and `uri` must be strings")

    async def work() -> Json:
        contents = await _for_model(turn.thread.get(Servers), server).read_resource(uri)
        return {"content": [{"type": "resource", "resource": each} for each in contents]}

    return await shown(turn, call, {"server": server}, work)


def has_resources(server: Server) -> bool:
    """Those of apps are interfaces, which only clients can use."""
    return "resources" in server.capabilities and not server.spec.hosted


RESOURCE_TOOLS = (
    _lister("list_mcp_resources", "documents and data", "resources/list", "resources"),
    _lister("list_mcp_resource_templates", "URI templates", "resources/templates/list", "resourceTemplates"),
    Tool(
        function(
            "read_mcp_resource",
            "Read a resource of an MCP server, by a URI that it listed or that fills in one of its templates.",
            {"server": {"type": "string"}, "uri": {"type": "string"}},
            required=["server", "uri"],
        ),
        _read_resource,
        parallel=True,
    ),
)
