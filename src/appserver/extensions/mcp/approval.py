"""Whether the model may call an MCP tool."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.judging import ELICITATION
from appserver.agent.tool import running_call
from appserver.agent.tools.workspace import may_ask
from appserver.config.edit import Edit, edit_config
from appserver.config.tables import lookup
from appserver.extensions.mcp.elicitation import has_free_rein
from appserver.extensions.mcp.spec import Json, McpError, ServerSpec
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.threads.live import LiveThread


def hint(tool: Json, name: str) -> bool | None:
    value = tool["annotations"].get(name) if isinstance(tool.get("annotations"), dict) else None
    return value if isinstance(value, bool) else None


def _needs_approval(mode: str, tool: Json) -> bool:
    reads, destroys = hint(tool, "readOnlyHint"), hint(tool, "destructiveHint")
    if mode == "auto":
        return bool(destroys) or not (reads or (destroys is False and hint(tool, "openWorldHint") is False))
    return not reads if mode == "writes" else mode != "approve"


class Approvals:
    def __init__(self, thread: LiveThread) -> None:
        self._thread = thread
        # By server and tool. The transport is kept so that another server under the same name is asked about again.
        self._remembered: dict[tuple[str, str], Json] = {}

    async def check(self, turn: TurnRun, spec: ServerSpec, tool: Json, arguments: Json) -> None:
        """Raises McpError unless the call may go ahead."""
        name = tool["name"]
        mode = spec.approval_mode(name)
        if not _needs_approval(mode, tool) or has_free_rein(turn.settings):
            return
        if mode == "auto" and self._remembered.get((spec.name, name)) == spec.transport:
            return
        if not may_ask(turn, "mcp_elicitations"):
            raise McpError("MCP tool call requires approval, but approval policy is never")
        answer = await turn.seek_approval(ELICITATION, _question(spec, tool, arguments, rememberable=mode == "auto"))
        action = answer and answer["action"]
        if action != "accept":
            by_user = f"user {'cancelled' if action == 'cancel' else 'rejected'} MCP tool call"
            raise McpError(running_call.get().refusal or by_user)
        meta = answer.get("_meta")
        persist = meta.get("persist") if mode == "auto" and isinstance(meta, dict) else None
        if persist in ("session", "always"):
            self._remembered[spec.name, name] = spec.transport
        if persist == "always":
            await self._save(spec, name)

    async def _save(self, spec: ServerSpec, tool: str) -> None:
        server = (*(("plugins", spec.plugin_id) if spec.plugin_id else ()), "mcp_servers", spec.name)

        def edits(values: Json) -> list[Edit]:
            # Otherwise the approval would pass to any project's server of the same name.
            if not spec.plugin_id and not lookup(values, server):
                raise RpcError("the server is not declared in the user's config.toml")
            return [Edit((*server, "tools", tool, "approval_mode"), "approve")]

        try:
            await edit_config(self._thread.app, edits)
        except (RpcError, OSError) as error:
            self._thread.notify("warning", {"message": f"`{tool}` is approved for this thread only: {error}"})


def _question(spec: ServerSpec, tool: Json, arguments: Json, *, rememberable: bool) -> Json:
    meta = {
        "codex_approval_kind": "mcp_tool_call",
        "persist": ["session", "always"] if rememberable else None,
        "tool_name": tool["name"],
        "tool_title": tool.get("title"),
        "tool_description": tool.get("description"),
        "tool_params": arguments,
        "tool_params_display": [{"name": k, "value": v, "display_name": k} for k, v in sorted(arguments.items())],
    }
    return {
        "serverName": spec.name,
        "environmentId": None,
        "mode": "form",
        "_meta": {key: value for key, value in meta.items() if value is not None},
        "message": f'Allow the {spec.name} MCP server to run tool "{tool["name"]}"?',
        "requestedSchema": {"type": "object", "properties": {}},
    }
