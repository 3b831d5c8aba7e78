"""What clients are told of a server."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from appserver.extensions.mcp.auth_status import auth_status
from appserver.extensions.mcp.pool import borrowed
from appserver.extensions.mcp.server import Server
from appserver.extensions.mcp.spec import Json, McpError, ServerSpec

if TYPE_CHECKING:
    from appserver.protocol.mcp import McpServerStatus
    from appserver.runtime.app import App
    from appserver.threads.live import LiveThread

_INFO = ("name", "title", "version", "description", "icons", "websiteUrl")
_TOOL = ("name", "title", "description", "inputSchema", "outputSchema", "annotations", "icons", "_meta")
_RESOURCE = ("annotations", "description", "mimeType", "name", "size", "title", "uri", "icons", "_meta")
_TEMPLATE = ("annotations", "uriTemplate", "name", "title", "description", "mimeType")


def only(value: Json, keys: tuple[str, ...]) -> Any:
    return {key: value[key] for key in keys if value.get(key) is not None}


async def server_status(app: App, thread: LiveThread | None, spec: ServerSpec, *, full: bool) -> McpServerStatus:
    url = urlsplit(spec.url)
    status: McpServerStatus = {
        "name": spec.name,
        "environmentId": None,
        "runtimeStatus": "disabled" if thread else None,
        "pluginId": spec.plugin_id,
        "httpOrigin": f"{url.scheme}://{url.netloc.rpartition('@')[2]}" if spec.url else None,
        "serverInfo": None,
        "serverCapabilities": None,
        "toolListMeta": None,
        "tools": {},
        "toolsError": None,
        "resources": [],
        "resourceTemplates": [],
        "authStatus": await auth_status(app, spec),
    }
    if spec.enabled:
        async with borrowed(app, thread, spec.name) as server:
            if server.status in ("notStarted", "starting"):
                with contextlib.suppress(McpError):
                    await server.ready()
            status["runtimeStatus"] = server.status if thread else None
            status["toolsError"] = server.error.message if server.error else None
            if server.status == "connected":
                await _describe(server, status, full)
    return status


async def _describe(server: Server, status: Any, full: bool) -> None:
    allowed = (tool for tool in server.tools if server.spec.allows(tool["name"]))
    status["serverInfo"] = {key: server.info.get(key) for key in _INFO} if server.info else None
    status["serverCapabilities"], status["toolListMeta"] = server.capabilities, server.tool_list_meta
    status["tools"] = {tool["name"]: {"inputSchema": {"type": "object"}} | only(tool, _TOOL) for tool in allowed}
    for key, method, address, fields in (
        ("resources", "resources/list", "uri", _RESOURCE),
        ("resourceTemplates", "resources/templates/list", "uriTemplate", _TEMPLATE),
    ):
        if full:
            # Many servers implement only one of the two.
            with contextlib.suppress(McpError):
                status[key] = [only(each, fields) for each in await server.listing(method, key) if address in each]
