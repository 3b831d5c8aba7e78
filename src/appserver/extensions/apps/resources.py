"""Which app, and which of the user's accounts at it, a client's read of a resource is for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from appserver.extensions.apps.hosted import Catalog
from appserver.extensions.documents import Json
from appserver.extensions.mcp.spec import McpError
from appserver.protocol.errors import RpcError
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.extensions.mcp.server import Server
    from appserver.protocol.mcp import McpResourceReadParams
    from appserver.threads.live import LiveThread

_SELECTION = "x-codex-turn-metadata"
_RESERVED = ("connector_id", "link_id", "threadId", _SELECTION)


class Origins:
    """A thread's successful calls to app tools that have an interface."""

    def __init__(self, thread: LiveThread) -> None:
        self._thread = thread
        self._calls: dict[str, tuple[str, Json]] = {}
        self._has_stored = not thread.rollout

    def note(self, call_id: str, item: Mapping[str, Any]) -> None:
        if (context := item.get("appContext")) and context["resourceUri"]:
            self._calls[call_id] = item["tool"], context

    async def find(self, call_id: str) -> tuple[str, Json]:
        """The tool's name, and the `appContext` of its call."""
        if call_id not in self._calls and not self._has_stored:
            for turn in await self._thread.app.get(Threads).turns(self._thread.id):
                for item in turn["items"]:
                    if item["type"] == "mcpToolCall" and item["status"] == "completed":
                        self.note(item["id"], item)
            self._has_stored = True
        if call_id not in self._calls:
            raise McpError("originating MCP tool call was not found or did not complete successfully")
        return self._calls[call_id]


def _selecting(app_id: str, **more: str | None) -> Json:
    return {_SELECTION: {"mcp_request_meta": {"selected_connector_ids": [app_id], **more}}}


async def scoped_meta(server: Server, thread: LiveThread | None, params: McpResourceReadParams) -> Json:
    """The `_meta` of the read. An originating call overrules `connectorId` and `target`."""
    meta: Json = dict(params.get("_meta") or {})
    if reserved := next((key for key in meta if key in _RESERVED), None):
        raise RpcError(f"reserved resource read metadata key: {reserved}")
    if thread and (call_id := params.get("originCallId")) is not None:
        return meta | await _of_origin(server, thread, call_id, params["uri"])
    if app_id := params.get("connectorId"):
        meta |= _selecting(app_id)
    if target := params.get("target"):
        meta |= {"connector_id": target["connectorId"], "link_id": target["linkId"]}
    return meta


async def _of_origin(server: Server, thread: LiveThread, call_id: str, uri: str) -> Json:
    """The call lends its scope only while the tool is still the same app's, for the same account, and allowed."""
    name, context = await thread.get(Origins).find(call_id)
    if uri != context["resourceUri"]:
        raise McpError("originating MCP tool call does not match the requested resource")
    await server.ready()
    tool = next((each for each in thread.app.get(Catalog).tools(server.spec.revision) or () if each.name == name), None)
    if not tool:
        raise McpError("originating MCP tool is unavailable")
    if tool.app_id != context["connectorId"]:
        raise McpError("originating MCP tool connector does not match its app context")
    if tool.link_id != context["linkId"]:
        raise McpError("originating MCP tool link does not match its app context")
    if not tool.is_enabled(thread.config()):
        raise McpError("originating MCP tool is disabled by app configuration")
    return {"threadId": thread.id} | _selecting(tool.app_id, link_id=tool.link_id)
