"""Whether the model may call an MCP tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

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


def _needs_approval(terms: Terms, tool: Json) -> bool:
    mode = terms.mode
    if terms.uploads:
        return mode != "approve"
    reads, destroys = hint(tool, "readOnlyHint"), hint(tool, "destructiveHint")
    if mode == "auto":
        return bool(destroys) or not (reads or (destroys is False and hint(tool, "openWorldHint") is False))
    return not reads if mode == "writes" else mode != "approve"


class Terms(NamedTuple):
    """How the calls to one tool are approved."""

    server: str
    # What the user is told wants to run it.
    label: str
    mode: str
    # An approval that is remembered holds while this stays the same, and so not for another server of the same name.
    identity: object
    # Where config.toml keeps a lasting approval.
    table: tuple[str, ...]
    # More for the question's `_meta`.
    about: Json | None = None
    reviewer: str | None = None
    # Local files that the call sends away. A tool's hints speak only of what it does at the other end.
    uploads: Sequence[str] = ()
    takes_files: bool = False

    @property
    def durations(self) -> list[str]:
        """For how long the user may approve. Each upload is approved alone, and a saved approval would waive that."""
        if self.mode != "auto" or self.uploads:
            return []
        return ["session"] if self.takes_files else ["session", "always"]

    @classmethod
    def of(cls, spec: ServerSpec, tool: str) -> Terms:
        table = (*(("plugins", spec.plugin_id) if spec.plugin_id else ()), "mcp_servers", spec.name)
        return cls(spec.name, f"the {spec.name} MCP server", spec.approval_mode(tool), spec.transport, table)


class Approvals:
    def __init__(self, thread: LiveThread) -> None:
        self._thread = thread
        self._remembered: list[object] = []

    async def check(self, turn: TurnRun, terms: Terms, tool: Json, arguments: Json) -> None:
        """Raises McpError unless the call may go ahead."""
        key = terms.server, tool["name"], terms.identity
        if not _needs_approval(terms, tool) or has_free_rein(turn.settings):
            return
        if terms.durations and key in self._remembered:
            return
        if not may_ask(turn, "mcp_elicitations"):
            raise McpError("MCP tool call requires approval, but approval policy is never")
        answer = await turn.seek_approval(ELICITATION, _question(terms, tool, arguments), terms.reviewer)
        action = answer and answer["action"]
        if action != "accept":
            by_user = f"user {'cancelled' if action == 'cancel' else 'rejected'} MCP tool call"
            raise McpError(running_call.get().refusal or by_user)
        meta = answer.get("_meta")
        persist = meta.get("persist") if terms.durations and isinstance(meta, dict) else None
        if persist in ("session", "always"):
            self._remembered.append(key)
        if persist == "always" and persist in terms.durations:
            await self._save(terms.table, tool["name"])

    async def _save(self, table: tuple[str, ...], tool: str) -> None:
        def edits(values: Json) -> list[Edit]:
            # Otherwise the approval would pass to any project's server of the same name.
            if table[0] == "mcp_servers" and not lookup(values, table):
                raise RpcError("the server is not declared in the user's config.toml")
            return [Edit((*table, "tools", tool, "approval_mode"), "approve")]

        try:
            await edit_config(self._thread.app, edits)
        except (RpcError, OSError) as error:
            self._thread.notify("warning", {"message": f"`{tool}` is approved for this thread only: {error}"})


def _question(terms: Terms, tool: Json, arguments: Json) -> Json:
    meta = {
        "codex_approval_kind": "mcp_tool_call",
        "persist": terms.durations or None,
        "tool_name": tool["name"],
        "tool_title": tool.get("title"),
        "tool_description": tool.get("description"),
        **(terms.about or {}),
        "tool_params": arguments,
        "tool_params_display": [{"name": k, "value": v, "display_name": k} for k, v in sorted(arguments.items())],
    }
    sending = f" and upload {', '.join(terms.uploads)}" if terms.uploads else ""
    return {
        "serverName": terms.server,
        "environmentId": None,
        "mode": "form",
        "_meta": {key: value for key, value in meta.items() if value is not None},
        "message": f'Allow {terms.label} to run tool "{tool["name"]}"{sending}?',
        "requestedSchema": {"type": "object", "properties": {}},
    }
