"""MCP servers: their status, their logins, and direct calls."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from appserver.extensions.mcp.logins import Logins
from appserver.extensions.mcp.pool import Servers, borrowed, declared_for, reload_all
from appserver.extensions.mcp.status import only, server_status
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.rpc.paging import page
from appserver.scopes.keys import OAUTH, THREAD, exclusive
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.mcp import (
        ListMcpServerStatusParams,
        ListMcpServerStatusResponse,
        McpResourceReadParams,
        McpResourceReadResponse,
        McpServerOauthLoginParams,
        McpServerOauthLoginResponse,
        McpServerRefreshResponse,
        McpServerToolCallParams,
        McpServerToolCallResponse,
    )
    from appserver.threads.live import LiveThread

_REGISTRY = exclusive("mcp-registry")


def _thread(ctx: Context, params: Mapping[str, Any]) -> LiveThread | None:
    if params.get("environmentId") not in (None, "local"):
        raise RpcError(f"unknown environment: {params['environmentId']}")
    return None if params.get("threadId") is None else ctx.app.get(Threads).live(params["threadId"])


@method("mcpServer/oauth/login", scope=OAUTH)
async def login(ctx: Context, params: McpServerOauthLoginParams) -> McpServerOauthLoginResponse:
    """Begin an OAuth login to an MCP server; `mcpServer/oauthLogin/completed` says how it ended."""
    return await ctx.app.get(Logins).start(_thread(ctx, params), params)


@method("config/mcpServer/reload", scope=_REGISTRY)
def reload(ctx: Context, params: None) -> McpServerRefreshResponse:
    """Apply the MCP configuration to every loaded thread now, and retry the servers that are down."""
    declared_for(ctx.app, None)
    reload_all(ctx.app)
    return {}


@method("mcpServerStatus/list", scope=_REGISTRY)
async def list_status(ctx: Context, params: ListMcpServerStatusParams) -> ListMcpServerStatusResponse:
    """List the MCP servers with their tools, resources and login status."""
    thread = _thread(ctx, params)
    specs = [
        spec for spec in declared_for(ctx.app, thread)[1].values() if params.get("serverName") in (None, spec.name)
    ]
    specs, cursor = page(specs, params.get("cursor"), params.get("limit"), "MCP servers")
    ctx.release()
    full = params.get("detail") != "toolsAndAuthOnly"
    data = await asyncio.gather(*(server_status(ctx.app, thread, spec, full=full) for spec in specs))
    return {"data": data, "nextCursor": cursor}


@method("mcpServer/resource/read", scope=THREAD)
async def read_resource(ctx: Context, params: McpResourceReadParams) -> McpResourceReadResponse:
    """Read a resource of an MCP server, with or without a thread."""
    async with borrowed(ctx.app, _thread(ctx, params), params["server"]) as server:
        ctx.release()
        contents = await server.read_resource(params["uri"], params.get("_meta"))
    fields = ("uri", "mimeType", "text", "blob", "_meta")
    return {"contents": [only(each, fields) for each in contents], "originCallId": None}


@method("mcpServer/tool/call", scope=THREAD)
async def call_tool(ctx: Context, params: McpServerToolCallParams) -> McpServerToolCallResponse:
    """Call a tool of a thread's MCP server, without the model and without approval."""
    thread, meta = _thread(ctx, params), params.get("_meta") or {}
    assert thread
    server = thread.get(Servers).named(params["server"])
    ctx.release()
    meta = meta | {"threadId": thread.id} if isinstance(meta, dict) else meta
    with thread.busy():
        result = await server.call_tool(params["tool"], params.get("arguments"), meta)
    response: McpServerToolCallResponse = only(result, ("content", "structuredContent", "isError", "_meta"))
    return response
