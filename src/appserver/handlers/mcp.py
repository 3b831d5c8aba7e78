"""MCP servers: their status, their logins, and direct calls."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from appserver.extensions.mcp.logins import Logins
from appserver.extensions.mcp.pool import Servers, borrowed, declared_for, reload_all
from appserver.extensions.mcp.spec import APPS_SERVER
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
        McpResourceReadTarget,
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
    specs = [spec for spec in declared_for(ctx.app, thread).values() if params.get("serverName") in (None, spec.name)]
    specs, cursor = page(specs, params.get("cursor"), params.get("limit"), "MCP servers")
    ctx.release()
    full = params.get("detail") != "toolsAndAuthOnly"
    data = await asyncio.gather(*(server_status(ctx.app, thread, spec, full=full) for spec in specs))
    return {"data": data, "nextCursor": cursor}


def _is_real(target: McpResourceReadTarget) -> bool:
    link = target["linkId"]
    is_linked = link is None or (bool(link.strip()) and not link.startswith("synthetic_link::"))
    return is_linked and bool(target["connectorId"].strip())


@method("mcpServer/resource/read", scope=THREAD)
async def read_resource(ctx: Context, params: McpResourceReadParams) -> McpResourceReadResponse:
    """Read a resource of an MCP server, with or without a thread."""
    thread, meta, origin = _thread(ctx, params), params.get("_meta"), params.get("originCallId")
    if origin is not None and not thread:
        raise RpcError("originCallId requires threadId")
    if (target := params.get("target")) and (params["server"] != APPS_SERVER or not _is_real(target)):
        raise RpcError("target requires unscoped codex_apps, a connectorId, and a real linkId or null")
    async with borrowed(ctx.app, thread, params["server"]) as server:
        ctx.release()
        if server.spec.hosted:
            from appserver.extensions.apps.resources import scoped_meta

            meta = await scoped_meta(server, thread, params)
        contents = await server.read_resource(params["uri"], meta)
    fields = ("uri", "mimeType", "text", "blob", "_meta")
    return {
        "contents": [only(each, fields) for each in contents],
        "originCallId": origin if server.spec.hosted else None,
    }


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
