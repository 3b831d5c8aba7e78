"""What is under review: in brief for clients, and in full for the reviewer."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

import orjson

from appserver.agent import judging
from appserver.agent.tool import ToolCall

_PATCHED_FILE = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)
# These change how a call is explained or awaited, and not what it does.
_INCIDENTAL = ("justification", "reason", "prefix_rule", "yield_time_ms", "max_output_tokens")


def _arguments(call: ToolCall) -> dict[str, Any]:
    return {"input": call.text} if call.custom else call.arguments()


def in_full(call: ToolCall) -> dict[str, Any]:
    return {"tool": f"{call.namespace}__{call.name}" if call.namespace else call.name, "arguments": _arguments(call)}


def in_brief(call: ToolCall, method: str, params: Mapping[str, Any], cwd: str) -> dict[str, Any]:
    if method == judging.ELICITATION:
        meta = params["_meta"]
        tool = {"server": params["serverName"], "toolName": meta["tool_name"], "toolTitle": meta.get("tool_title")}
        app = {"connectorId": meta.get("connector_id"), "connectorName": meta.get("connector_name")}
        return {"type": "mcpToolCall", **tool, **app}
    if method == judging.PERMISSIONS:
        return {"type": "requestPermissions", "reason": params.get("reason"), "permissions": params["permissions"]}
    if method == judging.FILE_CHANGE:
        arguments = _arguments(call)
        cwd = os.path.normpath(os.path.join(cwd, arguments.get("workdir") or ""))
        names = _PATCHED_FILE.findall(arguments.get("input") or arguments.get("cmd") or "")
        return {"type": "applyPatch", "cwd": cwd, "files": [os.path.normpath(os.path.join(cwd, n)) for n in names]}
    if params.get("kind") == "writeStdin":
        arguments = call.arguments()
        typed = {"processId": str(arguments["session_id"]), "stdin": arguments["chars"], "cwd": params["cwd"]}
        return {"type": "writeStdin", "approvalId": call.id, **typed}
    return {"type": "command", "source": "unifiedExec", "command": params["command"], "cwd": params["cwd"]}


def identity(call: ToolCall, brief: dict[str, Any]) -> bytes:
    """Equal for two calls exactly when they would do the same."""
    arguments = {k: v for k, v in _arguments(call).items() if call.namespace or k not in _INCIDENTAL}
    return orjson.dumps(
        [call.namespace, call.name, arguments, brief | {"reason": None, "approvalId": None}],
        option=orjson.OPT_SORT_KEYS,
    )
